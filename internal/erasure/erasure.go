// Package erasure removes what an agent has stored: all that is one owner's, on
// request, and sessions that have grown old.
package erasure

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"reflect"
	"slices"

	"github.com/heddle/heddle/internal/live"
	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/internal/scheduler"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/plugin"
)

// maxPasses ends the erasure of an owner who keeps making sessions.
const maxPasses = 10

// ErrBusy means that new sessions came as fast as they were erased.
var ErrBusy = errors.New("the owner keeps creating sessions: revoke their access, and erase again")

// Agent is what erasing needs of an agent.
type Agent struct {
	ID      string
	Store   journal.Store
	Live    *live.Sessions
	Plugins *plugin.Registry
	Jobs    *scheduler.Scheduler
	// Heads yields the agent's sessions that match a query.
	Heads func(ctx context.Context, query journal.Query) iter.Seq2[journal.Head, error]
}

// Team is an agent, which keeps the records of erasures, followed by those that it has adopted.
type Team []Agent

// Preview returns what an erasure would remove, and changes nothing.
func (t Team) Preview(ctx context.Context, meta map[string]string) (*Record, error) {
	r := newRecord(meta)
	r.DryRun = true
	if err := t.survey(ctx, r); err != nil {
		return nil, err
	}
	return r, t.askPlugins(ctx, r)
}

// survey adds the owner's sessions to the record, and then the jobs that run an action on them.
func (t Team) survey(ctx context.Context, r *Record) error {
	for _, agent := range t {
		if _, err := agent.survey(ctx, r); err != nil {
			return err
		}
	}
	for _, agent := range t {
		if _, err := agent.surveyActionJobs(ctx, r); err != nil {
			return err
		}
	}
	return nil
}

// Finish carries out an erasure that [Team.Begin] has recorded. Each part can be repeated, and
// the record goes last, so after a crash or an error another call goes on where this one stopped.
// A session or a plugin that fails does not keep the others from being erased.
func (t Team) Finish(ctx context.Context, r *Record) error {
	err := errors.Join(t.eraseSessions(ctx, r), t.eraseActionJobs(ctx, r), t.askPlugins(ctx, r), t.save(ctx, r))
	for _, agent := range t.byStore() {
		err = errors.Join(err, eraserOf(agent).Scrub(ctx))
	}
	if err != nil {
		return err
	}
	if err := t.put(ctx, r, nil); err != nil {
		return err
	}
	return eraserOf(t[0]).Scrub(ctx) // the record named the owner
}

// eraseSessions goes on until it finds none, since a session may be forked or unarchived meanwhile.
func (t Team) eraseSessions(ctx context.Context, r *Record) error {
	failures := map[journal.ID]error{}
	for range maxPasses {
		found := false
		for _, agent := range t {
			ids, err := agent.survey(ctx, r)
			ids = slices.DeleteFunc(ids, func(id journal.ID) bool { return failures[id] != nil })
			if err == nil && len(ids) > 0 {
				found, err = true, t.save(ctx, r)
			}
			for i := 0; i < len(ids) && err == nil; i++ {
				if failure := t.erase(ctx, agent, ids[i], r); errors.Is(failure, event.ErrNewer) || errors.Is(failure, journal.ErrRunning) {
					failures[ids[i]] = fmt.Errorf("session %q: %w", ids[i].Session, failure)
				} else {
					err = failure
				}
			}
			if err != nil {
				return err
			}
		}
		if !found {
			return errors.Join(slices.Collect(maps.Values(failures))...)
		}
	}
	return ErrBusy
}

// erase stops and removes a session with its descendants.
func (t Team) erase(ctx context.Context, agent Agent, id journal.ID, r *Record) error {
	family, release, err := agent.halt(ctx, id)
	defer release()
	if err == nil {
		r.add(family)
		err = eraserOf(agent).Erase(ctx, id)
	}
	if err != nil {
		return ignoreGone(err)
	}
	for _, member := range family {
		for _, its := range t {
			if its.ID == member.ID.Agent {
				_ = its.Live.Retire(member.ID.Session, func() error { return nil })
			}
		}
	}
	return nil
}

// survey returns the agent's sessions that are the owner's, and adds them and their descendants to the record.
func (a Agent) survey(ctx context.Context, r *Record) (ids []journal.ID, err error) {
	for _, archived := range []bool{false, true} {
		for head, err := range a.Heads(ctx, journal.Query{Meta: r.Meta, Archived: archived}) {
			var family []journal.Member
			if err == nil {
				family, err = eraserOf(a).Family(ctx, head.ID)
			}
			if ignoreGone(err) != nil {
				return nil, err
			}
			r.add(family)
			ids = append(ids, head.ID)
		}
	}
	return ids, nil
}

// byStore returns the first agent of each store.
func (t Team) byStore() (agents []Agent) {
	for _, agent := range t {
		same := func(other Agent) bool { return reflect.ValueOf(other.Store).Comparable() && other.Store == agent.Store }
		if !slices.ContainsFunc(agents, same) {
			agents = append(agents, agent)
		}
	}
	return agents
}

func ignoreGone(err error) error {
	if errors.Is(err, journal.ErrNotFound) {
		return nil
	}
	return err
}
