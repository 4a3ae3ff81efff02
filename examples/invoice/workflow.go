package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/tool"
	"github.com/heddle/heddle/toolkit/subagent"
)

// payInvoice is the workflow. It is entered again from the top after each wait and each crash.
func (o *office) payInvoice(ctx context.Context, call *tool.Call, in letter) (string, error) {
	bill, err := subagent.Ask[invoice](ctx, call, "extract", o.reader, heddle.Text(in.Text))
	if err != nil {
		return "", err
	}

	var account string
	err = tool.Parallel(ctx, call,
		func(call *tool.Call) (err error) {
			account, err = tool.IdempotentStep(ctx, call, "vendor", func(context.Context, string) (string, error) { return o.books.account(bill) })
			return err
		},
		func(call *tool.Call) error {
			_, err := tool.IdempotentStep(ctx, call, "order", func(context.Context, string) (int, error) { return o.books.match(bill) })
			return err
		})
	if err != nil {
		return "", err
	}

	question := fmt.Sprintf("Pay %d cents to %s, account %s?", bill.Cents, bill.Vendor, account)
	if _, err := tool.Approval(ctx, call, "approve", question, 7*24*time.Hour); err != nil {
		return "", err
	}

	// This bank takes no idempotency key, so a payment is never sent again. If a
	// crash hides its outcome, the bank's webhook still tells whether it was made.
	_, err = tool.Step(ctx, call, "pay", func(ctx context.Context, _ string) (struct{}, error) {
		return struct{}{}, o.pay(ctx, payment{Account: account, Cents: bill.Cents, Reference: call.SessionID})
	})
	if err != nil && !errors.Is(err, tool.ErrOutcomeUnknown) {
		return "", err
	}

	settled, err := tool.Await[settlement](ctx, call, "settled", 2*time.Hour)
	if errors.Is(err, tool.ErrExpired) {
		return "", errors.New("the bank has not confirmed the payment: ask it before paying again")
	} else if err != nil {
		return "", err
	}
	return "Paid, as transfer " + settled.Transfer + ".", nil
}
