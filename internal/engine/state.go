package engine

import (
	"context"
	"time"

	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/internal/record/fold"
	"github.com/heddle/heddle/journal"
)

// State is a session's fold, with what the engine's parts keep between two calls
// of [Engine.Work]. All of it can be rebuilt. One goroutine has it at a time.
type State struct {
	Fold *fold.Session
	// CreatedAt and Parent are those of the session's head.
	CreatedAt time.Time
	Parent    journal.ID

	view       view
	checkpoint checkpointPace
	prefix     prefix
	replies    replyCache
	resources  resourceCache
}

// Load returns the committed state of the session with the given head. It
// brings cached up to date if it can, and otherwise reads the journal.
func Load(ctx context.Context, store journal.Store, head journal.Head, cached *State) (_ *State, err error) {
	s := cached
	var from int64
	if s == nil || !s.isPrefixOf(ctx, store, head) {
		s = &State{CreatedAt: head.CreatedAt, Parent: head.Parent}
		s.Fold, from, err = fold.Load(ctx, store, head.ID)
	} else if from = s.Fold.Seq; from < head.Seq {
		err = s.Fold.CatchUp(ctx, store, head.ID)
	}
	if err != nil {
		return nil, err
	}
	s.checkpoint.unsaved += int(s.Fold.Seq-from) * eventOverhead
	return s, nil
}

// isPrefixOf reports whether the stored journal starts with the events that s has
// folded. The session may have been deleted since, and created or imported again.
func (s *State) isPrefixOf(ctx context.Context, store journal.Store, head journal.Head) bool {
	if !s.CreatedAt.Equal(head.CreatedAt) {
		return false
	}
	if s.Fold.Seq == head.Seq {
		return s.Fold.Updated.Equal(head.UpdatedAt)
	}
	last, err := event.At(ctx, store, head.ID, s.Fold.Seq)
	return err == nil && s.Fold.Updated.Equal(last.At)
}
