package live

import (
	"cmp"
	"context"

	"github.com/heddle/heddle/internal/descriptors"
	"github.com/heddle/heddle/internal/engine"
	"github.com/heddle/heddle/journal"
)

const (
	// reservedDescriptors are left to the store, the listeners and their clients.
	reservedDescriptors = 64
	// descriptorsPerSession covers a connection to the model and a tool's pipes.
	descriptorsPerSession = 4
)

// slots limits how many sessions this process works on at once. The rest wait in order.
type slots chan struct{}

// newSlots lowers the limit, or sets one if it is zero, so that the work fits the descriptors.
func newSlots(limit int) slots {
	fit := max(1, (descriptors.Limit()-reservedDescriptors)/descriptorsPerSession)
	return make(slots, min(cmp.Or(limit, fit), fit))
}

// acquire waits for a slot. A child session needs none when all are taken, since
// its parent holds one and may be waiting for it.
func (s slots) acquire(ctx context.Context, e *engine.Engine, id string) (release func(), err error) {
	release = func() { <-s }
	select {
	case s <- struct{}{}:
		return release, nil
	default:
	}
	if head, err := e.Store.Head(ctx, e.ID(id)); err == nil && head.Parent != (journal.ID{}) {
		return func() {}, nil
	}
	select {
	case s <- struct{}{}:
		return release, nil
	case <-e.Lifetime.Closing():
		return nil, e.ErrClosed
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}
