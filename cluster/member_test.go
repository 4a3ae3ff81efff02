package cluster_test

import (
	"fmt"
	"testing"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/internal/testkit/pgtest"
)

func TestOneNodeWorksForSeveralAgents(t *testing.T) {
	url, busy := pgtest.Start(t).Database(t), newGate()
	m := join(t, url, setup{role: front, workers: 1, Options: heddle.Options{ID: "a", Model: heddletest.Always(busy.before(say("from a")))}})
	queue := expect.Value(m.node.Add("b"))(t)
	b := expect.Value(heddle.New(heddle.Options{ID: "b", Store: m.store, Dispatcher: queue, Model: heddletest.Always(say("from b"))}))(t)
	_, err := m.node.Add("b")
	expect.Contains(t, fmt.Sprint(err), `already has agent "b"`)
	expect.Contains(t, fmt.Sprint(m.node.Start(m.agent)), "has 2 agents")
	expect.Contains(t, fmt.Sprint(m.node.StartAll(b, m.agent)), `made for agent "a"`)
	m.node.NeverSweep()
	expect.NoError(t, m.node.StartAll(m.agent, b))
	_, err = m.node.Add("c")
	expect.Contains(t, fmt.Sprint(err), "already started")

	held := m.send("s", "hi")
	receive(t, busy.reached)
	session := expect.Value(b.Sessions().Open(m.ctx, "s"))(t)
	m.expect(expect.Value(session.Prompt(m.ctx, heddle.Text("hi")))(t), "from b")
	busy.open()
	m.expect(held, "from a")
	expect.NoError(t, m.node.Close(m.ctx))
	receive(t, b.Closing())
}
