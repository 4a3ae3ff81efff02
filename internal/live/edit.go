package live

import (
	"context"
	"errors"

	"github.com/heddle/heddle/journal"
)

// AwaitEdit waits until the journal has the rewind or the title in inbox entry number n.
func (s *Sessions) AwaitEdit(ctx context.Context, id string, n int64) error {
	if s.driver.dispatch != nil {
		if err := s.recordEdits(ctx, id); err != nil {
			return err
		}
	}
	return s.watch(ctx, id, topicEvents|topicSettled, func(*hub, topic) error {
		_, inbox, err := s.Inbox(ctx, id)
		if err == nil && !inbox.HasNumber(n) {
			return errDone
		}
		return err
	})
}

// recordEdits spares an edit the queue, since it needs no model, tool or plugin. If the session has a writer, that takes it.
func (s *Sessions) recordEdits(ctx context.Context, id string) error {
	if !s.driver.enter(id) {
		return s.engine.ErrClosed
	}
	defer s.driver.leave(id)
	_, err := s.writeWith(ctx, id, s.engine.RecordEdits)
	if errors.Is(err, journal.ErrLeased) {
		return nil
	}
	// A worker that came meanwhile has left the session to this writer. If the queue is down, its sweeper finds that.
	_ = s.Wake(context.WithoutCancel(ctx), id)
	return err
}
