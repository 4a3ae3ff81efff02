package heddle

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/heddle/heddle/internal/erasure"
	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/internal/text/clip"
	"github.com/heddle/heddle/journal"
)

// EraseOptions says whose data [Agent.Erase] removes.
type EraseOptions struct {
	// Meta names the owner, as in {"user": "u42"}. A session must have all of its values.
	Meta map[string]string `json:"meta"`
	// DryRun reports what would be removed, and changes nothing.
	DryRun bool `json:"dry_run,omitzero"`
}

// Erased is what [Agent.Erase] has removed, or would remove.
type Erased struct {
	DryRun bool `json:"dry_run"`
	// Sessions include the archived ones, forks and children, in the order of their ids.
	Sessions []SessionRef `json:"sessions"`
	// Jobs are the ids of those that were scheduled for the sessions.
	Jobs []string `json:"jobs"`
	// Items counts what else the sessions owned, such as plugins' data and undelivered notices.
	Items int `json:"items"`
	// Removed counts what plugins kept elsewhere, by its kind, such as "memories".
	Removed map[string]int `json:"removed"`
	// Kept names places that may still hold the owner's data, such as a memory that all users share.
	Kept []string `json:"kept"`
}

// Erase stops and deletes all that is one owner's, in this agent and those that it has
// adopted: sessions in any state, all that goes with them, and what plugins remove at
// [plugin.Erase]. It returns when no copy of their text is left in the store.
//
// The erasure is stored before it starts, and then goes on even if ctx ends. If an
// error, Close or a crash cuts it short, calling Erase again finishes it and reports
// all of it. So does [Agent.ResumeErasures], without the report.
func (a *Agent) Erase(ctx context.Context, opts EraseOptions) (Erased, error) {
	if err := opts.check(); err != nil {
		return Erased{}, err
	}
	team, err := a.erasers(ctx)
	if err != nil {
		return Erased{}, err
	}
	var record *erasure.Record
	if opts.DryRun {
		record, err = team.Preview(ctx, opts.Meta)
	} else if record, err = team.Begin(ctx, opts.Meta); err == nil {
		select {
		case err = <-a.finishErasure(record):
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	if err != nil {
		return Erased{}, erasureError(err)
	}
	return erasedOf(record), nil
}

// check refuses what an unset variable leaves, which would name everyone or no one.
func (o EraseOptions) check() error {
	if len(o.Meta) == 0 {
		return errorf(CodeInvalid, "an erasure needs meta that names the owner, such as user=u42")
	}
	for name, value := range o.Meta {
		if name == "" || value == "" || clip.Clean(name) != name || clip.Clean(value) != value {
			return errorf(CodeInvalid, "meta %.140q must have a name and a value, be UTF-8 and have no NUL", name)
		}
	}
	return nil
}

// ResumeErasures finishes, in the background, those that an earlier process left
// unfinished. [Agent.Recover] calls it, and so does a cluster's node when it starts.
func (a *Agent) ResumeErasures(ctx context.Context) error {
	records, err := erasure.Team{a.forErasure()}.Unfinished(ctx)
	if err != nil {
		return storeError(err)
	}
	for _, record := range records {
		a.finishErasure(record)
	}
	return nil
}

// finishErasure works on an erasure in the background, and logs a failure, for which nobody may be waiting.
func (a *Agent) finishErasure(record *erasure.Record) <-chan error {
	done := make(chan error, 1)
	started := a.engine.Lifetime.Go(func(ctx context.Context) {
		team, err := a.erasers(ctx)
		if err == nil {
			err = team.Finish(ctx, record)
		}
		if err != nil && ctx.Err() != nil {
			err = ErrClosed
		} else if err != nil {
			a.Logger().Warn("an erasure is unfinished", "error", err)
		}
		done <- err
	})
	if !started {
		done <- ErrClosed
	}
	return done
}

func (a *Agent) erasers(ctx context.Context) (erasers erasure.Team, _ error) {
	team, err := a.team(ctx)
	for _, agent := range team {
		erasers = append(erasers, agent.forErasure())
	}
	return erasers, err
}

func (a *Agent) forErasure() erasure.Agent {
	return erasure.Agent{ID: a.ID(), Store: a.store, Live: a.live, Plugins: a.Plugins(), Jobs: a.schedule, Heads: a.heads}
}

func erasedOf(record *erasure.Record) Erased {
	erased := Erased{DryRun: record.DryRun, Sessions: []SessionRef{}, Jobs: []string{}, Removed: record.Removed, Kept: append([]string{}, record.Kept...)}
	for _, agent := range slices.Sorted(maps.Keys(record.Sessions)) {
		for _, id := range slices.Sorted(maps.Keys(record.Sessions[agent])) {
			session := record.Sessions[agent][id]
			erased.Sessions = append(erased.Sessions, SessionRef{agent, id})
			erased.Jobs, erased.Items = append(erased.Jobs, session.Jobs...), erased.Items+session.Items
		}
	}
	slices.Sort(erased.Jobs)
	return erased
}

func erasureError(err error) error {
	_, inPlugin := errors.AsType[*erasure.PluginError](err)
	var code Code
	switch {
	case errors.Is(err, event.ErrNewer):
		code = CodeUpgradeRequired
	case errors.Is(err, erasure.ErrBusy), errors.Is(err, journal.ErrRunning):
		code = CodeRunning
	case inPlugin:
		code = CodeHook
	default:
		return storeError(err)
	}
	return errorf(code, "the erasure is unfinished: %w", err)
}
