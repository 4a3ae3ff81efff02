package erasure

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/internal/storage/listing"
	"github.com/heddle/heddle/journal"
)

// Expired returns the sessions, archived or not as asked, in whose families nothing
// has happened since a time, and nothing is going to: no run, call, job or notice is due.
func (a Agent) Expired(ctx context.Context, archived bool, since time.Time) (ids []journal.ID, err error) {
	for head, err := range a.Heads(ctx, journal.Query{Archived: archived, Phase: journal.Idle, UpdatedBefore: since}) {
		expired := false
		if err == nil && !inUse(journal.Member{Head: head}, since) {
			expired, err = a.IsExpired(ctx, head.ID, since)
		}
		if err != nil {
			return nil, err
		}
		if expired {
			ids = append(ids, head.ID)
		}
	}
	return ids, nil
}

// IsExpired reports whether [Agent.Expired] would return a session now.
func (a Agent) IsExpired(ctx context.Context, id journal.ID, since time.Time) (bool, error) {
	family, err := eraserOf(a).Family(ctx, id)
	if errors.Is(err, journal.ErrNotFound) {
		return false, nil
	}
	return err == nil && !slices.ContainsFunc(family, func(m journal.Member) bool { return inUse(m, since) }), err
}

func inUse(m journal.Member, since time.Time) bool {
	return m.Phase != journal.Idle || m.Background > 0 || event.CheckFormat(m.Format) != nil ||
		!listing.UpdatedBetween(m.CreatedAt, m.UpdatedAt, time.Time{}, since) ||
		!m.Archived && slices.ContainsFunc(m.Items, func(item journal.Item) bool { return !item.Due.IsZero() })
}
