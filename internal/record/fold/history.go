package fold

import (
	"context"
	"encoding/json"
	"iter"
	"maps"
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

// History yields a session's messages, from number from on.
func History(ctx context.Context, store journal.Store, id journal.ID, from int) iter.Seq2[Stored, error] {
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
