package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/heddle/heddle/state"
	"github.com/heddle/heddle/tool"
)

// arguments are those of every tool. The nonce traces an effect to its call.
type arguments struct {
	Nonce string `json:"nonce"`
}

// tools returns each kind of call, and a copy of it that runs in the background.
func (b bank) tools() (tools []tool.Tool) {
	order := tool.New("order", "Durable.", b.order)
	order.Durable = true
	export := tool.New("export", "At most once.", func(ctx context.Context, call *tool.Call, in arguments) (string, error) {
		return b.effect(ctx, in.Nonce, "export", call.Key)
	})
	for _, t := range []tool.Tool{order, export, {Name: "print"}, {Name: "scan", Idempotent: true}} {
		later := t
		later.Name, later.Background = t.Name+"_later", true
		tools = append(tools, t, later)
	}
	return tools
}

// orderResult has the receipt of each step, or "unknown", and the values of the signals.
type orderResult struct {
	Receipts [5]string `json:"receipts"`
	Signals  [2]int    `json:"signals"`
}

func (b bank) order(ctx context.Context, call *tool.Call, in arguments) (result orderResult, err error) {
	step := func(call *tool.Call, i int, name string) (err error) {
		take := tool.Step[string]
		if name == "quote" {
			take = tool.IdempotentStep[string]
		}
		result.Receipts[i], err = take(ctx, call, name, func(ctx context.Context, key string) (string, error) {
			receipt, err := b.effect(ctx, in.Nonce, name, key)
			if name == "quote" && rand.IntN(8) == 0 {
				return "", fmt.Errorf("no price yet: %w", tool.ErrTransient)
			}
			call.Write(state.Put("receipts", []string{receipt}))
			return receipt, err
		})
		if errors.Is(err, tool.ErrOutcomeUnknown) {
			result.Receipts[i], err = "unknown", nil
		}
		return err
	}
	if err := step(call, 0, "reserve"); err != nil {
		return result, err
	}
	err = tool.Parallel(ctx, call,
		func(call *tool.Call) error { return step(call, 1, "quote") },
		func(call *tool.Call) error {
			// The longer sleep puts the call away, and the shorter is sat out.
			if err := tool.Sleep(ctx, call, "cool-off", []time.Duration{20, 1200}[rand.IntN(2)]*time.Millisecond); err != nil {
				return err
			}
			return step(call, 2, "notify")
		},
		func(call *tool.Call) (err error) {
			for i := range result.Signals {
				if result.Signals[i], err = tool.Await[int](ctx, call, in.Nonce, 0); err != nil {
					return err
				}
			}
			return step(call, 3, "charge")
		})
	if err != nil {
		return result, err
	}
	if _, err := tool.Approval(ctx, call, "release", "Ship it?", 0); err != nil {
		return result, err
	}
	err = step(call, 4, "ship")
	return result, err
}
