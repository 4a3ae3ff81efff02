package main

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/spf13/cobra"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/tool"
)

func (a *app) signalCommand() *cobra.Command {
	input := promptFlags{maxBytes: maxInputBytes}
	cmd := &cobra.Command{
		Use:   "signal SESSION NAME [VALUE]",
		Short: "Store a signal for a session's durable call",
		Long: `Store a signal for a durable call, which the program that has its tool goes on with.
VALUE is JSON, or "-" for stdin. Without one, it is null.`,
		Example: `  heddle sessions signal order-7 paid '{"cents": 4200}'`,
		Args:    needs("a session's id and the signal's name", 2, 3), ValidArgsFunction: a.completeSessions,
		RunE: func(cmd *cobra.Command, args []string) error {
			signal := heddle.Signal{Name: args[1], IdempotencyKey: input.key, By: userName()}
			if len(args) > 2 {
				value, err := input.text(args[2:], a.stdin)
				if err != nil {
					return usagef("cannot read the value from stdin: %w", err)
				}
				if signal.Value = json.RawMessage(value); !json.Valid(signal.Value) {
					return usagef(`the value is not JSON: text needs quotes of its own, as in '"yes"'`)
				}
			}
			// Read-only: durable tools are those of a Go program, and this one would end the call for want of its tool.
			return a.withAgent(cmd.Context(), readOnly, func(ctx context.Context, host *host) error { return a.signal(ctx, host, args[0], signal) })
		},
	}
	cmd.Flags().StringVar(&input.key, "idempotency-key", "", "a repeat with the same `KEY` stores nothing")
	return cmd
}

func (a *app) signal(ctx context.Context, host *host, id string, signal heddle.Signal) error {
	session, err := a.findSession(ctx, host, id)
	if err != nil {
		return err
	}
	info, err := session.Info(ctx)
	if err == nil {
		err = session.Signal(ctx, signal)
	}
	if err != nil {
		return err
	}
	awaited := slices.ContainsFunc(info.Pending, func(p tool.Pending) bool { return p.Kind == tool.WaitSignal && p.Name == signal.Name })
	text := "stored; nothing waits for it yet\n"
	if awaited {
		text = "stored, for the call that waits for it\n"
	}
	return a.print(map[string]bool{"awaited": awaited}, text)
}
