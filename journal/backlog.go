package journal

import "context"

// Backlog is the unfinished work of an agent's sessions.
type Backlog struct {
	// Working counts the runs that are [Active] and have no WakeAt.
	Working int
	// Parked counts the runs that are [Active] and have a WakeAt, at which they are tried again.
	Parked int
	// Waiting counts the runs that wait for an answer.
	Waiting int
	// Queued counts the inbox entries that no run has taken yet, which are mostly prompts.
	Queued int
}

// BacklogCounter is a [Store] that counts unfinished work without listing it.
type BacklogCounter interface {
	// CountBacklog counts over an agent's sessions that are not archived.
	CountBacklog(ctx context.Context, agent string) (Backlog, error)
}
