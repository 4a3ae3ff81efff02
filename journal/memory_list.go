package journal

import (
	"context"
	"fmt"
	"slices"

	"github.com/heddle/heddle/internal/listing"
)

// A shelf is an index for List: sessions from the first created to the last.
type shelf []*session

type shelfName struct {
	agent    string
	archived bool
	// busy marks the shelf that holds only sessions that run or have a WakeAt.
	busy bool
}

func (sh shelf) search(position listing.Position) (int, bool) {
	return slices.BinarySearchFunc(sh, position, func(s *session, p listing.Position) int { return s.position.Compare(p) })
}

// place puts a session on one of its two shelves, or takes it off.
func (m *memory) place(s *session, busy, present bool) {
	name := shelfName{s.head.ID.Agent, s.head.Archived, busy}
	sh := m.shelves[name]
	switch i, found := sh.search(s.position); {
	case present && !found:
		m.shelves[name] = slices.Insert(sh, i, s)
	case found && !present:
		m.shelves[name] = slices.Delete(sh, i, i+1)
	}
}

func (m *memory) shelve(s *session) {
	m.place(s, false, true)
	m.shelveBusy(s)
}

func (m *memory) shelveBusy(s *session) {
	m.place(s, true, s.running() || !s.head.WakeAt.IsZero())
}

func (m *memory) unshelve(s *session) {
	m.place(s, false, false)
	m.place(s, true, false)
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
	sh := m.shelves[shelfName{query.Agent, query.Archived, busy}]
	end, _ := sh.search(below)
	heads = make([]Head, 0, min(query.Limit, end, 500))
	var last listing.Position
	for _, s := range slices.Backward(sh[:end]) {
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
	if query.Unfinished && s.head.Phase != Active && s.head.WakeAt.IsZero() && len(s.inbox) == 0 {
		return false
	}
	for name, want := range query.Meta {
		if got, ok := s.head.Meta[name]; !ok || got != want {
			return false
		}
	}
	return true
}
