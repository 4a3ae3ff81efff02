package fold

import (
	"context"
	"encoding/json"
	"iter"
	"maps"
	"math"
	"slices"

	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/model"
)

// Stored is a message as the journal keeps it, before any trim or summary.
type Stored struct {
	N       int
	Message *model.Message
	// Event is the event that completed the message.
	Event *event.Event
	// Raw holds the native forms of a message's results.
	Raw []json.RawMessage
}

// History yields the messages of a session's current branch, from number from on.
func History(ctx context.Context, store journal.Store, id journal.ID, from int) iter.Seq2[Stored, error] {
	// seekGap is the least number of other branches' messages that is worth a seek.
	const seekGap = 64
	return func(yield func(Stored, error) bool) {
		tree, err := loadTree(ctx, store, id)
		if err != nil {
			yield(Stored{}, err)
			return
		}
		ranges, next := tree.Current().Numbers(), from
		advance := func() (gap int) { // to the next number on the branch, whose last range has no end
			for ranges[0][1] < next {
				ranges = ranges[1:]
			}
			gap = max(ranges[0][0]-next, 0)
			next += gap
			return gap
		}
		advance()
		for seek := true; seek; {
			seek = false
			for stored, err := range everyMessage(ctx, store, id, next, len(tree)) {
				if err == nil && stored.N < next {
					continue
				}
				if !yield(stored, err) || err != nil {
					return
				}
				next = stored.N + 1
				if seek = advance() >= seekGap; seek {
					break
				}
			}
		}
	}
}

// BranchEvents yields, whole, the events of a session's current branch that follow a sequence number.
func BranchEvents(ctx context.Context, store journal.Store, id journal.ID, after int64) iter.Seq2[*event.Event, error] {
	return func(yield func(*event.Event, error) bool) {
		tree, err := loadTree(ctx, store, id)
		if err != nil {
			yield(nil, err)
			return
		}
		for _, stretch := range tree.Current() {
			if stretch.Events[1] <= after {
				continue
			}
			for e, err := range event.ReadWhole(ctx, store, id, max(after, stretch.Events[0]-1)) {
				if err == nil && e.Rewound != nil && e.Rewound.Earlier >= len(tree) || !yield(e, err) || err != nil {
					return
				}
				if e.Seq == stretch.Events[1] {
					break
				}
			}
		}
	}
}

// loadTree returns a session's rewinds. Most have none, which takes no fold to tell.
func loadTree(ctx context.Context, store journal.Store, id journal.ID) (Tree, error) {
	if seq, err := store.Find(ctx, id, event.RewindKey); err != nil || seq == 0 {
		return nil, err
	}
	session, _, err := Load(ctx, store, id)
	if err != nil {
		return nil, err
	}
	return session.Tree, nil
}

// MessageAt returns message n, on whichever branch that is.
func MessageAt(ctx context.Context, store journal.Store, id journal.ID, n int) (Stored, error) {
	for stored, err := range everyMessage(ctx, store, id, n, math.MaxInt) {
		return stored, err
	}
	return Stored{}, journal.ErrNotFound
}

// everyMessage yields the messages of all branches from number from on, and ends at a rewind beyond those that are known.
func everyMessage(ctx context.Context, store journal.Store, id journal.ID, from, knownRewinds int) iter.Seq2[Stored, error] {
	return func(yield func(Stored, error) bool) {
		start, err := store.Find(ctx, id, event.MessageKey(from))
		if err != nil {
			yield(Stored{}, err)
		}
		if err != nil || start == 0 {
			return
		}
		ended := map[int]*event.CallEnded{}
		for e, err := range event.Read(ctx, store, id, start-1) {
			stored := Stored{Event: e}
			switch {
			case err != nil:
				yield(Stored{}, err)
				return
			case e.Rewound != nil && e.Rewound.Earlier >= knownRewinds:
				return
			case e.Background != "", event.IsWorkflow(e.Run):
			case e.Input != nil:
				stored.N, stored.Message = e.Input.Message, &model.Message{Role: model.RoleUser, Parts: e.Input.Parts}
			case e.Reply != nil && len(e.Reply.Parts) > 0:
				stored.N, stored.Message = e.Reply.Message, &model.Message{Role: model.RoleAssistant, Parts: e.Reply.Parts}
			case e.CallEnded != nil:
				ended[e.CallEnded.Call] = e.CallEnded
			case e.Merged != nil:
				stored.N, stored.Message = e.Merged.Message, &model.Message{Role: model.RoleTool}
				for _, index := range slices.Sorted(maps.Keys(ended)) {
					stored.Message.Parts = append(stored.Message.Parts, model.Part{Kind: model.KindResult, Result: &ended[index].Result})
					stored.Raw = append(stored.Raw, ended[index].Raw)
				}
				clear(ended)
			}
			if stored.Message != nil && stored.N >= from && !yield(stored, nil) {
				return
			}
		}
	}
}
