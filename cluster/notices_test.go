package cluster_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/internal/testkit/pgtest"
	"github.com/heddle/heddle/plugin"
	"github.com/heddle/heddle/schedule"
)

func onRunEnded(handle func(context.Context, plugin.Notice) error) plugin.Plugin {
	return plugin.Plugin{Name: "ear", Hooks: []plugin.Hook{plugin.NoticeRunEnded.Handle(handle)}}
}

func TestNoticesAreDeliveredAndRetriedByHintsAlone(t *testing.T) {
	t.Parallel()
	const runs = 10
	var refused sync.Map
	told := make(chan string, 10*runs)
	ear := onRunEnded(func(_ context.Context, notice plugin.Notice) error {
		if _, again := refused.LoadOrStore(notice.ID, true); !again {
			return errors.New("not the first time")
		}
		told <- notice.SessionID
		return nil
	})
	url := pgtest.URL(t)
	var members []*member
	for range 3 {
		members = append(members, join(t, url, setup{role: hinted, Options: heddle.Options{Plugins: []plugin.Plugin{ear}}}))
	}
	for i := range runs {
		members[i%3].send(fmt.Sprint("s", i), "hello")
	}
	sessions := map[string]bool{}
	for len(sessions) < runs {
		sessions[receive(t, told)] = true
	}
	expect.Eventually(t, "an empty queue", func() bool { return members[0].queued() == 0 })
}

func TestHandlersThatHangLeaveANodeItsSchedule(t *testing.T) {
	t.Parallel()
	const workers = 64
	rings, entered := make(chan time.Time, 1), make(chan struct{}, 10*workers)
	opts := bell(rings)
	opts.Plugins = append(opts.Plugins, onRunEnded(func(ctx context.Context, _ plugin.Notice) error {
		entered <- struct{}{}
		<-ctx.Done()
		return ctx.Err()
	}))
	m := join(t, pgtest.URL(t), setup{Options: opts})
	for range workers {
		m.send("s", "hello")
	}
	for range workers {
		receive(t, entered)
	}
	m.addRing(schedule.Spec{At: time.Now()})
	receive(t, rings)
}
