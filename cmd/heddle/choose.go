package main

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/api"
)

func (a *app) sessionFlag(cmd *cobra.Command, usage string) {
	cmd.Flags().StringVarP(&a.session, "session", "s", "", usage)
	_ = cmd.RegisterFlagCompletionFunc("session", a.completeSessions)
}

// openSessionFlags registers the flags that openSession reads.
func (a *app) openSessionFlags(cmd *cobra.Command) {
	a.sessionFlag(cmd, "the session's `ID`, created if it is new")
	cmd.Flags().Var(a.meta, "meta", "the session's meta, as `KEY=VALUE` (repeatable)")
	cmd.Flags().StringVar(&a.sessionModel, "session-model", "", "give a new session the model with this `NAME` under the key models")
}

// openSession returns the session that the flags name, or else a new one.
func (a *app) openSession(ctx context.Context, host *host) (*heddle.Session, error) {
	return a.openSessionIf(ctx, host, func() error { return nil })
}

// openSessionIf is openSession, but creates none if mayCreate gives an error.
func (a *app) openSessionIf(ctx context.Context, host *host, mayCreate func() error) (*heddle.Session, error) {
	if a.latest {
		return a.findSession(ctx, host, a.session)
	}
	sessions := host.Agent.Sessions()
	if a.session != "" {
		if session, err := sessions.Get(ctx, a.session); !errors.Is(err, heddle.ErrNotFound) {
			return session, err
		}
	}
	if err := mayCreate(); err != nil {
		return nil, err
	}
	session, err := sessions.Create(ctx, heddle.SessionOptions{ID: a.session, Meta: a.meta, Model: a.sessionModel})
	if errors.Is(err, heddle.ErrExists) { // another process was first
		return sessions.Get(ctx, a.session)
	}
	return session, err
}

// checkSession refuses a session whose meta is not what --meta says, since it may be
// someone else's, and one whose model is not what --session-model says.
func (a *app) checkSession(ctx context.Context, host *host, session *heddle.Session) error {
	info, err := session.Info(ctx)
	if err != nil {
		return err
	}
	for _, key := range slices.Sorted(maps.Keys(a.meta)) {
		if info.Meta[key] != a.meta[key] {
			return usagef("session %q was not created with --meta %s=%s, and its meta cannot change", info.ID, key, a.meta[key])
		}
	}
	if a.sessionModel != "" && a.sessionModel != info.Model {
		return usagef("session %q was not created with --session-model %s, and its model cannot change", info.ID, a.sessionModel)
	}
	if info.Model != "" && !slices.Contains(host.Agent.Models(), info.Model) {
		a.warnf("the session's model %q is no longer listed, so %s answers", info.Model, host.file.ModelName())
	} else if info.Model != "" && a.overrides.Model != "" {
		a.warnf("the session has the model %q, which --model does not replace", info.Model)
	}
	if memory := host.Memory; memory != nil && memory.MetaKey != "" && info.Meta[memory.MetaKey] == "" {
		a.warnf("memory is kept for each %s, so this session has none: start one with --meta %[1]s=VALUE", memory.MetaKey)
	}
	return nil
}

// findSession returns the stored session that id or --continue names.
func (a *app) findSession(ctx context.Context, host *host, id string) (*heddle.Session, error) {
	switch sessions := host.Agent.Sessions(); {
	case a.latest && id != "":
		return nil, usagef("name a session or use --continue, not both")
	case a.latest:
		return a.latestSession(ctx, sessions)
	case id == "":
		return nil, usagef("name a session, or use --continue for the latest")
	default:
		session, err := sessions.Get(ctx, id)
		if errors.Is(err, heddle.ErrNotFound) {
			list := []string{"sessions", "list"}
			if a.readAgent != "" {
				list = append(list, "--agent", a.readAgent)
			}
			return nil, api.Errorf(heddle.CodeNotFound, "%v; see %s", err, a.commandLine(list...))
		}
		return session, err
	}
}

// latestSession returns the one that was active last, of those that have the meta and, without --agent, are no sub-agent's.
// The list is in the order of creation, so it may be on any page.
func (a *app) latestSession(ctx context.Context, sessions *heddle.Sessions) (*heddle.Session, error) {
	var latest heddle.SessionSummary
	for opts := (heddle.ListOptions{Limit: maxPage, Meta: a.meta}); ; {
		page, err := sessions.List(ctx, opts)
		if err != nil {
			return nil, err
		}
		for _, s := range page.Items {
			if (a.readAgent != "" || s.Parent == heddle.SessionRef{}) && s.UpdatedAt.After(latest.UpdatedAt) {
				latest = s
			}
		}
		if opts.Cursor = page.NextCursor; opts.Cursor == "" {
			break
		}
	}
	if latest.ID == "" {
		return nil, api.Errorf(heddle.CodeNotFound, "there is no session to continue")
	}
	return sessions.Get(ctx, latest.ID)
}

// withSessionToPrompt checks the model before it creates a session, so that a missing key creates none.
func (a *app) withSessionToPrompt(ctx context.Context, use func(context.Context, *host, *heddle.Session) error) error {
	return a.withObservedAgent(ctx, func(ctx context.Context, host *host) error {
		session, err := a.openSessionIf(ctx, host, func() error { return host.checkModel(a.sessionModel) })
		if err == nil {
			err = host.checkModelOf(ctx, session)
		}
		if err != nil {
			return err
		}
		if err := a.checkSession(ctx, host, session); err != nil {
			return err
		}
		return use(ctx, host, session)
	})
}
