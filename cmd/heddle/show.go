package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/cmd/heddle/internal/display"
	"github.com/heddle/heddle/cmd/heddle/internal/terminal"
)

func (a *app) showCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "show SESSION", Short: "Show a session's conversation, state and open waits",
		Annotations: annotate(takesEvents),
	}
	a.agentFlag(cmd)
	return a.onSession(cmd, 0, func(ctx context.Context, session *heddle.Session, _ []string) error {
		if a.events {
			return a.showEvents(ctx, session)
		}
		info, err := session.Info(ctx)
		if err != nil {
			return err
		}
		if a.json {
			return a.showJSON(ctx, session, info)
		}
		return a.showText(ctx, session, info)
	})
}

func (a *app) showEvents(ctx context.Context, session *heddle.Session) error {
	for event, err := range session.Timeline(ctx, 0) {
		if err == nil {
			err = a.printEvent(event)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (a *app) showJSON(ctx context.Context, session *heddle.Session, info heddle.SessionInfo) error {
	history, err := collect(session.Messages(ctx, 0))
	if err != nil {
		return err
	}
	return terminal.WriteJSON(a.stdout, struct {
		heddle.SessionInfo
		History []heddle.Message `json:"history"`
	}{info, history})
}

func (a *app) showText(ctx context.Context, session *heddle.Session, info heddle.SessionInfo) error {
	phase := display.Phase(info.SessionSummary)
	if info.Archived {
		phase += ", archived"
	}
	facts := table{
		{"session", info.ID}, {"phase", phase}, {"created", localTime(info.CreatedAt)}, {"updated", localTime(info.UpdatedAt)},
		{"usage", display.Totals(info.Steps, info.Usage, info.CompactionUsage)},
	}
	if parent := info.Parent; parent != (heddle.SessionRef{}) {
		facts.add("parent", parent.SessionID+" of "+parent.AgentID)
	}
	if info.Model != "" {
		facts.add("model", info.Model)
	}
	if info.ActiveAgent != "" {
		facts.add("agent", info.ActiveAgent)
	}
	if info.Title != "" {
		facts = slices.Insert(facts, 1, []string{"title", info.Title})
	}
	if from := info.ForkedFrom.SessionID; from != "" {
		facts.add("forked from", fmt.Sprintf("%s, after %s in and %s out", from, display.Count(info.InheritedUsage.InputTokens, "token"), display.Number(info.InheritedUsage.OutputTokens)))
	}
	for _, key := range slices.Sorted(maps.Keys(info.Meta)) {
		facts.add("meta", key+"="+info.Meta[key])
	}
	for _, call := range info.Background {
		facts.add("background", call.ID+" "+call.Status+": "+display.Call(call.Tool, call.Arguments))
	}
	for line := range strings.Lines(display.State(info.State)) {
		facts.add("state", strings.TrimSuffix(line, "\n"))
	}
	fmt.Fprint(a.stdout, terminal.Safe(facts.String()))

	printer := display.NewPrinter(a.stdout, a.stdout, terminal.StyleOf(a.stdout.file))
	printer.Indexes = true
	rewound := false
	for event, err := range session.BranchTimeline(ctx, 0) {
		if err != nil {
			return err
		}
		printer.Replay(event)
		rewound = rewound || event.Type == heddle.EventRewound
	}
	if rewound {
		printer.Note("for the other branches: " + a.commandLine("sessions", "branches", info.ID))
	}
	if a.readAgent != "" { // this file's commands cannot answer or retry it
		for _, pending := range info.Pending {
			printer.Wait(pending)
		}
		return nil
	}
	a.showWaits(printer, info.ID, info.Pending)
	a.showRetry(printer, info)
	return nil
}
