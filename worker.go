package heddle

import (
	"context"
	"errors"
	"slices"

	"github.com/heddle/heddle/internal/event"
	"github.com/heddle/heddle/journal"
)

const (
	// eventOverhead is what folding an event costs, in bytes of snapshot that take as long to read.
	eventOverhead = 256
	// minUnsaved is the least backlog for which a snapshot is worth writing.
	minUnsaved = 256 << 10
	// usualCommit is how many events a step with one call commits at once, at most.
	usualCommit = 3
)

// worker is a session's one writer, for as long as it holds the lease. It folds
// each event as it adds it, and stores what it has added when it commits.
type worker struct {
	*Session
	*loaded
	resident *resident
	lease    journal.Writer

	// staged holds the records of the events in added, until they are committed.
	staged   []journal.Record
	added    []*event.Event
	consumed []int64
	// failed is the first error in storing. After it the fold is ahead of the
	// journal, so nothing more is committed and the fold is thrown away.
	failed error

	inbox inbox
	// seen is the number of the last entry that inbox takes account of.
	seen int64
	// mail is nudged when the inbox has grown.
	mail chan struct{}

	// stop cancels the current run, and view is its current step's.
	stop context.CancelCauseFunc
	view view
	// settled is the event with which the run ended or began to wait.
	settled *event.Event
}

// add appends an event of the current run.
func (w *worker) add(e event.Event) {
	if w.staged == nil {
		w.staged, w.added = make([]journal.Record, 0, usualCommit), make([]*event.Event, 0, usualCommit)
	}
	if record, ok := w.stamp(&e); ok {
		w.staged, w.added, w.failed = append(w.staged, record), append(w.added, &e), w.fold.Apply(&e)
	}
}

func (w *worker) stamp(e *event.Event) (record journal.Record, ok bool) {
	if w.failed != nil {
		return record, false
	}
	e.Seq, e.At = w.fold.Seq+1, now()
	if w.fold.Run != nil {
		e.Run = w.fold.Run.ID
	}
	record, w.failed = e.Encode()
	w.unsaved += len(record.Data) + eventOverhead
	return record, w.failed == nil
}

// take removes the matching entries from the inbox, for good at the next commit.
func (w *worker) take(match func(event.Entry) bool) (taken []event.Entry) {
	w.inbox = slices.DeleteFunc(w.inbox, func(e event.Entry) bool {
		if !match(e) {
			return false
		}
		taken, w.consumed = append(taken, e), append(w.consumed, e.N)
		return true
	})
	return taken
}

// refresh reads the inbox, and cancels the run if that holds its stop.
func (w *worker) refresh(ctx context.Context) (journal.Head, error) {
	head, entries, err := w.agent.store.Inbox(context.WithoutCancel(ctx), w.id)
	if err != nil {
		w.failed = err
		return head, err
	}
	w.seen, w.inbox = head.Inbox, slices.DeleteFunc(event.DecodeInbox(entries), func(e event.Entry) bool {
		return slices.Contains(w.consumed, e.N)
	})
	w.heedStop()
	return head, nil
}

// commit stores what was added and taken, if anything.
func (w *worker) commit(ctx context.Context) error {
	if w.failed != nil || len(w.staged) == 0 && len(w.consumed) == 0 {
		return w.failed
	}
	return w.append(ctx, journal.Commit{Records: w.staged, Status: w.fold.Status()}, w.added)
}

// endStep commits a step, and leaves the inbox as it is at that moment. Usually
// the commit itself shows that nothing has come, which saves a read.
func (w *worker) endStep(ctx context.Context) error {
	if err := w.settle(ctx, nil); !errors.Is(err, journal.ErrUnread) {
		return err
	}
	return w.commit(ctx)
}

// settle commits with the event that ends or parks the run, if any. Should the
// inbox have grown, it stores nothing, reads the inbox and returns [journal.ErrUnread].
func (w *worker) settle(ctx context.Context, last *event.Event) error {
	commit := journal.Commit{Records: w.staged, Status: w.fold.Status(), Settle: true, Seen: w.seen}
	events := w.added
	if last != nil {
		if record, ok := w.stamp(last); ok {
			events = append(slices.Clip(events), last)
			commit.Records, commit.Status = append(slices.Clip(w.staged), record), w.fold.StatusAfter(last)
		}
	}
	if w.failed != nil {
		return w.failed
	}
	err := w.append(ctx, commit, events)
	if errors.Is(err, journal.ErrUnread) {
		if _, err := w.refresh(ctx); err != nil {
			return err
		}
	}
	if err == nil && last != nil {
		w.settled, w.failed = last, w.fold.Apply(last)
		return w.failed
	}
	return err
}

// snapshotDue spaces snapshots by their size, so that they cost a fixed share of what
// is appended. They are rarer within a run, since sessions are mostly reopened between runs.
func (w *worker) snapshotDue(phase journal.Phase) bool {
	spacing := w.saved / 2
	if phase == journal.Active {
		spacing = 3 * w.saved
	}
	return w.unsaved > max(minUnsaved, spacing) && (w.fold.Run == nil || w.fold.Run.Batch == nil)
}

// append never gives up halfway for ctx, so that the outcome is always known.
func (w *worker) append(ctx context.Context, commit journal.Commit, events []*event.Event) error {
	commit.Consume = w.consumed
	if w.snapshotDue(commit.Status.Phase) {
		if commit.Snapshot, w.failed = w.fold.Snapshot(); w.failed != nil {
			return w.failed
		}
	}
	w.resident.setAppending(true)
	defer w.resident.setAppending(false)
	if err := w.lease.Append(context.WithoutCancel(ctx), commit); err != nil {
		if !errors.Is(err, journal.ErrUnread) {
			w.failed = err
		}
		return err
	}
	if commit.Snapshot != nil {
		w.unsaved, w.saved = 0, len(commit.Snapshot)
	}
	w.staged, w.added, w.consumed = nil, nil, nil
	w.resident.committed(commit.Status, events)
	return nil
}
