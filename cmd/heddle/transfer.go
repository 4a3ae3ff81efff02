package main

import (
	"bytes"
	"context"
	"io"

	"github.com/spf13/cobra"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/cmd/heddle/internal/terminal"
)

func (a *app) exportCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "export SESSION", Short: "Write a session's journal to stdout, as JSON Lines"}
	a.agentFlag(cmd)
	var opts heddle.ExportOptions
	cmd.Flags().BoolVar(&opts.Children, "children", false, "include the session's descendants, such as the sessions of sub-agents")
	cmd.Flags().BoolVar(&opts.Jobs, "jobs", false, "include the jobs that are scheduled for the sessions")
	cmd.Flags().BoolVar(&opts.PluginData, "plugin-data", false, "include what plugins keep for the sessions, such as a goal")
	return a.onSession(cmd, 0, func(ctx context.Context, session *heddle.Session, _ []string) error {
		return a.printExact(func(to io.Writer) error { return session.ExportWith(ctx, to, opts) })
	})
}

// printExact lets write put JSON on stdout byte for byte. Only a terminal gets
// it with escapes for the characters that would steer it.
func (a *app) printExact(write func(io.Writer) error) error {
	if !terminal.Is(a.stdout.file) {
		return write(a.stdout)
	}
	safe := &safeLines{to: a.stdout}
	if err := write(safe); err != nil {
		return err
	}
	return safe.flush(len(safe.held))
}

// safeLines escapes JSON a line at a time, so that no character is split.
type safeLines struct {
	to   io.Writer
	held []byte
}

func (s *safeLines) Write(data []byte) (int, error) {
	start := len(s.held)
	s.held = append(s.held, data...)
	if end := bytes.LastIndexByte(data, '\n'); end >= 0 {
		return len(data), s.flush(start + end + 1)
	}
	return len(data), nil
}

func (s *safeLines) flush(n int) error {
	_, err := s.to.Write(terminal.SafeJSON(s.held[:n]))
	s.held = append(s.held[:0], s.held[n:]...)
	return err
}

func (a *app) forkCommand() *cobra.Command {
	var opts heddle.ForkOptions
	cmd := &cobra.Command{Use: "fork SESSION [NEW_ID]", Short: "Copy a session, up to a message or the end of a step"}
	before := cmd.Flags().Int("before", 0, "keep what came before the message with this `INDEX`; -1 is the last prompt")
	cmd.Flags().IntVar(&opts.Steps, "steps", 0, "keep the first `N` steps (default all that are finished)")
	return a.onSession(cmd, 1, func(ctx context.Context, session *heddle.Session, args []string) error {
		if cmd.Flags().Changed("steps") && opts.Steps < 1 {
			return usagef("--steps must be at least 1")
		}
		if cmd.Flags().Changed("before") {
			opts.Before = before
		}
		if len(args) > 0 {
			opts.ID = args[0]
		}
		fork, err := session.Fork(ctx, opts)
		if err != nil {
			return err
		}
		return a.printNew(ctx, fork)
	})
}

// printNew prints a new session's id alone, for a script to take.
func (a *app) printNew(ctx context.Context, session *heddle.Session) error {
	info, err := session.Info(ctx)
	if err != nil {
		return err
	}
	return a.print(info, info.ID+"\n")
}
