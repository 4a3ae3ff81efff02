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
	// byMeta marks an index that holds only sessions whose meta has this name and value.
	byMeta      bool
	name, value string
}

func (s *session) ageIndex(busy bool) indexName {
	return indexName{agent: s.head.ID.Agent, archived: s.head.Archived, busy: busy}
}

func (s *session) metaIndex(name string) indexName {
	return indexName{agent: s.head.ID.Agent, archived: s.head.Archived, byMeta: true, name: name, value: s.head.Meta[name]}
}

func (sessions index) search(position listing.Position) (int, bool) {
	return slices.BinarySearchFunc(sessions, position, func(s *session, p listing.Position) int { return s.position.Compare(p) })
}

// setIndexed adds a session to an index, or removes it.
func (m *memory) setIndexed(s *session, name indexName, present bool) {
	sessions := m.indexes[name]
	switch i, found := sessions.search(s.position); {
	case present && !found:
		m.indexes[name] = slices.Insert(sessions, i, s)
	case found && !present && len(sessions) == 1 && name.byMeta:
		delete(m.indexes, name)
	case found && !present:
		m.indexes[name] = slices.Delete(sessions, i, i+1)
	}
}

func (m *memory) addToIndexes(s *session) {
	m.setListed(s, true)
	m.updateBusyIndex(s)
}

func (m *memory) removeFromIndexes(s *session) {
	m.setListed(s, false)
	m.setIndexed(s, s.ageIndex(true), false)
}

// setListed is setIndexed for the indexes that do not depend on a session's status.
func (m *memory) setListed(s *session, present bool) {
	m.setIndexed(s, s.ageIndex(false), present)
	for name := range s.head.Meta {
		m.setIndexed(s, s.metaIndex(name), present)
	}
}

func (m *memory) updateBusyIndex(s *session) {
	m.setIndexed(s, s.ageIndex(true), s.running() || !s.head.WakeAt.IsZero())
}

// indexFor names the index that a query reads.
func indexFor(query Query) indexName {
	busy := query.Unfinished || query.Phase == Active || query.Phase == Waiting
	if name, ok := listing.IndexedMeta(query.Meta, busy); ok {
		return indexName{agent: query.Agent, archived: query.Archived, byMeta: true, name: name, value: query.Meta[name]}
	}
	return indexName{agent: query.Agent, archived: query.Archived, busy: busy}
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

	m.mu.RLock()
	defer m.mu.RUnlock()
	sessions := m.indexes[indexFor(query)]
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
