package cluster

import (
	"context"
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"

	"github.com/heddle/heddle/internal/outbox"
)

const (
	// pollInterval is how soon a hint is fetched that no notification told of.
	pollInterval = 250 * time.Millisecond
	// headStart is how early a timed hint is fetched. Its worker waits out the rest.
	headStart = 2 * pollInterval
	// horizon is the longest wait for which a session or a notice gets a hint. Most waits are
	// answered long before they expire, and the sweep finds those that are not.
	horizon = time.Minute
	// queueTimeout bounds a call on the queue, whose failure the sweep makes good.
	queueTimeout = 10 * time.Second
)

// A hint is a River job. It says that a session, a scheduled job or a notice, by its
// queue, may need a worker. A queue holds one hint for each ID and At.
type hint struct {
	ID string `json:"id" river:"unique"`
	// At is zero for now.
	At time.Time `json:"at,omitzero" river:"unique"`
	// Failures counts the attempts that have failed in a row.
	Failures int `json:"failures,omitzero"`
}

func (hint) Kind() string { return "heddle" }

// queueName hashes the agent's id, since River allows only short, plain names.
// The 2 is the store's format. A node of format 1 can no longer do the work, and
// on a shared queue it would take the hints and put them off.
func queueName(of, agentID string) string {
	return fmt.Sprintf("heddle-2-%s-%.12x", of, sha256.Sum256([]byte(agentID)))
}

// makeAvailable spares a timed hint River's scheduler, which runs every five
// seconds. It is still not fetched before its time.
func makeAvailable(_ context.Context, params *rivertype.JobInsertParams) error {
	params.State = rivertype.JobStateAvailable
	return nil
}

// DispatchSession implements [heddle.Dispatcher] for the agent of [Options.AgentID].
func (n *Node) DispatchSession(ctx context.Context, sessionID string, at time.Time) error {
	return n.first.DispatchSession(ctx, sessionID, at)
}

// DispatchJob implements [heddle.Dispatcher] for the agent of [Options.AgentID].
func (n *Node) DispatchJob(ctx context.Context, jobID string, at time.Time) error {
	return n.first.DispatchJob(ctx, jobID, at)
}

// DispatchSession implements [heddle.Dispatcher].
func (m *member) DispatchSession(ctx context.Context, sessionID string, at time.Time) error {
	if time.Until(at) > horizon {
		return nil
	}
	return m.node.dispatch(ctx, m.runs, sessionID, at)
}

// DispatchJob implements [heddle.Dispatcher].
func (m *member) DispatchJob(ctx context.Context, jobID string, at time.Time) error {
	if !outbox.IsNotice(jobID) {
		return m.node.dispatch(ctx, m.firings, jobID, at)
	}
	if time.Until(at) > horizon {
		return nil
	}
	return m.node.dispatch(ctx, m.notices, jobID, at)
}

func (n *Node) dispatch(ctx context.Context, queue, id string, at time.Time) error {
	if !at.After(time.Now()) {
		return n.enqueue(ctx, queue, time.Time{}, hint{ID: id})
	}
	return n.enqueue(ctx, queue, at.Add(-headStart), hint{ID: id, At: at.UTC()})
}

// enqueue adds the hints that the queue lacks, to be fetched from the given time on.
func (n *Node) enqueue(ctx context.Context, queue string, from time.Time, hints ...hint) error {
	if len(hints) == 0 {
		return nil
	}
	opts := &river.InsertOpts{Queue: queue, ScheduledAt: from, UniqueOpts: river.UniqueOpts{
		ByArgs: true, ByQueue: true,
		// River allows no fewer states. A worker takes its hint out of them as it starts.
		ByState: []rivertype.JobState{
			rivertype.JobStateAvailable, rivertype.JobStatePending, rivertype.JobStateRunning, rivertype.JobStateScheduled,
		},
	}}
	params := make([]river.InsertManyParams, len(hints))
	for i, h := range hints {
		params[i] = river.InsertManyParams{Args: h, InsertOpts: opts}
	}
	ctx, cancel := context.WithTimeout(ctx, queueTimeout)
	defer cancel()
	if _, err := n.client.InsertMany(ctx, params); err != nil {
		return fmt.Errorf("cluster: add to the queue: %w", err)
	}
	return nil
}
