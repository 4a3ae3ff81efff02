package main

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/cmd/heddle/internal/display"
	"github.com/heddle/heddle/cmd/heddle/internal/terminal"
	"github.com/heddle/heddle/config"
	"github.com/heddle/heddle/internal/api"
)

func (a *app) backgroundCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "background SESSION", Short: "List a session's background calls"}
	a.agentFlag(cmd)
	return a.onSession(cmd, 0, func(ctx context.Context, session *heddle.Session, _ []string) error {
		info, err := session.Info(ctx)
		if err != nil {
			return err
		}
		if len(info.Background) == 0 && !a.json {
			fmt.Fprintln(a.stderr, "No background calls.")
			return nil
		}
		rows := table{{"ID", "STATUS", "STARTED", "CALL"}}
		for _, call := range info.Background {
			rows.add(call.ID, call.Status, localTime(call.StartedAt), display.Call(call.Tool, call.Arguments))
		}
		return a.print(api.Page[heddle.BackgroundCall]{Items: append([]heddle.BackgroundCall{}, info.Background...)}, rows.String())
	})
}

func (a *app) cancelCommand() *cobra.Command {
	return &cobra.Command{
		Use: "cancel SESSION CALL...", Short: "Cancel background calls, in whichever process",
		Args: needs("a session's id and a call's, such as bg_1", 2, math.MaxInt), ValidArgsFunction: a.completeSessions,
		RunE: func(cmd *cobra.Command, args []string) error {
			// Not read-only: if no process has the session, this one must write the calls' ends.
			return a.withAgent(cmd.Context(), config.OpenOptions{}, func(ctx context.Context, host *host) error {
				session, err := a.findSession(ctx, host, args[0])
				if err != nil {
					return err
				}
				handles := slices.Compact(slices.Sorted(slices.Values(args[1:])))
				if err := cancelCalls(ctx, session, handles); err != nil {
					return err
				}
				return a.print(map[string][]string{"cancelled": handles}, "cancelled "+strings.Join(handles, ", ")+"\n")
			})
		},
	}
}

// cancelCalls cancels none unless all are open, and returns when they have ended.
func cancelCalls(ctx context.Context, session *heddle.Session, handles []string) error {
	info, err := session.Info(ctx)
	if err != nil {
		return err
	}
	open := map[string]bool{}
	for _, handle := range handles {
		open[handle] = slices.ContainsFunc(info.Background, func(call heddle.BackgroundCall) bool {
			return call.ID == handle && call.Status != "ended" && call.Status != "cancelled"
		})
		if !open[handle] {
			return api.Errorf(heddle.CodeNotFound, "session %q has no open background call %q; nothing was cancelled", info.ID, terminal.Line(handle, 80))
		}
	}
	for _, handle := range handles {
		if err := session.CancelBackground(ctx, handle); err != nil {
			return err
		}
	}
	for event, err := range session.Events(ctx, info.Seq) {
		if event.Type == heddle.EventCallEnded {
			delete(open, event.Background)
		}
		if err != nil || len(open) == 0 {
			return err
		}
	}
	return ctx.Err()
}
