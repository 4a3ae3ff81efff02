package event

import (
	"cmp"
	"slices"
	"time"

	"github.com/heddle/heddle/journal"
)

// Inbox is a session's unconsumed input, oldest first.
type Inbox []Entry

// DecodeInbox decodes what a store has returned. With [ErrNewer] it still returns the entries that it understands.
func DecodeInbox(head journal.Head, stored []journal.Entry) (Inbox, error) {
	inbox, newer := make(Inbox, 0, len(stored)), CheckFormat(head.Format)
	for _, raw := range stored {
		if entry, err := DecodeEntry(raw); err != nil {
			newer = err
		} else {
			inbox = append(inbox, entry)
		}
	}
	return inbox, newer
}

// Has reports whether an entry matches.
func (in Inbox) Has(match func(Entry) bool) bool { return in.index(match) >= 0 }

// HasNumber reports whether entry number n is there.
func (in Inbox) HasNumber(n int64) bool {
	_, found := slices.BinarySearchFunc(in, n, func(e Entry, n int64) int { return cmp.Compare(e.N, n) })
	return found
}

// Without returns the entries that do not match, and those that do. It leaves in
// as it is, and copies nothing if only the oldest entries match.
func (in Inbox) Without(match func(Entry) bool) (rest, removed Inbox) {
	for len(in) > 0 && match(in[0]) {
		removed, in = append(removed, in[0]), in[1:]
	}
	if !in.Has(match) {
		return in, removed
	}
	for _, entry := range in {
		if match(entry) {
			removed = append(removed, entry)
		} else {
			rest = append(rest, entry)
		}
	}
	return rest, removed
}

// CutBacklog cuts off the prompts of other runs with which the inbox ends.
func (in Inbox) CutBacklog(run string) (front, backlog Inbox) {
	n := len(in)
	for n > 0 && in[n-1].Prompt != nil && in[n-1].Run != run && !in[n-1].RejectsWaits() {
		n--
	}
	return in[:n], in[n:]
}

// Prompts counts the prompts.
func (in Inbox) Prompts() (n int) {
	for i := range in {
		if in[i].Prompt != nil {
			n++
		}
	}
	return n
}

// FirstPrompt returns a run's oldest prompt, or the zero entry.
func (in Inbox) FirstPrompt(run string) Entry {
	return in.first(func(e Entry) bool { return e.IsPrompt() && e.Run == run })
}

// OpeningPrompt returns the prompt that will start a run which has never started, or the zero entry.
func (in Inbox) OpeningPrompt(head journal.Head, run string) Entry {
	if head.Run == run { // only the latest run can be retried
		return Entry{}
	}
	return in.FirstPrompt(run)
}

// HasPrompt reports whether there is a prompt for the run.
func (in Inbox) HasPrompt(run string) bool { return in.FirstPrompt(run).IsPrompt() }

// HasStop reports whether there is a stop for the run.
func (in Inbox) HasStop(run string) bool {
	return in.Has(func(e Entry) bool { return e.Stop && e.Run == run })
}

// HasRetry reports whether there is a request to retry the run.
func (in Inbox) HasRetry(run string) bool {
	return in.Has(func(e Entry) bool { return e.Retry && e.Run == run })
}

// IsQueued reports whether there is a prompt or a retry for the run.
func (in Inbox) IsQueued(run string) bool {
	return in.Has(func(e Entry) bool { return e.StartsRun() && e.Run == run })
}

// Next returns the entry that starts the next run, or the zero entry.
func (in Inbox) Next() Entry { return in.first(Entry.StartsRun) }

// NextRun returns the id of the next run, or "".
func (in Inbox) NextRun() string { return in.Next().Run }

// CurrentRun returns the run in progress or next to start, passing over those
// that are being stopped, or "" if there is none.
func (in Inbox) CurrentRun(head journal.Head) string {
	if head.Phase != journal.Idle && !in.HasStop(head.Run) {
		return head.Run
	}
	return in.first(func(e Entry) bool { return e.StartsRun() && !in.HasStop(e.Run) }).Run
}

// IsUnfinished reports whether a run is in progress or queued.
func (in Inbox) IsUnfinished(head journal.Head, run string) bool {
	return head.Run == run && head.Phase != journal.Idle || in.IsQueued(run)
}

// RunToJoin is [Inbox.CurrentRun] for a prompt, which joins no workflow.
func (in Inbox) RunToJoin(head journal.Head) string {
	if run := in.CurrentRun(head); !IsWorkflow(run) {
		return run
	}
	return in.first(func(e Entry) bool { return e.StartsRun() && !IsWorkflow(e.Run) && !in.HasStop(e.Run) }).Run
}

// EndsWait reports whether a waiting run is about to go on. A signal counts until a writer has looked at it.
func (in Inbox) EndsWait(status journal.Status) bool {
	return IsDue(status.WakeAt) || in.Has(func(e Entry) bool {
		return (e.Stop || e.Answer != nil) && e.Run == status.Run || e.Signal != nil || e.RejectsWaits()
	})
}

// IsDue reports whether a time has come. The zero time never does.
func IsDue(at time.Time) bool { return !at.IsZero() && !at.After(time.Now()) }

// KeepsWaiting reports whether a run waits, and is not about to go on.
func (in Inbox) KeepsWaiting(status journal.Status) bool {
	return status.Phase == journal.Waiting && !in.EndsWait(status)
}

// NeedsWriter reports whether a writer would have anything to do.
func (in Inbox) NeedsWriter(status journal.Status) bool {
	return in.NeedsLoop(status) || IsDue(status.BackgroundAt) || in.Has(Entry.IsAside)
}

// NeedsLoop is [Inbox.NeedsWriter] for the runs alone.
func (in Inbox) NeedsLoop(status journal.Status) bool {
	if status.Phase == journal.Waiting {
		return in.EndsWait(status) || in.Has(func(e Entry) bool { return !e.IsPassive(status.Run) })
	}
	if status.WakeAt.After(time.Now()) { // the run is parked, and other input waits for it
		return in.HasStop(status.Run) || in.HasRetry(status.Run)
	}
	return status.Phase == journal.Active || len(in) > 0
}

func (in Inbox) first(match func(Entry) bool) Entry {
	if i := in.index(match); i >= 0 {
		return in[i]
	}
	return Entry{}
}

// index is slices.IndexFunc in a form that the compiler inlines with match, so that no entry is copied.
func (in Inbox) index(match func(Entry) bool) int {
	for i := range in {
		if match(in[i]) {
			return i
		}
	}
	return -1
}
