package scheduler_test

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/heddle/heddle/internal/scheduler"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/schedule"
)

func TestJobsFireOnTimeAndRecordHowTheyEnded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fired := firings{work: func(_ context.Context, id string) error {
			if id == "panics" {
				panic("oops")
			}
			return map[string]error{"fails": errBoom, "cron": errBoom}[id]
		}}
		s := open(t, scheduler.Config{Run: fired.run})
		add(t, s, schedule.Spec{ID: "past", Plugin: "p", Action: "a", At: time.Now().AddDate(-1, 0, 0)})
		add(t, s, schedule.Spec{ID: "at", Plugin: "p", Action: "a", At: time.Now().Add(time.Second).In(time.FixedZone("", 3600))})
		add(t, s, after("fails", 250*time.Millisecond))
		add(t, s, after("panics", 2*time.Second))
		add(t, s, every("cron", "* * * * *"))
		pass(2 * time.Minute)
		expect.Equal(t, fired.String(), "past@0s fails@250ms at@1s panics@2s cron@1m0s cron@2m0s")
		expect.Equal(t, fired.counts(), [2]int{6, 6})
		for id, want := range map[string]string{
			"at": "succeeded 1 ", "fails": "failed 1 boom", "panics": "failed 1 the job panicked: oops", "cron": "pending 2 boom",
		} {
			job := get(t, s, id)
			expect.Equal(t, fmt.Sprintf("%s %d %s", job.State, job.Firings, job.LastError), want)
		}
	})
}

func TestOverdueJobsRunOnceAfterReady(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var fired firings
		s := open(t, scheduler.Config{Run: fired.run, Ready: func(ctx context.Context) error {
			if time.Now().Minute() == 0 {
				return errBoom
			}
			return takes(9*time.Minute+30*time.Second)(ctx, "")
		}})
		add(t, s, every("j", "@every 1m"))
		pass(12 * time.Minute)
		expect.Equal(t, fired.String(), "j@10m30s j@11m0s j@12m0s")
	})
}

func TestLongFiringKeepsItsLeaseAndDoesNotOverlap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fired := firings{work: takes(90 * time.Second)}
		config := scheduler.Config{Store: journal.NewMemory(), Run: fired.run}
		open(t, config)
		add(t, open(t, config), every("j", "* * * * *"))
		pass(4 * time.Minute)
		expect.Equal(t, fired.String(), "j@1m0s j@3m0s")
	})
}

// racing delays each write, so that every schedule has read a job before any claims it.
type racing struct{ journal.Store }

func (r racing) PutItem(ctx context.Context, item journal.Item) (int64, error) {
	time.Sleep(time.Millisecond)
	return r.Store.PutItem(ctx, item)
}

func TestSchedulesShareFiringsThatAnotherAdded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var fired firings
		store := journal.NewMemory()
		for range 4 {
			open(t, scheduler.Config{Store: racing{store}, Run: fired.run})
		}
		pass(time.Minute)
		adder := open(t, scheduler.Config{Store: store})
		for range 100 {
			add(t, adder, every("", "@every 10s"))
		}
		expect.NoError(t, adder.Close(t.Context()))
		pass(35 * time.Second)
		expect.Equal(t, fired.counts(), [2]int{300, 300})
	})
}

func TestCancelInterruptsAFiringInAnyProcess(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var ended atomic.Int32
		fired := firings{work: func(ctx context.Context, _ string) error { <-ctx.Done(); ended.Add(1); return nil }}
		config := scheduler.Config{Store: journal.NewMemory(), Run: fired.run}
		here := open(t, config)
		add(t, here, every("local", "@every 1s"))
		add(t, here, every("remote", "@every 1s"))
		pass(time.Second)
		_, err := here.Cancel(t.Context(), "local")
		expect.NoError(t, err)
		_, err = open(t, config).Cancel(t.Context(), "remote")
		expect.NoError(t, err)
		pass(0)
		expect.Equal(t, ended.Load(), 1)
		pass(time.Minute)
		expect.Equal(t, ended.Load(), 2)
		expect.Equal(t, ids(t, here, schedule.Query{State: schedule.Cancelled}), "local remote")
		expect.Equal(t, fired.counts(), [2]int{2, 2})
	})
}

func TestCloseLetsFiringsEndOrHandsThemOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fired := firings{work: func(ctx context.Context, id string) error {
			return takes(map[string]time.Duration{"short": 3 * time.Second, "long": time.Minute}[id])(ctx, id)
		}}
		config := scheduler.Config{Store: journal.NewMemory(), Run: fired.run}
		s := open(t, config)
		add(t, s, after("short", time.Second))
		add(t, s, after("long", 2*time.Second))
		pass(2 * time.Second)
		ctx, cancel := context.WithTimeout(t.Context(), 3*time.Second)
		defer cancel()
		is(t, s.Close(ctx), context.DeadlineExceeded)
		expect.NoError(t, s.Close(ctx))
		expect.Equal(t, []schedule.State{get(t, s, "short").State, get(t, s, "long").State}, []schedule.State{schedule.Succeeded, schedule.Pending})
		_, err := s.Add(t.Context(), after("late", time.Second))
		is(t, err, scheduler.ErrClosed)
		is(t, s.Fire(t.Context(), "long"), scheduler.ErrClosed)

		open(t, config)
		pass(0)
		expect.Equal(t, get(t, s, "long").Attempts, 2)
		expect.Equal(t, fired.String(), "short@1s long@2s long@5s")
		expect.Equal(t, fired.counts(), [2]int{3, 2})
	})
}

// cutOff is a store that can become unreachable.
type cutOff struct {
	journal.Store
	down atomic.Bool
}

func (c *cutOff) Items(ctx context.Context, query journal.ItemQuery) ([]journal.Item, error) {
	if c.down.Load() {
		return nil, errBoom
	}
	return c.Store.Items(ctx, query)
}

func TestFiringThatLosesItsStoreIsCancelledAndTakenOver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, began := &cutOff{Store: journal.NewMemory()}, time.Now()
		s := open(t, scheduler.Config{Store: store, Run: func(ctx context.Context, _ schedule.Spec, _ string) error {
			store.down.Store(true)
			<-ctx.Done()
			expect.Equal(t, time.Since(began), 11*time.Second)
			time.Sleep(time.Second)
			store.down.Store(false)
			return errBoom // too late to count
		}})
		add(t, s, after("j", time.Second))
		pass(time.Second)
		var fired firings
		open(t, scheduler.Config{Store: store.Store, Run: fired.run})
		pass(time.Minute)
		expect.Equal(t, fired.String(), "j@11s")
		expect.Equal(t, get(t, s, "j").State, schedule.Succeeded)
	})
}

func TestQueueDrivesTheScheduleThroughFire(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var fired firings
		queued, ctx := make(chan string, 10), t.Context()
		config := scheduler.Config{Store: racing{journal.NewMemory()}, Run: fired.run, Dispatch: func(_ context.Context, id string, at time.Time) error {
			queued <- id + at.Format("@15:04")
			return errBoom
		}}
		s := open(t, config)
		add(t, s, every("j", "* * * * *"))
		expect.Equal(t, <-queued, "j@00:01")
		expect.NoError(t, s.Fire(ctx, "j"))
		expect.NoError(t, s.Fire(ctx, "gone"))
		due := func() []string {
			ids, err := s.Due(ctx)
			expect.NoError(t, err)
			return ids
		}
		expect.Equal(t, due(), []string{})
		pass(90 * time.Second)
		expect.Equal(t, fired.String(), "")
		expect.Equal(t, due(), []string{"j"})

		restarted := open(t, config)
		expect.Equal(t, <-queued, "j@00:01")
		var nodes sync.WaitGroup
		for _, node := range []*scheduler.Scheduler{s, s, restarted, restarted} {
			nodes.Go(func() { expect.Equal(t, node.Fire(ctx, "j"), nil) })
		}
		nodes.Wait()
		expect.Equal(t, fired.counts(), [2]int{1, 1})
		expect.Equal(t, <-queued, "j@00:02")
		expect.Equal(t, len(queued), 0)

		pass(29500 * time.Millisecond) // the queue's clock is a little ahead
		expect.NoError(t, s.Fire(ctx, "j"))
		expect.Equal(t, fired.counts(), [2]int{2, 2})
	})
}

func TestInterruptedFireAsksToBeCalledAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fired := firings{work: takes(time.Minute)}
		s := open(t, scheduler.Config{Run: fired.run, Dispatch: func(context.Context, string, time.Time) error { return nil }})
		add(t, s, after("j", time.Second))
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		defer cancel()
		is(t, s.Fire(ctx, "j"), context.DeadlineExceeded)
		expect.NoError(t, s.Fire(t.Context(), "j"))
		expect.Equal(t, fired.counts(), [2]int{2, 1})
		expect.Equal(t, get(t, s, "j").State, schedule.Succeeded)
	})
}
