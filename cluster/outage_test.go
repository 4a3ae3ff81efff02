package cluster_test

import (
	"testing"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/internal/testkit/pgtest"
	"github.com/heddle/heddle/model"
)

func TestAPromptBehindAParkedRunGivesTheSweepNoWork(t *testing.T) {
	limited := heddletest.Always(heddletest.Fail(&model.Error{Failure: model.FailureRateLimit, RetryAfter: time.Hour}))
	m := join(t, pgtest.URL(t), setup{role: front, Options: heddle.Options{Model: limited, Limits: heddle.Limits{OutageWait: 2 * time.Hour}}})
	session := m.session("s")
	for _, text := range []string{"parked", "behind it"} {
		expect.Value(session.Prompt(m.ctx, heddle.Prompt{Text: text, FollowUp: true}))(t)
		expect.Equal(t, len(expect.Value(m.store.Orphans(m.ctx, m.agent.ID(), 1))(t)), 1)
		expect.NoError(t, session.Work(m.ctx))
		expect.Equal(t, len(expect.Value(m.store.Orphans(m.ctx, m.agent.ID(), 1))(t)), 0)
	}
}
