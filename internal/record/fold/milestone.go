package fold

import (
	"context"
	"fmt"
	"math"

	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/journal"
)

// A milestone is a checkpoint that is kept, so that an earlier fold costs no more in a long
// session than in a short one. Like any checkpoint it is a cache, which may be missing.
const (
	// MilestoneSpace holds them as items.
	MilestoneSpace = "milestones"
	// milestoneSpacing is the number of summaries between two. After one, a fold is at its smallest.
	milestoneSpacing = 4
)

// milestoneKey sorts a session's milestones with the latest first.
func milestoneKey(session string, seq int64) string {
	return fmt.Sprintf("%s%019d", milestonePrefix(session), math.MaxInt64-seq)
}

func milestonePrefix(session string) string { return fmt.Sprintf("%d %s ", len(session), session) }

// Milestone returns the item to store with the latest events, if one is due.
func (s *Session) Milestone(id journal.ID, latest []*event.Event) ([]journal.Item, error) {
	for _, e := range latest {
		if e.Compacted != nil && s.Summaries%milestoneSpacing == 0 {
			data, err := s.Checkpoint()
			return []journal.Item{{Agent: id.Agent, Space: MilestoneSpace, Key: milestoneKey(id.Session, s.Seq), Owner: id.Session, Value: data}}, err
		}
	}
	return nil, nil
}

// LoadAt folds a stored session up to an event, from the nearest checkpoint before that.
func LoadAt(ctx context.Context, store journal.Store, id journal.ID, seq int64) (*Session, error) {
	latest, err := store.Snapshot(ctx, id)
	if err != nil {
		return nil, err
	}
	session := decodeCheckpoint(latest)
	if session.Seq > seq {
		session = &Session{}
	}
	query := journal.ItemQuery{Agent: id.Agent, Space: MilestoneSpace, Prefix: milestonePrefix(id.Session), After: milestoneKey(id.Session, seq+1), Limit: 1}
	milestones, err := store.Items(ctx, query)
	if err != nil {
		return nil, err
	}
	if len(milestones) > 0 && milestones[0].Key < milestoneKey(id.Session, session.Seq) {
		session = decodeCheckpoint(milestones[0].Value)
	}
	return session, session.advance(ctx, store, id, seq)
}
