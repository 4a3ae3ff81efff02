package transfer

import (
	"context"

	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/internal/record/fold"
	"github.com/heddle/heddle/internal/storage/shortcut"
	"github.com/heddle/heddle/journal"
)

// heldBytes is how much of a draft is kept in memory. A larger one moves to a temporary file.
const heldBytes = 32 << 20

// Draft is the journal of a session that is not stored yet. It is checked as it
// grows, and stored in one transaction, so a slow or broken source holds up no
// other writer and leaves nothing behind. The zero value is empty. Close it after use.
type Draft struct {
	// Screen, if it is set, returns what is to be stored for each event.
	Screen func(event.Event) (event.Event, error)

	folded fold.Session
	// The records are in held until their size passes heldBytes, and then in spool.
	held  []journal.Record
	size  int
	spool *spool
}

// Add appends an event. One that does not continue the journal gives an [InvalidError].
func (d *Draft) Add(e *event.Event) error {
	if d.Screen != nil {
		screened, err := d.Screen(*e)
		if err != nil {
			return err
		}
		e = &screened
	}
	record, err := e.Encode()
	if err == nil {
		err = d.folded.Apply(e)
	}
	if err != nil {
		return InvalidError{err}
	}
	d.held = append(d.held, record)
	if d.size += len(record.Data); d.size <= heldBytes {
		return nil
	}
	if d.spool == nil {
		if d.spool, err = newSpool(); err != nil {
			return err
		}
	}
	records := d.held
	d.held = nil
	return d.spool.add(records)
}

// Meta returns the session's meta.
func (d *Draft) Meta() map[string]string { return d.folded.Created.Meta }

// Create stores the session, if its journal is sound. It takes the head's meta and status from the events.
func (d *Draft) Create(ctx context.Context, store journal.Store, head journal.Head) error {
	if err := d.folded.Check(); err != nil {
		return InvalidError{err}
	}
	head.Meta, head.Status = d.folded.Created.Meta, d.folded.Status()
	if head.CreatedAt.IsZero() {
		head.CreatedAt = event.Now()
	}
	if d.spool == nil {
		return store.Create(ctx, head, d.held)
	}
	if creator, ok := shortcut.Of[journal.PagedCreator](store); ok {
		return creator.CreatePaged(ctx, head, d.spool.pages)
	}
	var records []journal.Record
	for page, err := range d.spool.pages {
		if err != nil {
			return err
		}
		records = append(records, page...)
	}
	return store.Create(ctx, head, records)
}

// Close removes the temporary file, if there is one.
func (d *Draft) Close() {
	if d.spool != nil {
		d.spool.close()
	}
}
