package live

import (
	"context"
	"errors"
	"slices"

	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/journal"
)

var errAllStopped = errors.New("every run has a stop")

// StopAll cancels the background calls of a session, which may be another agent's, and stops each unfinished
// run. It begins with the last in the queue, so that none of those starts when the one ahead of it ends.
func (s *Sessions) StopAll(ctx context.Context, id journal.ID) error {
	for sent := false; ; sent = true {
		_, err := s.engine.Inboxes.Submit(ctx, id, "", func(head journal.Head, in event.Inbox) (*event.Entry, error) {
			if !sent && head.Background > 0 && !in.Has(func(e event.Entry) bool { return e.Cancel == event.EveryCall }) {
				return &event.Entry{Format: 2, Cancel: event.EveryCall, At: event.Now(), AppVersion: s.engine.AppVersion}, nil
			}
			run := in.CurrentRun(head)
			for _, entry := range slices.Backward(in) {
				if entry.StartsRun() && entry.Run != run && !in.HasStop(entry.Run) {
					run = entry.Run
					break
				}
			}
			if run == "" {
				return nil, errAllStopped
			}
			return &event.Entry{Run: run, Stop: true, At: event.Now(), AppVersion: s.engine.AppVersion}, nil
		})
		switch {
		case err == nil:
		case !errors.Is(err, errAllStopped) && !errors.Is(err, journal.ErrArchived):
			return err
		case sent && id.Agent == s.engine.AgentID:
			return s.Wake(ctx, id.Session)
		default:
			return nil
		}
	}
}
