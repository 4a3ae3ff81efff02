package heddle_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/plugin"
	"github.com/heddle/heddle/tool"
	"github.com/heddle/heddle/window"
)

func TestTwoHundredSessionsUnderPromptsStopsArchivesChangesAndClose(t *testing.T) {
	const sessions, senders, operations = 200, 16, 150
	var archived sync.Map // the sessions that are known to be archived just now
	var misplaced atomic.Int32
	work := simple("work", func(_ context.Context, call *tool.Call) (string, error) {
		runtime.Gosched()
		if _, is := archived.Load(call.SessionID); is {
			misplaced.Add(1)
		}
		return "", nil
	})
	m := heddletest.Always(func(ctx context.Context, req *model.Request) (*model.Reply, error) {
		if req.Messages[len(req.Messages)-1].Role == model.RoleUser {
			return reply(call("work", nil), call("work", nil))(ctx, req)
		}
		return say("done")(ctx, req)
	})
	h := start(t, heddle.Options{Model: m, Tools: []tool.Tool{work}, Limits: heddle.Limits{IdleSessions: 20}})
	for i := range sessions {
		_, err := h.agent.Sessions().Open(h.ctx, strconv.Itoa(i))
		expect.NoError(t, err)
	}

	var acknowledged sync.Map // from a prompt's text to its session
	var archiving sync.Mutex
	operate := func(random *rand.Rand, text string) error {
		session, err := h.agent.Sessions().Get(h.ctx, strconv.Itoa(random.IntN(sessions)))
		if err != nil {
			return err
		}
		switch random.IntN(12) {
		case 0:
			return session.Stop(h.ctx)
		case 1:
			archiving.Lock()
			defer archiving.Unlock()
			if err := h.agent.Sessions().Archive(h.ctx, session.ID()); err != nil {
				return err
			}
			archived.Store(session.ID(), true)
			if info, err := session.Info(h.ctx); err != nil || info.Phase != heddle.PhaseTerminal {
				misplaced.Add(1)
			}
			archived.Delete(session.ID())
			return h.agent.Sessions().Unarchive(h.ctx, session.ID())
		case 2:
			return errors.Join(h.agent.SetInstruction(text), h.agent.PatchEnv(map[string]*string{"N": &text}))
		case 3:
			return errors.Join(h.agent.Plugins().Register(h.ctx, plugin.Plugin{Name: text}), h.agent.Plugins().Unregister(h.ctx, text))
		}
		run, err := session.Prompt(h.ctx, heddle.Prompt{Text: text, FollowUp: random.IntN(3) == 0})
		if err == nil {
			if acknowledged.Store(text, session.ID()); random.IntN(4) == 0 {
				_, err = run.Wait(h.ctx)
			}
		}
		return err
	}
	expected := []error{heddle.ErrRunning, heddle.ErrArchived, heddle.ErrClosed, &heddle.Error{Code: heddle.CodeCancelled}}
	var group sync.WaitGroup
	var done atomic.Int32
	for sender := range senders {
		group.Go(func() {
			random := rand.New(rand.NewPCG(1, uint64(sender)))
			for i := range operations {
				err := operate(random, fmt.Sprintf("p%d-%d", sender, i))
				if done.Add(1) == senders*operations*9/10 {
					err = h.agent.Close(h.ctx)
				}
				if err != nil && !slices.ContainsFunc(expected, func(e error) bool { return errors.Is(err, e) }) {
					t.Error(err)
				}
			}
		})
	}
	group.Wait()

	h = h.restart()
	expect.NoError(t, h.agent.Recover(h.ctx))
	stored := map[string][]string{}
	for i := range sessions {
		var err error
		h.session, err = h.agent.Sessions().Get(h.ctx, strconv.Itoa(i))
		expect.NoError(t, err)
		expect.Eventually(t, "the session has no work left", func() bool { return h.agent.Sessions().Archive(h.ctx, h.session.ID()) == nil })
		for _, e := range h.events(heddle.EventInput, heddle.EventRunEnded) {
			if e.Message != nil {
				stored[e.Message.Text()] = append(stored[e.Message.Text()], h.session.ID())
			} else if e.Result.StopReason != heddle.StopCancelled {
				ended(t, *e.Result, heddle.StopCompleted, "")
			}
		}
	}
	for text, session := range acknowledged.Range {
		expect.Equal(t, stored[text.(string)], []string{session.(string)})
	}
	expect.Equal(t, len(stored) > 1000, true)
	expect.Equal(t, misplaced.Load(), 0)
}

// readCounter counts the reads with which any work on a session begins.
type readCounter struct {
	journal.Store
	reads atomic.Int32
}

func (s *readCounter) Inbox(ctx context.Context, id journal.ID) (journal.Head, []journal.Entry, error) {
	s.reads.Add(1)
	return s.Store.Inbox(ctx, id)
}

func TestTenThousandIdleOrWaitingSessionsCostNoGoroutineAndNoWorkPerChange(t *testing.T) {
	m := heddletest.Always(func(ctx context.Context, req *model.Request) (*model.Reply, error) {
		if req.Messages[0].Text() == "wait" {
			return reply(call("outside", nil))(ctx, req)
		}
		return say("ok")(ctx, req)
	})
	store := &readCounter{Store: journal.NewMemory()}
	h := start(t, heddle.Options{Model: m, Store: store, Tools: []tool.Tool{{Name: "outside"}}, Budget: window.Budget{DisableReadBack: true}})
	expect.NoError(t, h.agent.Ready(h.ctx))
	change := func() float64 {
		n := 0
		return testing.AllocsPerRun(100, func() {
			n++
			expect.NoError(t, h.agent.PatchEnv(map[string]*string{"N": new([]string{"a", "b"}[n%2])}))
		})
	}
	goroutines, allocations := runtime.NumGoroutine(), change()
	for i := range 10_000 {
		var err error
		h.session, err = h.agent.Sessions().Open(h.ctx, strconv.Itoa(i))
		expect.NoError(t, err)
		h.ask([]string{"wait", "hello"}[i%2])
	}
	expect.Eventually(t, "the sessions hold no goroutines", func() bool { return runtime.NumGoroutine() <= goroutines })
	reads := store.reads.Load()
	expect.Equal(t, change() <= allocations+1, true)
	expect.Equal(t, store.reads.Load(), reads)
}
