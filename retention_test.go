package heddle_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/schedule"
	"github.com/heddle/heddle/tool"
)

// age stands for days, which would be slow: the schedule looks at the store every few seconds.
const age = time.Minute

// after lets time pass, which takes none in a bubble, and returns what is stored.
func (h *harness) after(duration time.Duration) string {
	time.Sleep(duration)
	synctest.Wait()
	return h.listed()
}

func TestRetentionArchivesAndThenDeletes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var released atomic.Int32
		h := start(t, heddle.Options{
			Model: heddletest.Always(say("hi")), Retention: heddle.Retention{ArchiveAfter: 2 * age, DeleteAfter: 5 * age},
			ReleaseSession: func(context.Context, string) error { released.Add(1); return nil },
		})
		used := h.create("used", "ada")
		expect.Equal(t, h.after(2*age-age/10), "used s")
		h.in(used).complete("still here")
		expect.Equal(t, h.after(age/2), "used *s")
		expect.Equal(t, h.after(2*age), "*used *s")
		expect.Equal(t, h.after(age), "*used")
		expect.Equal(t, h.after(2*age), "")
		expect.Equal(t, released.Load(), 2)
	})
}

func TestRetentionSparesWhatIsInUse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		approve := simple("approve", nil)
		approve.Policy = tool.Always(tool.Confirm)
		h := start(t, heddle.Options{
			Model: heddletest.NewModel(reply(call("approve", nil)), say("reminded")), Tools: []tool.Tool{approve},
			Retention: heddle.Retention{DeleteAfter: age},
		})
		h.in(h.create("waiting", "ada")).ask("go")
		h.create("reminder", "ada")
		expect.Value(h.agent.Schedule().Add(h.ctx, schedule.Spec{SessionID: "reminder", Text: "now", Delay: schedule.Duration(2 * age)}))(t)
		h.create("parent", "ada")
		h.after(age / 2)
		expect.Value(h.agent.Sessions().Create(h.ctx, heddle.SessionOptions{ID: "child", Parent: refs("default", "parent")[0]}))(t)

		expect.Equal(t, h.after(age*3/4), "child parent reminder waiting")
		expect.Equal(t, h.after(age), "reminder waiting")
		expect.Equal(t, h.after(age), "waiting")
	})
}

func TestRetentionFollowsAReload(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := start(t, heddle.Options{Retention: heddle.Retention{DeleteAfter: age}})
		reload := func(r heddle.Retention) error { return h.agent.Reload(h.ctx, heddle.Options{Retention: r}) }
		expect.NoError(t, reload(heddle.Retention{}))
		expect.Equal(t, h.after(3*age), "s")
		for _, wrong := range []heddle.Retention{{DeleteAfter: -age}, {ArchiveAfter: 2 * age, DeleteAfter: age}} {
			expect.Equal(t, errors.Is(reload(wrong), heddle.ErrInvalid), true)
		}
		expect.NoError(t, reload(heddle.Retention{ArchiveAfter: age}))
		expect.Equal(t, h.after(0), "*s")
		expect.Equal(t, h.after(3*age), "*s")
	})
}
