package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/client"
	"github.com/heddle/heddle/internal/testkit/apitest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/internal/testkit/pgtest"
)

func (s served) dial(t *testing.T, address string) *client.Agent {
	agent := expect.Value(client.Dial(t.Context(), address, client.Options{Token: s.Token}))(t)
	t.Cleanup(func() { _ = agent.Close() })
	return agent
}

func TestServeReloadsInTheMiddleOfARun(t *testing.T) {
	f := newFixture(t, apitest.New(apitest.Calling("effect", `{"name":"a","gate":"go"}`), apitest.Text("done")), "system: Old.\n"+effectTools(t))
	s := f.serve(t)
	ctx, session := remoteSession(t, s.HTTP, s.Token)
	run := expect.Value(session.Prompt(ctx, heddle.Text("work")))(t)
	var actions []heddle.ActionKind
	for e, err := range run.Events(ctx) {
		switch expect.NoError(t, err); e.Type {
		case heddle.EventCallStarted:
			f.configure("system: New.\n")
			expect.NoError(t, s.dial(t, s.HTTP).Reload(ctx))
			f.Write("go", "")
		case heddle.EventCallEnded:
			expect.Equal(t, e.Call.Result.Text(), "did a", "the result of a tool that was removed meanwhile")
		case heddle.EventAction:
			actions = append(actions, e.Action.Kind)
		}
	}
	expect.Equal(t, expect.Value(run.Wait(ctx))(t).Text, "done", "the reply")
	expect.Equal(t, actions, []heddle.ActionKind{heddle.ActionConfig, heddle.ActionInstruction})
	expect.Equal(t, f.lastRequest().System, "New.")
	expect.Equal(t, slices.Contains(f.lastRequest().Tools, "effect"), false, "whether the old tool is offered")
	expect.Equal(t, strings.Count(f.Read("effects"), "\n"), 1, "the effects")
	for step, request := range f.server.Requests() {
		expect.Equal(t, expect.Value(session.Explain(ctx, step))(t).Body, string(request.Body), "the explained body")
	}
}

func TestServeKeepsItsConfigurationIfTheNewOneIsWrong(t *testing.T) {
	f := newFixture(t, echo(), "system: Old.\n")
	s := f.serve(t)
	f.configure("system: New.\nlimits: {max_step: 3}\n")
	for _, address := range []string{s.HTTP, s.RPC} {
		agent := s.dial(t, address)
		err := agent.Reload(t.Context())
		if !errors.Is(err, heddle.ErrInvalid) {
			t.Fatalf("%s gave %v", address, err)
		}
		expect.Contains(t, err.Error(), "agent.yaml:3", "max_step")
		expect.Equal(t, expect.Value(agent.Instruction(t.Context()))(t), "Old.")
	}
}

func TestServeReloadsAtSIGHUPOnlyIfAsked(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no SIGHUP")
	}
	f := newFixture(t, echo(), "system: Old.\n")
	s := f.serve(t)
	s.Signal(syscall.SIGHUP)
	s.Wait().Expect(0, "Stopping")

	s = f.serve(t, "--reload-on-sighup")
	expect.NoError(t, os.Remove(filepath.Join(f.Dir, "agent.yaml")))
	s.Signal(syscall.SIGHUP)
	s.Await("no such file")
	f.configure("system: New.\n")
	s.Signal(syscall.SIGHUP)
	s.Await("was reloaded")
	expect.Equal(t, expect.Value(s.dial(t, s.RPC).Instruction(t.Context()))(t), "New.")
	s.terminate(t)
	s.Wait().Expect(0)
}

func TestAReloadThatBringsTheKeyResumesUnfinishedRuns(t *testing.T) {
	f := newFixture(t, apitest.New(apitest.Reply{Text: "half", Hold: make(chan struct{})}, apitest.Text("whole")), "")
	first := f.Start("run", "--session", "s1", "work")
	expect.Eventually(t, "the request", func() bool { return len(f.server.Requests()) == 1 })
	first.Kill()
	f.Write("agent.yaml", "model: {name: test, headers_env: {X-Key: LATE_KEY}, base_url: "+f.server.URL+"}\n")
	s := f.serve(t)
	s.Await("left as they are")
	f.Write(".env", "LATE_KEY=at-last\n")
	expect.NoError(t, s.dial(t, s.HTTP).Reload(t.Context()))
	expect.Eventually(t, "the second request", func() bool { return len(f.server.Requests()) == 2 })
	expect.Equal(t, f.lastRequest().Header.Get("X-Key"), "at-last")
}

func TestAClusterNodeReloads(t *testing.T) {
	const backend = "session: {backend: postgres, url_env: DATABASE}\n"
	f := newFixture(t, echo(), backend)
	f.Env = append(f.Env, "DATABASE="+pgtest.Start(t).Database(t))
	s := f.serve(t)
	ctx, session := remoteSession(t, s.HTTP, s.Token)
	f.configure(backend + "system: New.\n")
	expect.NoError(t, s.dial(t, s.HTTP).Reload(ctx))
	expect.Value(expect.Value(session.Prompt(ctx, heddle.Text("work")))(t).Wait(ctx))(t)
	expect.Equal(t, f.lastRequest().System, "New.")

	f.Write(".env", "DATABASE=postgres://127.0.0.1:1/other\n")
	expect.Contains(t, fmt.Sprint(s.dial(t, s.HTTP).Reload(ctx)), "session.url_env: cannot change")
}
