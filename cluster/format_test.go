package cluster_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/internal/testkit/pgtest"
)

func TestANodeLeavesAloneASessionFromANewerVersion(t *testing.T) {
	url := pgtest.URL(t)
	sender := join(t, url, setup{role: front})
	sessions := sender.agent.Sessions()
	parent := heddle.SessionRef{AgentID: "default", SessionID: sender.session("parent").ID()}
	_, err := sessions.Create(sender.ctx, heddle.SessionOptions{ID: "s", Parent: parent})
	expect.NoError(t, err)
	run := sender.send("s", "go")
	sender.exec(`UPDATE heddle_sessions SET format = 99 WHERE parent_session <> ''`)

	m := join(t, url, setup{role: hinted})
	expect.Eventually(t, "the hint is dropped", func() bool {
		return strings.Contains(m.log.String(), "left to a newer node") && m.queued() == 0
	})
	expect.Equal(t, errors.Is(sessions.Delete(m.ctx, "parent"), heddle.ErrUpgradeRequired), true)

	m.exec(`UPDATE heddle_sessions SET format = 1`) // as a version that reads it sees it
	join(t, url, setup{}).expect(run, "done")
}
