package scheduler

import "github.com/heddle/heddle/journal"

// Kind is what a [Scheduler] holds.
type Kind struct {
	space string
	// forgets deletes a job once it has finished.
	forgets bool
	// dueLimit, if set, is the most jobs that one look of a queue finds.
	dueLimit int
	// failed and retried are what the log says of a firing.
	failed, retried string
}

// The kinds. Each has a space of its own in the store.
var (
	Jobs    = Kind{space: "schedule", failed: "scheduled job failed", retried: "firing will be tried again"}
	Notices = Kind{space: "notices", forgets: true, dueLimit: 1000, failed: "notice was given up", retried: "notice will be tried again"}
)

// Holds reports whether an item is a job of this kind.
func (k Kind) Holds(item journal.Item) bool { return item.Space == k.space }
