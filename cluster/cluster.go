// Package cluster spreads an agent's runs and scheduled jobs over any number of
// processes that share a PostgreSQL store.
//
// Each process makes a [Node], gives it to its agent as the dispatcher, and
// starts it. Any node then takes input for any session, and one with a free
// worker does the run. The queue is River's. It holds only hints that there is
// work: the journal is the record, a lease keeps each session to one writer,
// and a sweep finds whatever a dead node or a lost hint left behind.
// [Node.Add] lets one node serve several agents.
package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivertype"
	"golang.org/x/sync/errgroup"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/store/postgres"
)

const (
	defaultWorkers = 512
	// firingWorkers are apart from those for runs, so that a full node keeps its schedule.
	// Notices have as many again, so that a slow receiver delays neither.
	firingWorkers = 64
	// closeGrace is how long Close waits for the queue once the agent has closed.
	closeGrace = 5 * time.Second
)

// Options configures a [Node]. The zero value works.
type Options struct {
	// AgentID is the agent's [heddle.Options.ID], and has the same default.
	AgentID string
	// Workers is how many sessions this node works on at once for each agent, from 1 to 10,000.
	// A run that waits for an answer holds no worker. The default is 512.
	Workers int
	// Logger receives warnings and errors. The default is [slog.Default].
	Logger *slog.Logger
}

// Node is one process's part in a cluster. It is safe for concurrent use.
// One that is never started hands all work to the others.
type Node struct {
	store *postgres.Store
	log   *slog.Logger
	// quietLog holds back repeats.
	quietLog *slog.Logger
	client   *river.Client[pgx.Tx]
	workers  int
	// first is the member of [Options.AgentID].
	first *member
	// sweep is queueUnattended, except in tests of what gets done without it.
	sweep func() error

	// mu orders Add, Start and Close. Workers read members without it, since they start later.
	mu      sync.Mutex
	members []*member
	started bool
	// open ends when the node takes no more work, and stopped is closed when all of it has ended.
	open    context.Context
	shut    context.CancelFunc
	stopped chan struct{}
}

var _ heddle.Dispatcher = (*Node)(nil)

// New creates or upgrades River's tables beside the store's, and returns a node
// for the [heddle.Options.Dispatcher] of one agent, which must use the same
// store. A sub-agent needs no node: it runs where its parent's call does.
func New(ctx context.Context, store *postgres.Store, opts Options) (*Node, error) {
	if store == nil {
		return nil, errors.New("cluster: the store is nil")
	}
	if opts.Workers < 0 || opts.Workers > river.QueueNumWorkersMax {
		return nil, fmt.Errorf("cluster: Workers is %d, and must be from 1 to %d", opts.Workers, river.QueueNumWorkersMax)
	}
	n := &Node{
		workers: cmp.Or(opts.Workers, defaultWorkers),
		store:   store,
		log:     cmp.Or(opts.Logger, slog.Default()),
		stopped: make(chan struct{}),
	}
	n.first = newMember(n, opts.AgentID)
	n.members = []*member{n.first}
	n.sweep = n.queueUnattended
	n.quietLog = quieten(n.log)
	if err := migrate(ctx, store.Pool(), n.quietLog); err != nil {
		return nil, fmt.Errorf("cluster: set up the queue's tables: %w", err)
	}
	workers := river.NewWorkers()
	river.AddWorker(workers, river.WorkFunc(n.work))
	var err error
	n.client, err = river.NewClient(riverpgxv5.New(store.Pool()), &river.Config{
		Queues:            n.first.queues(),
		Workers:           workers,
		Logger:            n.quietLog,
		FetchCooldown:     river.FetchCooldownMin,
		FetchPollInterval: pollInterval,
		JobTimeout:        -1,
		MaxAttempts:       1,
		Hooks:             []rivertype.Hook{river.HookInsertBeginFunc(makeAvailable)},
		// River's leader schedules, retries, rescues and cleans up jobs. A hint is
		// available from the start and is deleted when fetched, so it needs none of that.
		LeaderElectionDisabled: true,
	})
	if err != nil {
		return nil, fmt.Errorf("cluster: %w", err)
	}
	n.open, n.shut = context.WithCancel(context.Background())
	return n, nil
}

// Add gives the node a further agent, and returns the [heddle.Options.Dispatcher] for it.
// Each agent has queues and workers of its own, so a busy one delays no other. Call Add before [Node.StartAll].
func (n *Node) Add(agentID string) (heddle.Dispatcher, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	m := newMember(n, agentID)
	if err := n.checkUnstarted(); err != nil {
		return nil, err
	}
	if slices.ContainsFunc(n.members, func(other *member) bool { return other.agentID == m.agentID }) {
		return nil, fmt.Errorf("cluster: the node already has agent %q", m.agentID)
	}
	for name, config := range m.queues() {
		if err := n.client.Queues().Add(name, config); err != nil {
			return nil, fmt.Errorf("cluster: %w", err)
		}
	}
	n.members = append(n.members, m)
	return m, nil
}

func (n *Node) checkUnstarted() error {
	switch {
	case n.open.Err() != nil:
		return errors.New("cluster: the node is closed")
	case n.started:
		return errors.New("cluster: the node has already started")
	default:
		return nil
	}
}

// Start has the node work for the agent, in the background, until Close. That
// includes what earlier processes left unfinished, so [heddle.Agent.Recover] is not needed.
func (n *Node) Start(agent *heddle.Agent) error { return n.StartAll(agent) }

// StartAll is Start for the agent of [Options.AgentID] and then those that were added,
// in that order. Once one of them is closed, the node stops taking work for all.
func (n *Node) StartAll(agents ...*heddle.Agent) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if len(agents) != len(n.members) {
		return fmt.Errorf("cluster: the node has %d agents, and was given %d: StartAll takes all of them", len(n.members), len(agents))
	}
	for i, m := range n.members {
		if agents[i] == nil {
			return errors.New("cluster: the agent is nil")
		}
		if id := agents[i].ID(); id != m.agentID {
			return fmt.Errorf("cluster: the node was made for agent %q, not %q: set Options.AgentID, and keep the order of Add", m.agentID, id)
		}
	}
	if err := n.checkUnstarted(); err != nil {
		return err
	}
	for i, m := range n.members {
		m.agent = agents[i]
	}
	if err := n.client.Start(context.Background()); err != nil {
		return fmt.Errorf("cluster: start the queue: %w", err)
	}
	n.started = true
	go func() {
		defer close(n.stopped)
		n.sweepUntilShut()
		_ = n.client.Stop(context.Background()) // it fails only when its context ends
	}()
	return nil
}

// Close takes no more work and closes the agents that it was started with, as
// [heddle.Agent.Close] does. Each unfinished run goes to another node as soon as
// its step has ended. Close may be called twice, and leaves the store open.
func (n *Node) Close(ctx context.Context) error {
	n.mu.Lock()
	n.shut()
	started := n.started
	n.mu.Unlock()
	if !started {
		return nil
	}
	var closing errgroup.Group
	for _, m := range n.members {
		closing.Go(func() error { return m.agent.Close(ctx) })
	}
	err := closing.Wait()
	select {
	case <-n.stopped:
	case <-time.After(closeGrace):
		n.log.Warn("cluster: the queue did not stop in time, so what is unfinished is left to the sweep")
	}
	return err
}
