package erasure

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"

	"github.com/heddle/heddle/internal/scheduler"
	"github.com/heddle/heddle/journal"
)

// space holds an item for each unfinished erasure.
const space = "erasures"

// Record is an erasure and what it has found. Sessions are stored in it before
// they are deleted, so that the report and the plugins know them after a crash.
type Record struct {
	Meta   map[string]string `json:"meta"`
	DryRun bool              `json:"-"`
	// Sessions are by agent and then by id.
	Sessions map[string]map[string]Session `json:"sessions"`
	// Removed and Kept are what the plugins have reported.
	Removed map[string]int `json:"removed"`
	Kept    []string       `json:"-"`
}

// Session is an erased session.
type Session struct {
	Meta map[string]string `json:"meta,omitempty"`
	Jobs []string          `json:"jobs,omitempty"`
	// Items counts those that are not jobs.
	Items int `json:"items,omitzero"`
}

func newRecord(meta map[string]string) *Record {
	return &Record{Meta: maps.Clone(meta), Sessions: map[string]map[string]Session{}, Removed: map[string]int{}}
}

func (r *Record) add(family []journal.Member) {
	for _, member := range family {
		session := Session{Meta: member.Meta}
		for _, item := range member.Items {
			if scheduler.Jobs.Holds(item) {
				session.Jobs = append(session.Jobs, item.Key)
			} else {
				session.Items++
			}
		}
		if r.Sessions[member.ID.Agent] == nil {
			r.Sessions[member.ID.Agent] = map[string]Session{}
		}
		r.Sessions[member.ID.Agent][member.ID.Session] = session
	}
}

// sessionsOf returns the meta of an agent's sessions, by their ids.
func (r *Record) sessionsOf(agent string) map[string]map[string]string {
	sessions := map[string]map[string]string{}
	for id, session := range r.Sessions[agent] {
		sessions[id] = maps.Clone(session.Meta)
	}
	return sessions
}

// key is the same for each erasure of one owner, and short whatever the meta.
func (r *Record) key() string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q", r.Meta))) // which prints a map in order
}

// Begin stores the record of an erasure, or returns that of an unfinished one with the same meta.
func (t Team) Begin(ctx context.Context, meta map[string]string) (*Record, error) {
	r := newRecord(meta)
	unfinished, err := t.load(ctx, r.key())
	if err != nil {
		return nil, err
	}
	if len(unfinished) > 0 {
		return unfinished[0], nil
	}
	// A node that starts now helps with the erasure, and what that removes must be in the report too.
	if err := t.survey(ctx, r); err != nil {
		return nil, err
	}
	return r, t.save(ctx, r)
}

// Unfinished returns the erasures that have begun and not finished.
func (t Team) Unfinished(ctx context.Context) ([]*Record, error) { return t.load(ctx, "") }

// load returns the record with a key or, without one, all.
func (t Team) load(ctx context.Context, key string) ([]*Record, error) {
	items, err := t[0].Store.Items(ctx, journal.ItemQuery{Agent: t[0].ID, Space: space, Key: key})
	records := make([]*Record, len(items))
	for i := 0; i < len(items) && err == nil; i++ {
		records[i] = newRecord(nil)
		// A record without meta would match every session.
		if json.Unmarshal(items[i].Value, records[i]) != nil || records[i].key() != items[i].Key {
			err = fmt.Errorf("the record of erasure %s is damaged", items[i].Key)
		}
	}
	return records, err
}

func (t Team) save(ctx context.Context, r *Record) error {
	value, err := json.Marshal(r)
	if err != nil {
		return err
	}
	return t.put(ctx, r, value)
}

// put replaces the stored record, or deletes it for nil. Two erasures of one owner
// do the same work, so either may overwrite the other's.
func (t Team) put(ctx context.Context, r *Record, value []byte) error {
	for {
		item := journal.Item{Agent: t[0].ID, Space: space, Key: r.key(), Value: value}
		stored, err := t[0].Store.Items(ctx, journal.ItemQuery{Agent: item.Agent, Space: space, Key: item.Key})
		if err != nil {
			return err
		}
		if len(stored) > 0 {
			item.Version = stored[0].Version
		}
		if _, err := t[0].Store.PutItem(ctx, item); !errors.Is(err, journal.ErrStale) {
			return err
		}
	}
}
