package heddle_test

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/schedule"
	"github.com/heddle/heddle/tool"
)

// tallyTool adds its argument n to a sum.
func tallyTool(sum *atomic.Int64) []tool.Tool {
	return []tool.Tool{tool.New("tally", "", func(_ context.Context, _ *tool.Call, in struct {
		N int64 `json:"n"`
	}) (int64, error) {
		return sum.Add(in.N), nil
	})}
}

var tallyHourly = schedule.Spec{ID: "job", SessionID: "s", Tool: "tally", Arguments: json.RawMessage(`{"n":2}`), Cron: "@every 1h"}

func TestAJobRunsAWorkflowWithNoModel(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var sum atomic.Int64
		h := start(t, heddle.Options{Tools: tallyTool(&sum)})
		expect.Value(h.agent.Schedule().Add(h.ctx, tallyHourly))(t)
		job := jobAfter(t, h.agent, 3*time.Hour+time.Minute)
		expect.Equal(t, job.LastError, "")
		expect.Equal(t, sum.Load(), 6)
	})
}

func TestAJobQueuesOneWorkflowBehindOneThatWaitsAndCancelWithdrawsIt(t *testing.T) {
	for cancels, want := range map[bool]int64{false: 4, true: 2} {
		synctest.Test(t, func(t *testing.T) {
			var sum atomic.Int64
			h := start(t, heddle.Options{Tools: tallyTool(&sum), Policy: tool.Always(tool.Confirm)})
			expect.Value(h.agent.Schedule().Add(h.ctx, tallyHourly))(t)
			expect.Equal(t, jobAfter(t, h.agent, 5*time.Hour+time.Minute).Firings, 5)
			if cancels {
				expect.Value(h.agent.Schedule().Cancel(t.Context(), "job"))(t)
			}
			pending := expect.Value(h.session.Info(t.Context()))(t).Pending
			expect.Value(h.session.Answer(t.Context(), pending[0].ID, tool.Answer{Decision: tool.ApproveAlways}))(t)
			synctest.Wait()
			expect.Equal(t, sum.Load(), want)
		})
	}
}

func TestAWorkflowJobIsCheckedWhenItIsAdded(t *testing.T) {
	h := start(t, heddle.Options{Tools: tallyTool(new(atomic.Int64))})
	for want, change := range map[string]func(*schedule.Spec){
		`no tool "other"`:           func(s *schedule.Spec) { s.Tool = "other" },
		"invalid arguments":         func(s *schedule.Spec) { s.Arguments = nil },
		"not JSON":                  func(s *schedule.Spec) { s.Arguments = json.RawMessage("{") },
		"either an input":           func(s *schedule.Spec) { s.Text = "go" },
		"both a session and a tool": func(s *schedule.Spec) { s.SessionID = "" },
	} {
		spec := tallyHourly
		change(&spec)
		if _, err := h.agent.Schedule().Add(h.ctx, spec); !errors.Is(err, heddle.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAProcessWithoutAJobsToolLeavesItToOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		opts := heddle.Options{Store: journal.NewMemory(), AppVersion: "1", Tools: tallyTool(new(atomic.Int64))}
		h := start(t, opts)
		expect.Value(h.agent.Schedule().Add(h.ctx, tallyHourly))(t)
		expect.NoError(t, h.agent.Close(h.ctx))
		opts.Tools = nil
		h = start(t, opts)
		expect.Equal(t, jobAfter(t, h.agent, time.Hour+time.Minute).Firings, 0)
		expect.Contains(t, jobAfter(t, h.agent, 10*time.Minute).LastError, `no tool "tally"`)
	})
}
