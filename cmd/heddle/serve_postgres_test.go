package main

import (
	"strings"
	"testing"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/testkit/apitest"
	"github.com/heddle/heddle/internal/testkit/bintest"
	"github.com/heddle/heddle/internal/testkit/pgtest"
)

func TestServeOnPostgresHandsItsRunToAnotherNode(t *testing.T) {
	model := apitest.New(apitest.Calling("effect", `{"name":"a","gate":"go"}`), apitest.Text("done"))
	f := newFixture(t, model, "session: {backend: postgres, url_env: DATABASE}"+effectTools(t))
	f.Env = append(f.Env, "DATABASE="+pgtest.Start(t).Database(t))
	first := f.serve(t, "--drain-timeout", "5m")
	ctx, session := remoteSession(t, first.HTTP, first.Token)
	succeeds(session.Prompt(ctx, heddle.Text("work")))(t)
	bintest.Eventually(t, "the call", func() bool { return f.Read("effects") != "" })

	second := f.serve(t)
	first.terminate(t)
	first.Await("Stopping")
	f.Write("go", "")
	first.Wait().Expect(0)
	bintest.Eventually(t, "the run to go on unasked", func() bool { return len(model.Requests()) == 2 })
	ctx, session = remoteSession(t, second.RPC, second.Token)
	equal(t, "the reply", succeeds(succeeds(session.Resume(ctx))(t).Wait(ctx))(t).Text, "done")
	equal(t, "the effects", strings.Count(f.Read("effects"), "\n"), 1)
}
