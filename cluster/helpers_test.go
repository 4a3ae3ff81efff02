package cluster_test

import (
	"cmp"
	"context"
	"log/slog"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/cluster"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/internal/testkit/pgtest"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/store/postgres"
	"github.com/heddle/heddle/tool"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

// patience is how long a test waits for something that must happen.
const patience = 2 * time.Minute

var (
	say   = heddletest.Say
	reply = heddletest.Reply
	call  = heddletest.Call
)

// role is the part that a member plays.
type role int

const (
	// worker has a node that has started.
	worker role = iota
	// hinted is a worker that does not sweep, so it does only what it is told of.
	hinted
	// front has a node that has not started: it takes input, and works on nothing.
	front
	// plain has no node, as in heddle run.
	plain
)

type setup struct {
	heddle.Options
	role    role
	workers int
}

// member stands for one process: an agent with connections of its own.
type member struct {
	t     testing.TB
	ctx   context.Context
	store *postgres.Store
	node  *cluster.Node
	agent *heddle.Agent
	log   *logBuffer
}

func join(t testing.TB, url string, s setup) *member {
	t.Helper()
	m := &member{t: t, ctx: deadline(t), log: &logBuffer{}}
	s.Logger = slog.New(slog.NewTextHandler(m.log, nil))
	var err error
	m.store, err = postgres.Open(m.ctx, url, postgres.Options{LeaseTTL: time.Hour, Logger: s.Logger})
	expect.NoError(t, err)
	t.Cleanup(func() { _ = m.store.Close() })
	if s.role != plain {
		m.node, err = cluster.New(m.ctx, m.store, cluster.Options{AgentID: s.ID, Workers: s.workers, Logger: s.Logger})
		expect.NoError(t, err)
		s.Dispatcher = m.node
	}
	s.Store, s.Model = m.store, cmp.Or[model.Model](s.Model, heddletest.Always(say("done")))
	m.agent, err = heddle.New(s.Options)
	expect.NoError(t, err)
	t.Cleanup(m.abort)
	if s.role == hinted {
		m.node.NeverSweep()
	}
	if s.role == worker || s.role == hinted {
		expect.NoError(t, m.node.Start(m.agent))
	}
	return m
}

// abort closes the member without letting its steps finish.
func (m *member) abort() {
	ended, cancel := context.WithCancel(context.Background())
	cancel()
	if m.node != nil {
		_ = m.node.Close(ended)
	}
	_ = m.agent.Close(ended)
	if m.t.Failed() && m.log.String() != "" {
		m.t.Log(m.log)
	}
}

func (m *member) session(id string) *heddle.Session {
	m.t.Helper()
	session, err := m.agent.Sessions().Open(m.ctx, id)
	expect.NoError(m.t, err)
	return session
}

// send starts a run of its own.
func (m *member) send(id, text string) *heddle.Run {
	m.t.Helper()
	run, err := m.session(id).Prompt(m.ctx, heddle.Prompt{Text: text, FollowUp: true})
	expect.NoError(m.t, err)
	return run
}

// wait returns the result of a run that has ended, however it ended, or that waits.
func (m *member) wait(run *heddle.Run) heddle.Result {
	m.t.Helper()
	result, err := run.Wait(m.ctx)
	if result.Error == nil {
		expect.NoError(m.t, err)
	}
	return result
}

func (m *member) expect(run *heddle.Run, text string) {
	m.t.Helper()
	if result := m.wait(run); result.StopReason != heddle.StopCompleted || result.Text != text {
		m.t.Fatalf("got %+v, want it completed with %q", result, text)
	}
}

// queued counts the rows in River's table.
func (m *member) queued() (n int) {
	m.t.Helper()
	expect.NoError(m.t, m.store.Pool().QueryRow(m.ctx, `SELECT count(*) FROM river_job`).Scan(&n))
	return n
}

type logBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

// gate holds a model's turn until the test opens it.
type gate struct{ reached, opened chan struct{} }

func newGate() *gate { return &gate{make(chan struct{}, 1024), make(chan struct{})} }

func (g *gate) before(turn heddletest.Turn) heddletest.Turn {
	return func(ctx context.Context, req *model.Request) (*model.Reply, error) {
		g.reached <- struct{}{}
		select {
		case <-g.opened:
			return turn(ctx, req)
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (g *gate) open() { close(g.opened) }

// action returns a tool without arguments.
func action(name string, do func()) tool.Tool {
	return tool.New(name, "Do it.", func(context.Context, *tool.Call, struct{}) (string, error) {
		do()
		return "ok", nil
	})
}

func deadline(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	t.Cleanup(cancel)
	return ctx
}

func receive[T any](t testing.TB, c <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-c:
	case <-time.After(patience):
		t.Fatal("nothing came")
	}
	return value
}
