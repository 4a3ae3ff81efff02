package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/cmd/heddle/internal/chat"
	"github.com/heddle/heddle/cmd/heddle/internal/display"
	"github.com/heddle/heddle/cmd/heddle/internal/terminal"
	"github.com/heddle/heddle/config"
	"github.com/heddle/heddle/internal/api"
)

func (a *app) chatCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "chat",
		Short: "Talk with the agent",
		Long: `Talk with the agent. What you enter during a run steers it, Ctrl-C stops the run,
and /help lists the commands. Without a terminal, each line of stdin is entered in turn.`,
		Args:        noArgs,
		Annotations: annotate(takesContinue, takesEvents),
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.withSessionToPrompt(cmd.Context(), a.chat)
		},
	}
	a.openSessionFlags(cmd)
	return cmd
}

func (a *app) chat(ctx context.Context, host *host, session *heddle.Session) error {
	info, err := session.Info(ctx)
	if err != nil {
		return err
	} else if info.Archived {
		return api.Errorf(heddle.CodeArchived, "session %q is archived; bring it back with %s",
			info.ID, a.commandLine("sessions", "unarchive", info.ID))
	}
	chatting, interrupts, release := splitSignals(ctx)
	defer release()
	opts := chat.Options{Agent: host.Agent, Session: session, User: userName(), Style: a.style}
	var last heddle.Result
	if terminal.Is(a.stdin) && terminal.Is(a.stdout.file) && os.Getenv("TERM") != "dumb" && !a.json && !a.events {
		opts.Style = terminal.StyleOf(a.stdout.file)
		screen := chat.Screen{
			In: a.stdin, Out: a.stdout.file, HistoryFile: historyFile(host), Interrupts: interrupts,
			Greeting: fmt.Sprintf("%s on %s · session %s", host.file.Name(), cmp.Or(info.Model, host.file.ModelName()), session.ID()),
		}
		if terminal.Is(a.stderr.file) {
			screen.DivertLog = a.stderr.divert
		}
		err = chat.Terminal(chatting, opts, screen)
	} else {
		opts.Observe = a.printChatJSON
		last, err = chat.Lines(chatting, opts, a.stdin, a.printer(false), interrupts)
	}
	a.leaveChat(ctx, host, session)
	switch {
	case errors.Is(err, chat.ErrInterrupted), chatting.Err() != nil:
		return exitCode(exitInterrupted)
	case err != nil || last.Phase == "":
		return err
	}
	return exitOfResult(last)
}

// printChatJSON prints every event with --events, and each run's result with --json.
func (a *app) printChatJSON(event heddle.Event) {
	if a.events {
		_ = a.printEvent(event) // an event encodes, and stdout does not fail
	} else if a.json && event.Result != nil {
		_ = terminal.WriteJSON(a.stdout, api.ResultOf(*event.Result))
	}
}

// leaveChat says how to come back, or removes a session that was made for nothing.
func (a *app) leaveChat(ctx context.Context, host *host, session *heddle.Session) {
	info, err := session.Info(ctx)
	if err == nil && info.RunID == "" && a.session == "" && !a.latest && host.Agent.Sessions().Delete(ctx, info.ID) == nil {
		return
	}
	host.closeSoon(ctx)
	if info, err := session.Info(ctx); err == nil {
		a.warnOfBackground(host, info)
	}
	if !a.json && !a.events && host.keepsSessions() {
		printer := display.NewPrinter(a.stdout, a.stderr, a.style)
		printer.Note("to go on: " + a.commandLine("chat", "-s", session.ID()))
	}
}

// historyFile is empty for an agent that is meant to keep nothing.
func historyFile(host *host) string {
	home, err := config.Home()
	if err != nil || !host.keepsSessions() {
		return ""
	}
	return filepath.Join(home, "chat_history")
}
