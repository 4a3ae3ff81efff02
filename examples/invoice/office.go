package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/plugin"
	"github.com/heddle/heddle/tool"
	"github.com/heddle/heddle/toolkit/subagent"
)

type letter struct {
	Text string `json:"text" jsonschema:"the invoice, as it came"`
}

type invoice struct {
	Vendor string `json:"vendor"`
	Order  string `json:"order" jsonschema:"our order number, such as PO-1"`
	Cents  int    `json:"cents" jsonschema:"the total, in cents"`
}

type payment struct {
	Account string
	Cents   int
	// Reference comes back in the bank's webhook. It is the session to signal.
	Reference string
}

// settlement is the body of the bank's webhook.
type settlement struct {
	Transfer string `json:"transfer"`
}

// books stands for the accounting system. It has accounts by vendor, and amounts by order.
type books struct {
	accounts map[string]string
	orders   map[string]int
}

func (b books) account(bill invoice) (string, error) {
	account, known := b.accounts[bill.Vendor]
	if !known {
		return "", fmt.Errorf("%q is not one of our vendors", bill.Vendor)
	}
	return account, nil
}

// match returns the amount that was ordered, unless the invoice asks for another.
func (b books) match(bill invoice) (int, error) {
	ordered, known := b.orders[bill.Order]
	if !known || ordered != bill.Cents {
		return 0, fmt.Errorf("we have no order %q for %d cents", bill.Order, bill.Cents)
	}
	return ordered, nil
}

// office is an agent that has the workflow and needs no model, and another that reads invoices for it.
type office struct {
	agent, child *heddle.Agent
	reader       *subagent.Delegate
	books        books
	pay          func(context.Context, payment) error
}

func newOffice(store journal.Store, m model.Model, pay func(context.Context, payment) error) (o *office, err error) {
	o = &office{pay: pay, books: books{map[string]string{"Acme": "ACME-001"}, map[string]int{"PO-7": 125000}}}
	o.child, err = heddle.New(heddle.Options{ID: "reader", Store: store, Model: m, Instruction: "Extract the fields of the invoice that you are given."})
	if err != nil {
		return nil, err
	}
	o.reader = subagent.NewDelegate("reader", o.child)
	workflow := tool.New("pay_invoice", "Checks an invoice, has it approved, and pays it.", o.payInvoice)
	workflow.Durable = true
	o.agent, err = heddle.New(heddle.Options{ID: "office", Store: store, Tools: []tool.Tool{workflow}, Plugins: []plugin.Plugin{o.reader.Plugin()}})
	if err != nil {
		return nil, errors.Join(err, o.child.Close(context.Background()))
	}
	return o, nil
}

func (o *office) close(ctx context.Context) error {
	return errors.Join(o.agent.Close(ctx), o.child.Close(ctx))
}
