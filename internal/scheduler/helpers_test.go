package scheduler_test

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/heddle/heddle/internal/scheduler"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/schedule"
)

func TestMain(m *testing.M) {
	if path := os.Getenv(childStore); path != "" {
		runChild(path)
	}
	goleak.VerifyTestMain(m)
}

var errBoom = errors.New("boom")

// open returns a schedule that is closed with the test.
func open(t *testing.T, config scheduler.Config) *scheduler.Scheduler {
	config.Logger = slog.New(slog.DiscardHandler)
	s := scheduler.New(config)
	t.Cleanup(func() { _ = s.Close(t.Context()) })
	return s
}

func after(id string, delay time.Duration) schedule.Spec {
	return schedule.Spec{ID: id, Plugin: "p", Action: "a", Delay: schedule.Duration(delay)}
}

func every(id, cron string) schedule.Spec {
	return schedule.Spec{ID: id, Plugin: "p", Action: "a", Cron: cron}
}

func add(t *testing.T, s *scheduler.Scheduler, spec schedule.Spec) schedule.Job {
	t.Helper()
	job, err := s.Add(t.Context(), spec)
	expect.NoError(t, err)
	return job
}

func get(t *testing.T, s *scheduler.Scheduler, id string) schedule.Job {
	t.Helper()
	job, err := s.Get(t.Context(), id)
	expect.NoError(t, err)
	return job
}

// pass moves the bubble's clock on, and lets what is then due happen.
func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// firings records the calls of Run.
type firings struct {
	// work, if set, is what each call then does.
	work func(ctx context.Context, id string) error

	mu sync.Mutex
	// log holds the job's id and the time since the bubble began.
	log, keys []string
}

func (f *firings) run(ctx context.Context, spec schedule.Spec, key string) error {
	f.mu.Lock()
	f.log = append(f.log, spec.ID+"@"+time.Since(time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)).String())
	f.keys = append(f.keys, key)
	f.mu.Unlock()
	if f.work == nil {
		return nil
	}
	return f.work(ctx, spec.ID)
}

func (f *firings) String() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return strings.Join(f.log, " ")
}

// counts returns the number of calls and of distinct keys.
func (f *firings) counts() [2]int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return [2]int{len(f.keys), len(slices.Compact(slices.Sorted(slices.Values(f.keys))))}
}

func takes(d time.Duration) func(context.Context, string) error {
	return func(ctx context.Context, _ string) error {
		select {
		case <-time.After(d):
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func is(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("got the error %v, want %v", err, want)
	}
}
