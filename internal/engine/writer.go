package engine

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/heddle/heddle/internal/backoff"
	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/internal/record/fold"
	"github.com/heddle/heddle/internal/text/clip"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/tool"
)

// writer appends to a session's journal. It folds each event as it is added, and
// stores what was added, with the inbox entries that were taken, in one commit.
type writer struct {
	lease      journal.Writer
	fold       *fold.Session
	inbox      *mailbox
	publisher  Publisher
	outbox     Outbox
	checkpoint *checkpointPace
	closing    <-chan struct{}
	// indexes reports whether a commit can have items.
	indexes bool
	// first is the name that events give the first agent.
	first string

	// events and their records are folded, and not yet committed.
	events  []*event.Event
	records []journal.Record
	// offers are what the next commit changes in the index of external calls, by key. Once it has, offered fires.
	offers  map[string]journal.Item
	offered *beacon
	// hasEffects is set from the start of a call until its batch is committed.
	hasEffects bool
	// err is the first failure of the store. After it the fold is ahead of the
	// journal, so nothing more is committed and the fold is thrown away.
	err error
}

// add folds an event of the current run, and holds it for the next commit.
func (w *writer) add(e event.Event) {
	if record, ok := w.encode(&e); ok {
		w.events, w.records, w.err = append(w.events, &e), append(w.records, record), w.fold.Apply(&e)
	}
}

// addFor is add for an event of a call, which may be in the background.
func (w *writer) addFor(call *fold.Call, e event.Event) {
	e.Background, e.Agent = call.Handle(), cmp.Or(call.Specialist, w.first)
	w.add(e)
}

// addText adds a message in the user's role that the user did not write.
func (w *writer) addText(origin event.Origin, text string) {
	w.add(event.Event{Input: &event.Input{Message: w.fold.Messages, Origin: origin, Parts: []model.Part{model.TextPart(clip.Clean(text))}}})
}

// discard records that an inbox entry was not used.
func (w *writer) discard(entry event.Entry, reason string) {
	w.add(event.Event{Discarded: &event.Discarded{Key: entry.Key, Reason: clip.Clean(reason)}})
}

// encode numbers and dates the next event, and returns its record.
func (w *writer) encode(e *event.Event) (record journal.Record, ok bool) {
	if w.err != nil {
		return record, false
	}
	e.Seq, e.At = w.fold.Seq+1, event.Now()
	if w.fold.Run != nil && e.Background == "" && e.Renamed == nil {
		if e.Run = w.fold.Run.ID; e.Input == nil && e.HandedOff == nil {
			e.Agent = cmp.Or(w.fold.Specialist, w.first)
		}
	}
	e.Omitted = w.fold.Omissions(e)
	record, err := e.Encode()
	if err != nil {
		w.err = event.Damaged(e.Seq, err)
	}
	w.checkpoint.unsaved += len(record.Data) + eventOverhead
	return record, w.err == nil
}

// readInbox refreshes the mailbox. Like a failure of add, a failure here is
// also returned by every later commit.
func (w *writer) readInbox(ctx context.Context) error {
	if w.err == nil {
		w.err = w.patiently(ctx, func() error {
			_, err := w.inbox.refresh(ctx)
			return err
		})
	}
	return w.err
}

// readNewInput is readInbox, if the store has reported new input.
func (w *writer) readNewInput(ctx context.Context) {
	if w.inbox.stale.Load() {
		_ = w.readInbox(ctx) // the next commit reports a failure
	}
}

// isCommitted reports whether the fold is that of the stored journal.
func (w *writer) isCommitted() bool { return w.err == nil && len(w.events) == 0 }

// commit stores what was added and taken, if anything.
func (w *writer) commit(ctx context.Context) error {
	if w.err != nil || len(w.events) == 0 && len(w.inbox.taken) == 0 {
		return w.err
	}
	return w.append(ctx, journal.Commit{Records: w.records, Status: w.fold.Status()}, w.events)
}

// commitAndRead commits, and leaves the mailbox up to date. Usually the commit
// itself shows that no input has come, which saves reading the inbox.
func (w *writer) commitAndRead(ctx context.Context) error {
	if err := w.commitUnlessUnread(ctx, nil); !errors.Is(err, journal.ErrUnread) {
		return err
	}
	return w.commit(ctx)
}

// commitUnlessUnread commits with last, the event that ends or parks the run, if
// there is one. If the inbox has grown, it stores nothing, refreshes the mailbox
// and returns [journal.ErrUnread]. So no input is left behind a run that has gone.
func (w *writer) commitUnlessUnread(ctx context.Context, last *event.Event) error {
	commit := journal.Commit{Records: w.records, Status: w.fold.Status(), Settle: true, Seen: w.inbox.seen.Load()}
	events := w.events
	if last != nil {
		if record, ok := w.encode(last); ok {
			events = append(slices.Clip(events), last)
			commit.Records, commit.Status = append(slices.Clip(w.records), record), w.fold.StatusAfter(last)
		}
	}
	if w.err != nil {
		return w.err
	}
	switch err := w.append(ctx, commit, events); {
	case errors.Is(err, journal.ErrUnread):
		return cmp.Or(w.readInbox(ctx), err)
	case err == nil && last != nil:
		w.err = w.fold.Apply(last)
	}
	return w.err
}

// append ignores the cancellation of ctx, so that its outcome is always known.
func (w *writer) append(ctx context.Context, commit journal.Commit, events []*event.Event) error {
	notices := w.notices(events)
	commit.Consume, commit.Items = w.inbox.taken, slices.AppendSeq(slices.Clip(notices), maps.Values(w.offers))
	if w.indexes {
		var milestone []journal.Item
		if milestone, w.err = w.fold.Milestone(w.inbox.id, events); w.err != nil {
			return w.err
		}
		commit.Items = append(commit.Items, milestone...)
	}
	goesOn := commit.Status.Phase == journal.Active || commit.Status.Phase == journal.Idle && len(w.inbox.backlog) > 0
	if w.checkpoint.isDue(goesOn) && (w.fold.Run == nil || w.fold.Run.Batch == nil) {
		if commit.Snapshot, w.err = w.fold.Checkpoint(); w.err != nil {
			return w.err
		}
	}
	err := w.patiently(ctx, func() error {
		return w.publisher.Commit(events, func() error { return w.lease.Append(context.WithoutCancel(ctx), commit) })
	})
	if err != nil {
		if !errors.Is(err, journal.ErrUnread) {
			w.err = err
		}
		return err
	}
	w.outbox.Announce(ctx, notices)
	if commit.Snapshot != nil {
		*w.checkpoint = checkpointPace{size: len(commit.Snapshot)}
	}
	if len(w.offers) > 0 {
		w.offered.fire()
	}
	w.events, w.records, w.offers, w.inbox.taken = nil, nil, nil, nil
	w.hasEffects = w.hasEffects && (w.fold.Run != nil && w.fold.Run.Batch != nil || len(w.fold.Background) > 0)
	return nil
}

// patiently repeats a call that the store has failed, for up to storePatience. The next
// commit may hold a reply that was paid for, or the only record of an effect. If a failed
// append took effect after all, the next is fenced, and the journal is read again.
func (w *writer) patiently(ctx context.Context, call func() error) error {
	var since time.Time
	closing := w.closing
	if w.hasEffects { // a drain waits for their results, as it does for the calls
		closing = nil
	}
	for {
		err := call()
		if !errors.Is(StoreError(err), ErrStore) && !errors.Is(err, context.DeadlineExceeded) {
			if !since.IsZero() {
				w.publisher.StoreFailed(nil)
			}
			return err
		}
		if since = cmp.Or(since, time.Now()); time.Since(since) >= storePatience || ctx.Err() != nil && !tool.EndsRun(context.Cause(ctx)) {
			return err
		}
		w.publisher.StoreFailed(err)
		select {
		case <-time.After(min(backoff.After(since, 100*time.Millisecond), 2*time.Second)):
		case <-closing:
			return err
		}
	}
}

const (
	// storePatience is how long a writer keeps its lease, and its results, while the store fails.
	storePatience = 30 * time.Second
	// eventOverhead is what folding an event costs, in bytes of checkpoint that take as long to read.
	eventOverhead = 256
	// minUnsaved is the least backlog for which a checkpoint is worth writing.
	minUnsaved = 256 << 10
)

// checkpointPace spaces the checkpoints of the fold by their size, so that they
// cost a fixed share of what is appended.
type checkpointPace struct {
	// size is that of the last checkpoint, and unsaved about that of the events after it.
	size, unsaved int
}

// isDue asks for fewer checkpoints while work goes on, since sessions are mostly reopened after a rest.
func (p *checkpointPace) isDue(goesOn bool) bool {
	spacing := p.size / 2
	if goesOn {
		spacing = 3 * p.size
	}
	return p.unsaved > max(minUnsaved, spacing)
}
