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
	for failing := false; n.open.Err() == nil; {
		err := n.sweep()
		if err == nil {
			err = n.resumeErasures()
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

// resumeErasures goes on with each agent's unfinished erasures, until that has succeeded once.
func (n *Node) resumeErasures() (problems error) {
	for _, m := range n.members {
		if !m.erasuresResumed {
			err := m.agent.ResumeErasures(n.open)
			m.erasuresResumed, problems = err == nil, errors.Join(problems, err)
		}
	}
	return problems
}

// queueUnattended queues the sessions, jobs and notices that need a worker and have none.
func (n *Node) queueUnattended() (err error) {
	for _, m := range n.members {
		ctx, cancel := context.WithTimeout(n.open, queueTimeout)
		err = errors.Join(err, m.removeAbandoned(ctx), m.sweepSessions(ctx), m.sweepSchedule(ctx))
		cancel()
	}
	return err
}

// removeAbandoned clears the hints that a node fetched just before it died or
// froze, since they keep out new ones. Removing a live node's does no harm.
func (m *member) removeAbandoned(ctx context.Context) error {
	_, err := m.node.store.Pool().Exec(ctx, `DELETE FROM river_job WHERE id IN (
		SELECT id FROM river_job
		WHERE state IN ('running', 'retryable', 'completed', 'cancelled', 'discarded') AND queue IN ($1, $2, $3)
			AND coalesce(attempted_at, created_at) < now() - $4::interval
		FOR UPDATE SKIP LOCKED)`, m.runs, m.firings, m.notices, abandonedAfter)
	return err
}

func (m *member) sweepSessions(ctx context.Context) error {
	orphans, err := m.node.store.Orphans(ctx, m.agentID, sweepLimit)
	if err != nil {
		return err
	}
	ids := make([]string, len(orphans))
	for i, orphan := range orphans {
		ids[i] = orphan.Session
	}
	return m.node.requeue(ctx, m.runs, ids)
}

func (m *member) sweepSchedule(ctx context.Context) error {
	ids, err := m.agent.Schedule().Due(ctx)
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
	return errors.Join(m.node.requeue(ctx, m.firings, jobs), m.node.requeue(ctx, m.notices, notices))
}

func (n *Node) requeue(ctx context.Context, queue string, ids []string) error {
	slices.Sort(ids) // two sweeps in different orders would deadlock
	hints := make([]hint, len(ids))
	for i, id := range ids {
		hints[i].ID = id
	}
	return n.enqueue(ctx, queue, time.Time{}, hints...)
}
