package cluster

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/heddle/heddle/internal/outbox"
)

const (
	sweepInterval = time.Second
	// sweepLimit is the most sessions that one sweep queues.
	sweepLimit = 1000
	// abandonedAfter is how long a fetched hint may stay, which its worker removes at once.
	abandonedAfter = 3 * time.Second
)

// sweepUntilShut runs on every node. The queue drops what two of them both find.
func (n *Node) sweepUntilShut() {
	for failing, resumed := false, false; n.open.Err() == nil; {
		err := n.sweep()
		if err == nil && !resumed {
			err = n.agent.ResumeErasures(n.open)
			resumed = err == nil
		}
		if err != nil && !failing && n.open.Err() == nil {
			n.log.Warn("cluster: cannot look for unattended work", "error", err)
		}
		failing = err != nil
		select {
		case <-time.After(sweepInterval):
		case <-n.open.Done():
		}
	}
}

// queueUnattended queues the sessions, jobs and notices that need a worker and have none.
func (n *Node) queueUnattended() error {
	ctx, cancel := context.WithTimeout(n.open, queueTimeout)
	defer cancel()
	return errors.Join(n.removeAbandoned(ctx), n.sweepSessions(ctx), n.sweepSchedule(ctx))
}

// removeAbandoned clears the hints that a node fetched just before it died or
// froze, since they keep out new ones. Removing a live node's does no harm.
func (n *Node) removeAbandoned(ctx context.Context) error {
	_, err := n.store.Pool().Exec(ctx, `DELETE FROM river_job WHERE id IN (
		SELECT id FROM river_job
		WHERE state IN ('running', 'retryable', 'completed', 'cancelled', 'discarded') AND queue IN ($1, $2, $3)
			AND coalesce(attempted_at, created_at) < now() - $4::interval
		FOR UPDATE SKIP LOCKED)`, n.runs, n.firings, n.notices, abandonedAfter)
	return err
}

func (n *Node) sweepSessions(ctx context.Context) error {
	orphans, err := n.store.Orphans(ctx, n.agentID, sweepLimit)
	if err != nil {
		return err
	}
	ids := make([]string, len(orphans))
	for i, orphan := range orphans {
		ids[i] = orphan.Session
	}
	return n.requeue(ctx, n.runs, ids)
}

func (n *Node) sweepSchedule(ctx context.Context) error {
	ids, err := n.agent.Schedule().Due(ctx)
	if err != nil {
		return err
	}
	var jobs, notices []string
	for _, id := range ids {
		if outbox.IsNotice(id) {
			notices = append(notices, id)
		} else {
			jobs = append(jobs, id)
		}
	}
	return errors.Join(n.requeue(ctx, n.firings, jobs), n.requeue(ctx, n.notices, notices))
}

func (n *Node) requeue(ctx context.Context, queue string, ids []string) error {
	slices.Sort(ids) // two sweeps in different orders would deadlock
	hints := make([]hint, len(ids))
	for i, id := range ids {
		hints[i].ID = id
	}
	return n.enqueue(ctx, queue, time.Time{}, hints...)
}
