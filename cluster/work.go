package cluster

import (
	"context"
	"errors"
	"time"

	"github.com/riverqueue/river"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/journal"
)

// maxRetryDelay is the longest pause between attempts at work that keeps failing.
const maxRetryDelay = 30 * time.Second

// work acts on one hint. It first removes the hint, so that the next can be
// queued, and so that a node that dies in a run leaves nothing in the queue.
func (n *Node) work(ctx context.Context, job *river.Job[hint]) error {
	if !job.Args.At.IsZero() {
		select {
		case <-time.After(min(time.Until(job.Args.At), 2*headStart)):
		case <-n.open.Done():
		}
	}
	if err := n.remove(ctx, job.ID); err != nil {
		return err
	}
	m := n.memberOf(job.Queue)
	do, subject := m.workSession, "session"
	if job.Queue != m.runs {
		do, subject = m.agent.Schedule().Fire, "job"
	}
	id := job.Args.ID
	err := do(ctx, id)
	if err == nil {
		return nil
	}
	if errors.Is(err, heddle.ErrUpgradeRequired) { // the sweep brings it back for as long as it is undone
		n.quietLog.Warn("cluster: work is left to a newer node", subject, id, "error", err)
		return nil
	}
	if errors.Is(err, heddle.ErrClosed) || n.open.Err() != nil {
		n.shut() // if only the agent was closed, the hint would keep coming back here
		err = n.dispatch(ctx, job.Queue, id, job.Args.At)
	} else {
		// Until it is due, this hint also keeps the sweep from adding one.
		delay := min(pollInterval<<min(job.Args.Failures, 10), maxRetryDelay)
		n.log.Warn("cluster: work will be tried again", subject, id, "in", delay, "error", err)
		err = n.enqueue(ctx, job.Queue, time.Now().Add(delay), hint{ID: id, Failures: job.Args.Failures + 1})
	}
	if err != nil {
		n.log.Warn("cluster: work is left to the sweep", subject, id, "error", err)
	}
	return nil
}

// remove uses SQL, since River's JobDelete refuses a running job.
func (n *Node) remove(ctx context.Context, jobID int64) error {
	ctx, cancel := context.WithTimeout(ctx, queueTimeout)
	defer cancel()
	_, err := n.store.Pool().Exec(ctx, `DELETE FROM river_job WHERE id = $1`, jobID)
	return err
}

// workSession returns nil if the session needs nothing more from this hint.
//
// A hint for a session that has a writer is dropped. That loses no input: a
// writer that is a node looks at the inbox again once it has let go, and the
// sweep follows any other.
func (m *member) workSession(ctx context.Context, id string) error {
	session, err := m.agent.Sessions().Get(ctx, id)
	for seen := int64(-1); err == nil; {
		var head journal.Head
		if head, err = m.node.store.Head(ctx, journal.ID{Agent: m.agentID, Session: id}); err != nil || head.Inbox == seen {
			break
		}
		seen, err = head.Inbox, session.Work(ctx)
	}
	if errors.Is(err, journal.ErrLeased) || errors.Is(err, journal.ErrNotFound) || errors.Is(err, journal.ErrArchived) {
		return nil
	}
	return err
}
