//go:build unix

// Package growth_test measures how CPU time grows with the amount of work.
package growth_test

import (
	"context"
	"fmt"
	"iter"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/state"
	"github.com/heddle/heddle/store/sqlite"
	"github.com/heddle/heddle/tool"
	"github.com/heddle/heddle/toolkit/files"
)

// trial prepares n units of work, and returns the function that does them.
type trial func(b *testing.B, store journal.Store, n int) (work func())

// compare reports the CPU time of 1,000 units of work as a multiple of that of 100. The
// latter is the mean of ten trials in a row, since one would end before the collector ran.
func compare(b *testing.B, prepare trial) {
	for _, kind := range []string{"memory", "sqlite"} {
		b.Run(kind, func(b *testing.B) {
			measure := func(trials, n int) time.Duration {
				var works []func()
				for range trials {
					works = append(works, prepare(b, openStore(b, kind), n))
				}
				runtime.GC()
				start := cpuTime(b)
				for _, work := range works {
					work()
				}
				return (cpuTime(b) - start) / time.Duration(trials)
			}
			var small, large time.Duration
			for b.Loop() {
				small, large = small+measure(10, 100), large+measure(1, 1000)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(large)/float64(small), "ratio")
			b.ReportMetric(float64(large.Microseconds())/1000/float64(b.N), "cpu-µs/unit")
		})
	}
}

func openStore(b *testing.B, kind string) journal.Store {
	if kind == "memory" {
		return journal.NewMemory()
	}
	store := expect.Value(sqlite.Open(b.Context(), filepath.Join(b.TempDir(), "sessions.db"), sqlite.Options{}))(b)
	b.Cleanup(func() { expect.NoError(b, store.Close()) })
	return store
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	expect.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// start returns an agent with limits that no trial meets, and a session of it.
func start(b *testing.B, opts heddle.Options) (*heddle.Agent, *heddle.Session) {
	opts.Limits.Steps, opts.Limits.QueuedPrompts, opts.Budget.InputTokens = 1e4, 1e4, 1e8
	agent := expect.Value(heddle.New(opts))(b)
	b.Cleanup(func() {
		ended, cancel := context.WithCancel(context.Background())
		cancel()
		_ = agent.Close(ended) // a run may be blocked on purpose
	})
	return agent, expect.Value(agent.Sessions().Open(b.Context(), "s"))(b)
}

func prompt(b *testing.B, session *heddle.Session, text string) *heddle.Run {
	return expect.Value(session.Prompt(b.Context(), heddle.Prompt{Text: text, FollowUp: true}))(b)
}

func await(b *testing.B, run *heddle.Run) heddle.Result {
	return expect.Value(run.Wait(b.Context()))(b)
}

// calling returns a model that makes n calls of a tool, so many to a step, and then answers.
func calling(name string, n, perStep int) model.Model {
	var turns []heddletest.Turn
	for first := 0; first < n; first += perStep {
		calls := make([]model.Part, perStep)
		for i := range calls {
			calls[i] = heddletest.Call(name, numbered{fmt.Sprint("file", first+i)})
		}
		turns = append(turns, heddletest.Reply(calls...))
	}
	turns = append(turns, heddletest.Say("done"))
	return scripted(func(ctx context.Context, req *model.Request) (*model.Reply, error) {
		next := turns[0]
		turns = turns[1:]
		return next(ctx, req)
	})
}

// scripted is a model that costs the same at every step. That of heddletest checks the whole history each time.
type scripted heddletest.Turn

func (scripted) Name() string { return "scripted" }

func (turn scripted) Stream(ctx context.Context, req *model.Request) iter.Seq2[model.Chunk, error] {
	first := *req
	first.Messages = req.Messages[:1]
	return heddletest.Always(heddletest.Turn(turn)).Stream(ctx, &first)
}

type numbered struct {
	Path string `json:"path"`
}

func BenchmarkStateWrites(b *testing.B) {
	for _, op := range []string{"append", "union", "merge"} {
		write := tool.New("write", "", func(_ context.Context, call *tool.Call, in numbered) (string, error) {
			call.Write(state.Put("log", map[string]string{in.Path: strings.Repeat("x", 1000)}))
			return "ok", nil
		})
		slot := state.NewSlot("log", expect.Value(state.Builtin(op))(b)).WithScope(state.Session)
		b.Run(op, func(b *testing.B) {
			compare(b, func(b *testing.B, store journal.Store, n int) func() {
				_, session := start(b, heddle.Options{Store: store, Model: calling("write", n, 10), Tools: []tool.Tool{write}, Slots: []state.Declaration{slot}})
				return func() {
					log, _ := await(b, prompt(b, session, "go")).State.Lookup("log")
					expect.Equal(b, strings.Count(string(log), "file"), n)
				}
			})
		})
	}
}

// queue returns a session whose model answers nothing until release is closed.
func queue(b *testing.B, store journal.Store, release <-chan struct{}) *heddle.Session {
	_, session := start(b, heddle.Options{Store: store, Model: scripted(func(ctx context.Context, req *model.Request) (*model.Reply, error) {
		select {
		case <-release:
			return heddletest.Say("done")(ctx, req)
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	})})
	return session
}

var words = strings.Repeat("some words here ", 64)

func BenchmarkQueueingPrompts(b *testing.B) {
	compare(b, func(b *testing.B, store journal.Store, n int) func() {
		session := queue(b, store, nil)
		return func() {
			for range n {
				prompt(b, session, words)
			}
		}
	})
}

// backlog queues n prompts. Their model answers nothing until release is called.
func backlog(b *testing.B, store journal.Store, n int) (runs []*heddle.Run, release func()) {
	released := make(chan struct{})
	session := queue(b, store, released)
	for range n {
		runs = append(runs, prompt(b, session, words))
	}
	return runs, func() { close(released) }
}

// BenchmarkWorkingThroughPrompts has a reader for each prompt. They read in turn, or all at once.
func BenchmarkWorkingThroughPrompts(b *testing.B) {
	for _, reader := range []struct {
		name string
		read func(context.Context, *heddle.Run) error
	}{
		{"wait", func(ctx context.Context, run *heddle.Run) error {
			_, err := run.Wait(ctx)
			return err
		}},
		{"events", func(ctx context.Context, run *heddle.Run) (err error) {
			for _, err = range run.Events(ctx) {
			}
			return err
		}},
	} {
		b.Run(reader.name+"-in-turn", func(b *testing.B) {
			compare(b, func(b *testing.B, store journal.Store, n int) func() {
				runs, release := backlog(b, store, n)
				return func() {
					release()
					for _, run := range runs {
						expect.NoError(b, reader.read(b.Context(), run))
					}
				}
			})
		})
		b.Run(reader.name+"-at-once", func(b *testing.B) {
			compare(b, func(b *testing.B, store journal.Store, n int) func() {
				runs, release := backlog(b, store, n)
				return func() {
					var readers errgroup.Group
					for _, run := range runs {
						readers.Go(func() error { return reader.read(b.Context(), run) })
					}
					release()
					expect.NoError(b, readers.Wait())
				}
			})
		})
	}
}

func BenchmarkCallsInABatch(b *testing.B) {
	compare(b, func(b *testing.B, store journal.Store, n int) func() {
		workspace := expect.Value(files.New(files.Options{Workspace: b.TempDir()}))(b)
		_, session := start(b, heddle.Options{Store: store, Model: calling("read_file", n, n), Tools: []tool.Tool{workspace.Read()}})
		return func() { expect.Equal(b, await(b, prompt(b, session, "go")).Text, "done") }
	})
}

func BenchmarkApprovals(b *testing.B) {
	refund := tool.New("refund", "", func(context.Context, *tool.Call, numbered) (string, error) { return "ok", nil })
	refund.Policy = func(context.Context, *tool.Call) (tool.Permission, error) { return tool.Confirm, nil }
	approve := func(b *testing.B, session *heddle.Session, pending tool.Pending) *heddle.Run {
		return expect.Value(session.Answer(b.Context(), pending.ID, tool.Answer{Decision: tool.ApproveAlways}))(b)
	}
	b.Run("one-a-step", func(b *testing.B) {
		compare(b, func(b *testing.B, store journal.Store, n int) func() {
			_, session := start(b, heddle.Options{Store: store, Model: calling("refund", n, 1), Tools: []tool.Tool{refund}})
			return func() {
				run := prompt(b, session, "go")
				for range n {
					run = approve(b, session, await(b, run).Pending[0])
				}
				expect.Equal(b, await(b, run).Text, "done")
			}
		})
	})
	b.Run("one-batch", func(b *testing.B) {
		compare(b, func(b *testing.B, store journal.Store, n int) func() {
			_, session := start(b, heddle.Options{Store: store, Model: calling("refund", n, n), Tools: []tool.Tool{refund}})
			return func() {
				run := prompt(b, session, "go")
				for _, pending := range await(b, run).Pending {
					run = approve(b, session, pending)
				}
				expect.Equal(b, await(b, run).Text, "done")
			}
		})
	})
}

func BenchmarkCleaningTheArchive(b *testing.B) {
	compare(b, func(b *testing.B, store journal.Store, n int) func() {
		agent, _ := start(b, heddle.Options{Store: store})
		sessions := agent.Sessions()
		for range n {
			session := expect.Value(sessions.Create(b.Context(), heddle.SessionOptions{Instruction: words}))(b)
			expect.NoError(b, sessions.Archive(b.Context(), session.ID()))
		}
		return func() { expect.Equal(b, len(expect.Value(sessions.CleanArchive(b.Context()))(b)), n) }
	})
}
