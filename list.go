package heddle

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"maps"
	"time"

	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/internal/storage/listing"
	"github.com/heddle/heddle/internal/text/clip"
	"github.com/heddle/heddle/journal"
)

const (
	defaultPageSize = 50
	maxPageSize     = 500
)

// ListOptions selects a page of sessions. Zero fields match all.
type ListOptions struct {
	// Text must occur in the id or the title, in either case.
	Text  string
	Phase Phase
	// StopReason keeps the sessions whose latest run has ended for this reason.
	StopReason StopReason
	// UpdatedAfter and UpdatedBefore are exclusive bounds on [SessionSummary.UpdatedAt].
	UpdatedAfter, UpdatedBefore time.Time
	// Meta lists values that a session must have.
	Meta map[string]string
	// Cursor is the page before's NextCursor.
	Cursor string
	// Limit is 50 by default, and at most 500.
	Limit int
}

// SessionPage is a page of sessions, the newest first.
type SessionPage struct {
	Items []SessionSummary `json:"items"`
	// NextCursor is empty on the last page.
	NextCursor string `json:"next_cursor"`
}

// SessionSummary describes a session in a list.
type SessionSummary struct {
	ID string `json:"id"`
	// Title is the start of the first prompt, until [Session.Rename] gives another.
	Title string            `json:"title"`
	Meta  map[string]string `json:"meta,omitempty"`
	// Phase is that of the latest run, or terminal if there is none.
	Phase Phase  `json:"phase"`
	RunID string `json:"run_id,omitzero"`
	// StopReason is why the latest run ended, if it has.
	StopReason StopReason `json:"stop_reason,omitzero"`
	// ParkedUntil is set while an active run is parked. It is not tried again before then.
	ParkedUntil time.Time `json:"parked_until,omitzero"`
	// BackgroundCalls counts those that are unfinished. A session that has one is running, whatever its phase.
	BackgroundCalls int        `json:"background_calls,omitzero"`
	Parent          SessionRef `json:"parent,omitzero"`
	Archived        bool       `json:"archived"`
	CreatedAt       time.Time  `json:"created_at"`
	UpdatedAt       time.Time  `json:"updated_at"`
	// Seq is the number of the last event.
	Seq int64 `json:"seq"`
}

// Summary describes one session, archived or not, as a list would. It reads no
// events, so it is cheap, and works on a session that a newer version wrote.
func (s *Sessions) Summary(ctx context.Context, id string) (SessionSummary, error) {
	if err := checkID("session", id); err != nil {
		return SessionSummary{}, errorf(CodeInvalid, "%w", err)
	}
	head, err := s.agent.store.Head(ctx, s.agent.engine.ID(id))
	if err != nil {
		return SessionSummary{}, sessionError(id, err)
	}
	return summaryOf(head), nil
}

// List returns a page of the sessions that are not archived.
func (s *Sessions) List(ctx context.Context, opts ListOptions) (SessionPage, error) {
	return s.page(ctx, opts, false)
}

// Archived returns a page of the archived sessions.
func (s *Sessions) Archived(ctx context.Context, opts ListOptions) (SessionPage, error) {
	return s.page(ctx, opts, true)
}

func (s *Sessions) page(ctx context.Context, opts ListOptions, archived bool) (SessionPage, error) {
	query := journal.Query{
		Agent: s.agent.ID(), Archived: archived, Text: clip.Clean(opts.Text), Meta: map[string]string{},
		StopReason: string(opts.StopReason), UpdatedAfter: opts.UpdatedAfter.Truncate(time.Microsecond),
		UpdatedBefore: opts.UpdatedBefore.Add(time.Microsecond - 1).Truncate(time.Microsecond), // rounded up
		Cursor:        opts.Cursor, Limit: min(cmp.Or(opts.Limit, defaultPageSize), maxPageSize),
	}
	for name, value := range opts.Meta {
		query.Meta[clip.Clean(name)] = clip.Clean(value)
	}
	switch opts.Phase {
	case "", PhaseActive, PhaseWaiting:
		query.Phase = journal.Phase(opts.Phase)
	case PhaseTerminal:
		query.Phase = journal.Idle
	default:
		return SessionPage{}, errorf(CodeInvalid, "unknown phase %q: use active, waiting or terminal", opts.Phase)
	}
	if query.Limit < 0 {
		return SessionPage{}, errorf(CodeInvalid, "the limit %d is negative", opts.Limit)
	}
	switch opts.StopReason {
	case "", StopCompleted, StopFailed, StopCancelled, StopLimitReached, StopByGuard:
	default:
		return SessionPage{}, errorf(CodeInvalid, "unknown stop reason %q: use completed, failed, cancelled, limit_reached or stopped_by_guard", opts.StopReason)
	}
	page, err := s.fill(ctx, query)
	if errors.Is(err, journal.ErrCursor) {
		return SessionPage{}, errorf(CodeInvalid, "%w", err)
	}
	return page, storeError(err)
}

// fill lists until the page is full or the sessions end, since a store may return some that do not match.
func (s *Sessions) fill(ctx context.Context, query journal.Query) (SessionPage, error) {
	page := SessionPage{Items: []SessionSummary{}}
	for {
		heads, next, err := s.agent.store.List(ctx, query)
		if err != nil {
			return SessionPage{}, err
		}
		for _, head := range heads {
			if !listing.UpdatedBetween(head.CreatedAt, head.UpdatedAt, query.UpdatedAfter, query.UpdatedBefore) {
				continue
			}
			// One journal that cannot be read must not fail a list that can do without it.
			if head.StopReason, err = s.stopReason(ctx, head); err != nil && query.StopReason != "" {
				return SessionPage{}, err
			}
			if query.StopReason == "" || head.StopReason == query.StopReason {
				page.Items = append(page.Items, summaryOf(head))
				query.Limit--
			}
		}
		if page.NextCursor, query.Cursor = next, next; next == "" || query.Limit <= 0 {
			return page, nil
		}
	}
}

// stopReason reads the end of the latest run where the head does not tell it.
func (s *Sessions) stopReason(ctx context.Context, head journal.Head) (string, error) {
	if head.StopReason != "" || head.Phase != journal.Idle || head.Run == "" || event.CheckFormat(head.Format) != nil {
		return head.StopReason, nil
	}
	seq, err := s.agent.store.Find(ctx, head.ID, event.EndKey(head.Run))
	var end *event.Event
	if err == nil && seq > 0 {
		end, err = event.At(ctx, s.agent.store, head.ID, seq)
	}
	switch {
	case err != nil && !errors.Is(err, journal.ErrNotFound): // which is a deletion since the list
		return "", err
	case end == nil || end.Ended == nil:
		return "", nil
	default:
		return end.Ended.Reason, nil
	}
}

func summaryOf(head journal.Head) SessionSummary {
	if head.UpdatedAt.Before(head.CreatedAt) { // a fork's events are older than the fork
		head.UpdatedAt = head.CreatedAt
	}
	if head.Phase != journal.Active {
		head.WakeAt = time.Time{}
	}
	return SessionSummary{
		ID: head.ID.Session, Title: head.Title, Meta: maps.Clone(head.Meta), Phase: phaseOf(head.Phase), RunID: head.Run, ParkedUntil: head.WakeAt,
		Parent: SessionRef{head.Parent.Agent, head.Parent.Session}, Archived: head.Archived, StopReason: StopReason(head.StopReason),
		CreatedAt: head.CreatedAt, UpdatedAt: head.UpdatedAt, Seq: head.Seq, BackgroundCalls: head.Background,
	}
}

// heads yields all of the agent's sessions that match a query.
func (a *Agent) heads(ctx context.Context, query journal.Query) iter.Seq2[journal.Head, error] {
	query.Agent, query.Limit = a.ID(), maxPageSize
	return func(yield func(journal.Head, error) bool) {
		for {
			heads, next, err := a.store.List(ctx, query)
			if err != nil {
				yield(journal.Head{}, storeError(err))
				return
			}
			for _, head := range heads {
				if !yield(head, nil) {
					return
				}
			}
			if query.Cursor = next; next == "" {
				return
			}
		}
	}
}
