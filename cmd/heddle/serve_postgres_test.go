package main

import (
	"strings"
	"testing"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/testkit/apitest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/internal/testkit/pgtest"
)

func TestServeOnPostgresHandsItsRunToAnotherNode(t *testing.T) {
	model := apitest.New(apitest.Calling("effect", `{"name":"a","gate":"go"}`), apitest.Text("done"))
	f := newFixture(t, model, "session: {backend: postgres, url_env: DATABASE}"+effectTools(t))
	f.Env = append(f.Env, "DATABASE="+pgtest.Start(t).Database(t))
	first := f.serve(t, "--drain-timeout", "5m")
	ctx, session := remoteSession(t, first.HTTP, first.Token)
	expect.Value(session.Prompt(ctx, heddle.Text("work")))(t)
	expect.Eventually(t, "the call", func() bool { return f.Read("effects") != "" })

	second := f.serve(t)
	first.terminate(t)
	first.Await("Stopping")
	f.Write("go", "")
	first.Wait().Expect(0)
	expect.Eventually(t, "the run to go on unasked", func() bool { return len(model.Requests()) == 2 })
	ctx, session = remoteSession(t, second.RPC, second.Token)
	expect.Equal(t, expect.Value(expect.Value(session.Resume(ctx))(t).Wait(ctx))(t).Text, "done", "the reply")
	expect.Equal(t, strings.Count(f.Read("effects"), "\n"), 1, "the effects")
}
