package journal

import (
	"context"
	"fmt"
	"slices"

	"github.com/heddle/heddle/internal/storage/listing"
)

// An index holds sessions for List, from the first created to the last.
type index []*session

type indexName struct {
	agent    string
	archived bool
	// busy marks the index that holds only sessions that run or have a WakeAt.
	busy bool
}

func (sessions index) search(position listing.Position) (int, bool) {
	return slices.BinarySearchFunc(sessions, position, func(s *session, p listing.Position) int { return s.position.Compare(p) })
}

// setIndexed adds a session to one of its two indexes, or removes it.
func (m *memory) setIndexed(s *session, busy, present bool) {
	name := indexName{s.head.ID.Agent, s.head.Archived, busy}
	sessions := m.indexes[name]
	switch i, found := sessions.search(s.position); {
	case present && !found:
		m.indexes[name] = slices.Insert(sessions, i, s)
	case found && !present:
		m.indexes[name] = slices.Delete(sessions, i, i+1)
	}
}

func (m *memory) addToIndexes(s *session) {
	m.setIndexed(s, false, true)
	m.updateBusyIndex(s)
}

func (m *memory) updateBusyIndex(s *session) {
	m.setIndexed(s, true, s.running() || !s.head.WakeAt.IsZero())
}

func (m *memory) removeFromIndexes(s *session) {
	m.setIndexed(s, false, false)
	m.setIndexed(s, true, false)
}

func (m *memory) List(ctx context.Context, query Query) (heads []Head, next string, err error) {
	if err := ctx.Err(); err != nil {
		return nil, "", err
	}
	if query.Limit <= 0 {
		return nil, "", fmt.Errorf("list limit must be positive, not %d", query.Limit)
	}
	below, ok := listing.Parse(query.Cursor)
	if !ok {
		return nil, "", ErrCursor
	}
	text := listing.Fold(query.Text)
	busy := query.Unfinished || query.Phase == Active || query.Phase == Waiting

	m.mu.RLock()
	defer m.mu.RUnlock()
	sessions := m.indexes[indexName{query.Agent, query.Archived, busy}]
	end, _ := sessions.search(below)
	heads = make([]Head, 0, min(query.Limit, end, 500))
	var last listing.Position
	for _, s := range slices.Backward(sessions[:end]) {
		if !s.matches(query) || !listing.Matches(text, s.head.ID.Session, s.head.Title) {
			continue
		}
		if len(heads) == query.Limit {
			return heads, last.Cursor(), nil
		}
		heads, last = append(heads, s.head), s.position
	}
	return heads, "", nil
}

func (s *session) matches(query Query) bool {
	if query.Phase != "" && s.head.Phase != query.Phase {
		return false
	}
	if query.Unfinished && s.head.Phase != Active && s.head.WakeAt.IsZero() && s.head.Background == 0 && len(s.inbox) == 0 {
		return false
	}
	if query.StopReason != "" && s.head.StopReason != "" && s.head.StopReason != query.StopReason {
		return false
	}
	if !listing.UpdatedBetween(s.head.CreatedAt, s.head.UpdatedAt, query.UpdatedAfter, query.UpdatedBefore) {
		return false
	}
	for name, want := range query.Meta {
		if got, ok := s.head.Meta[name]; !ok || got != want {
			return false
		}
	}
	return true
}

func (m *memory) CountBacklog(ctx context.Context, agent string) (backlog Backlog, err error) {
	if err := ctx.Err(); err != nil {
		return backlog, err
	}
	m.mu.RLock()
	defer m.mu.RUnlock()
	for _, s := range m.indexes[indexName{agent: agent, busy: true}] {
		switch {
		case s.head.Phase == Waiting:
			backlog.Waiting++
		case s.head.Phase == Active && s.head.WakeAt.IsZero():
			backlog.Working++
		case s.head.Phase == Active:
			backlog.Parked++
		}
		backlog.Queued += len(s.inbox)
	}
	return backlog, nil
}
