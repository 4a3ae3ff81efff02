package journal

import (
	"context"
	"slices"
)

// Eraser is a [Store] that can erase a session which will never come to rest, such
// as one that is damaged or that no process works on.
type Eraser interface {
	// Family returns what [Eraser.Erase] would remove: the session and its descendants, in any order.
	Family(ctx context.Context, id ID) ([]Member, error)
	// Erase is [Store.Delete], whatever the sessions are doing and with their inboxes.
	// It may leave copies of their text for Scrub.
	Erase(ctx context.Context, id ID) error
	// Scrub removes the copies that remain of any session or item that has been deleted.
	Scrub(ctx context.Context) error
}

// Member is a session with the items that it owns.
type Member struct {
	Head
	// Items are in any order, and their Value and Version may be left out.
	Items []Item
}

func (m *memory) Family(ctx context.Context, id ID) (members []Member, err error) {
	err = m.view(ctx, id, func(root *session) {
		for _, s := range m.family(root) {
			member := Member{Head: s.head}
			for item := range s.items {
				member.Items = append(member.Items, *item)
			}
			members = append(members, member)
		}
	})
	return members, err
}

func (m *memory) Erase(ctx context.Context, id ID) error {
	return m.deleteFamily(ctx, id, func([]*session) error { return nil })
}

func (*memory) Scrub(ctx context.Context) error { return ctx.Err() }

func (m *memory) Delete(ctx context.Context, id ID, archivedOnly bool) error {
	return m.deleteFamily(ctx, id, func(family []*session) error {
		if archivedOnly && !family[0].head.Archived {
			return ErrNotFound
		}
		if slices.ContainsFunc(family, (*session).running) {
			return ErrRunning
		}
		return nil
	})
}

// deleteFamily erases a session and its descendants, unless check refuses them.
func (m *memory) deleteFamily(ctx context.Context, id ID, check func(family []*session) error) error {
	var family []*session
	err := m.with(ctx, &m.mu, id, func(root *session) error {
		family = m.family(root)
		if err := check(family); err != nil {
			return err
		}
		for _, s := range family {
			m.erase(s)
		}
		return nil
	})
	if err != nil {
		return err
	}
	for _, s := range family {
		m.watchers.Notify(s.head.ID, Notice{Deleted: true})
	}
	return nil
}
