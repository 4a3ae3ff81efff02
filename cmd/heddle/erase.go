package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/config"
)

func (a *app) eraseCommand() *cobra.Command {
	opts := heddle.EraseOptions{Meta: a.meta}
	cmd := &cobra.Command{
		Use: "erase --meta KEY=VALUE", Short: "Stop and delete all that is one owner's, for good", Args: noArgs,
		Example: "  heddle erase --meta user=u42 --dry-run\n  heddle erase --meta tenant=acme --meta user=u42",
		RunE: func(cmd *cobra.Command, _ []string) error {
			if len(opts.Meta) == 0 {
				return usagef("erase needs an owner, such as --meta user=u42")
			}
			return a.withAgent(cmd.Context(), config.OpenOptions{ReadOnly: true, ForErasure: true}, func(ctx context.Context, host *host) error {
				erased, err := host.Agent.Erase(ctx, opts)
				if err != nil {
					return err
				}
				return a.print(erased, erasedText(erased, host.Agent.ID()))
			})
		},
	}
	cmd.Flags().Var(a.meta, "meta", "the owner, as `KEY=VALUE` of their sessions' meta (repeatable)")
	cmd.Flags().BoolVar(&opts.DryRun, "dry-run", false, "show what would be erased, and change nothing")
	return cmd
}

func erasedText(erased heddle.Erased, agentID string) string {
	var text strings.Builder
	line := func(kind string, count int, names ...string) {
		fmt.Fprintln(&text, strings.TrimRight(fmt.Sprintf("  %-9s %d  %s", kind, count, strings.Join(names, ", ")), " "))
	}
	var sessions []string
	for _, ref := range erased.Sessions {
		if ref.AgentID != agentID {
			ref.SessionID += " (of " + ref.AgentID + ")"
		}
		sessions = append(sessions, ref.SessionID)
	}
	if erased.DryRun {
		text.WriteString("would erase\n")
	} else {
		text.WriteString("erased\n")
	}
	line("sessions", len(sessions), sessions...)
	line("jobs", len(erased.Jobs), erased.Jobs...)
	line("items", erased.Items)
	for _, kind := range slices.Sorted(maps.Keys(erased.Removed)) {
		line(kind, erased.Removed[kind])
	}
	for _, note := range erased.Kept {
		fmt.Fprintln(&text, note)
	}
	return text.String()
}
