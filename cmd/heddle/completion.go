package main

import (
	"context"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/cmd/heddle/internal/terminal"
	"github.com/heddle/heddle/provider/openai"
	"github.com/heddle/heddle/store/sqlite"
)

// addCompletions tells the shell what each flag and argument takes, where the
// command has not. Otherwise it would offer file names for all of them.
func (a *app) addCompletions(root *cobra.Command) {
	const noFiles = cobra.ShellCompDirectiveNoFileComp
	files := cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault)
	permissions := cobra.FixedCompletions([]string{"writes", "execute"}, noFiles)
	providers := []string{"openai/", "anthropic/", "gemini/"}
	for _, preset := range openai.Presets() {
		providers = append(providers, preset.Name+"/")
	}
	values := map[string]cobra.CompletionFunc{
		"model": cobra.FixedCompletions(providers, noFiles|cobra.ShellCompDirectiveNoSpace),
		"allow": permissions, "deny": permissions,
		"phase":      cobra.FixedCompletions([]string{string(heddle.PhaseActive), string(heddle.PhaseWaiting), string(heddle.PhaseTerminal)}, noFiles),
		"log-format": cobra.FixedCompletions([]string{string(logText), string(logJSON)}, noFiles),
		"attach":     files, "schema": files, "state": files,
		"approve": a.completeWaits, "reject": a.completeWaits, "answer": a.completeWaits,
	}
	root.CompletionOptions.SetDefaultShellCompDirective(noFiles)
	var visit func(cmd *cobra.Command)
	visit = func(cmd *cobra.Command) {
		register := func(flag *pflag.Flag) {
			if complete := values[flag.Name]; complete != nil {
				_ = cmd.RegisterFlagCompletionFunc(flag.Name, complete) // it fails only for a flag that has one
			}
		}
		cmd.Flags().VisitAll(register)
		cmd.PersistentFlags().VisitAll(register)
		if strings.Contains(cmd.Use, "FILE") {
			cmd.ValidArgsFunction = files
		}
		for _, sub := range cmd.Commands() {
			visit(sub)
		}
	}
	visit(root)
}

func (a *app) completeSessions(cmd *cobra.Command, _ []string, prefix string) (ids []string, _ cobra.ShellCompDirective) {
	list := (*heddle.Sessions).List
	if cmd.Name() == "unarchive" {
		list = (*heddle.Sessions).Archived
	}
	a.peek(cmd.Context(), func(ctx context.Context, sessions *heddle.Sessions) {
		page, _ := list(sessions, ctx, heddle.ListOptions{Text: prefix, Limit: maxPage})
		for _, s := range page.Items {
			if strings.HasPrefix(s.ID, prefix) {
				ids = append(ids, cobra.CompletionWithDesc(s.ID, terminal.Line(s.Title, 60)))
			}
		}
	})
	return ids, cobra.ShellCompDirectiveNoFileComp
}

// completeWaits offers the open waits of the session that --session names.
func (a *app) completeWaits(cmd *cobra.Command, _ []string, _ string) (ids []string, _ cobra.ShellCompDirective) {
	a.peek(cmd.Context(), func(ctx context.Context, sessions *heddle.Sessions) {
		session, err := sessions.Get(ctx, a.session)
		if err != nil {
			return
		}
		info, _ := session.Info(ctx)
		for _, pending := range info.Pending {
			ids = append(ids, cobra.CompletionWithDesc(terminal.Line(pending.ID, 200), terminal.Line(pending.Tool, 60)))
		}
	})
	return ids, cobra.ShellCompDirectiveNoFileComp
}

// peek calls look with the sessions in the agent's SQLite file, if there is one.
// A press of Tab is no consent to anything: it asks no question, uses no file of
// a folder that is not trusted, starts no tool, creates no store and dials no server.
func (a *app) peek(ctx context.Context, look func(context.Context, *heddle.Sessions)) {
	a.neverAsk = true
	if a.configPath != "" {
		if trusted, _ := isTrusted(filepath.Dir(a.configPath)); !trusted {
			return
		}
	}
	file, err := a.load(true)
	if err != nil || file.Backend() != "sqlite" || !exists(file.StoreLocation()) {
		return
	}
	store, err := sqlite.Open(ctx, file.StoreLocation(), sqlite.Options{})
	if err != nil {
		return
	}
	defer store.Close()
	id := file.Name()
	if a.readAgent != "" {
		if id, err = findAgent(ctx, file, store, a.readAgent); err != nil {
			return
		}
	}
	agent, err := newReader(id, store)
	if err != nil {
		return
	}
	defer agent.Close(ctx)
	look(ctx, agent.Sessions())
}

// noWork keeps an agent from working on runs and firing jobs.
type noWork struct{}

func (noWork) DispatchSession(context.Context, string, time.Time) error { return nil }
func (noWork) DispatchJob(context.Context, string, time.Time) error     { return nil }
