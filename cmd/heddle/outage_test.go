package main

import (
	"net/http"
	"runtime"
	"strings"
	"testing"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/testkit/apitest"
	"github.com/heddle/heddle/internal/testkit/bintest"
	"github.com/heddle/heddle/internal/testkit/expect"
)

var lapsedKey = apitest.Error(http.StatusUnauthorized, "the key has lapsed")

func downForLong() apitest.Reply {
	reply := apitest.Error(http.StatusServiceUnavailable, "we are down")
	reply.Header = http.Header{"Retry-After": {"3000"}}
	return reply
}

func TestResumeRetriesAFailedRunAndRepeatsNoEffect(t *testing.T) {
	f := newFixture(t, apitest.New(apitest.Calling("effect", `{"name":"a"}`), lapsedKey, apitest.Text("Done.")), effectTools(t))
	const hint = "to try again: heddle resume -s s1 --retry"
	f.Run("run", "-s", "s1", "go").Expect(1, "the key has lapsed", hint)
	f.Run("resume", "-s", "s1").Expect(1, hint)
	f.Run("sessions", "show", "s1").Expect(0, hint)
	f.Run("resume", "-s", "s1", "--retry", "--approve", "w").Expect(2, "takes no answers")

	expect.Equal(t, f.Run("resume", "-s", "s1", "--retry").Expect(0, "the run is retried").Stdout, "Done.\n", "stdout")
	expect.Equal(t, strings.Count(f.Read("effects"), "\n"), 1, "the effects")
	expect.Equal(t, f.show("s1").Messages, 4, "the messages")
	expect.Equal(t, f.Run("resume", "-s", "s1").Expect(0).Stdout, "Done.\n", "the last result")
	f.Run("resume", "-s", "s1", "--retry").Expect(2, "cannot be retried")
}

func TestChatOffersToRetry(t *testing.T) {
	f := newFixture(t, apitest.New(lapsedKey, lapsedKey, apitest.Text("Done.")), "")
	const hint = "/retry goes on"
	f.Pipe("/retry\ngo\n", "chat", "-s", "s1").Expect(1, "has had no run", hint)
	out := f.Pipe("/retry\n/retry\n", "chat", "-s", "s1").Expect(0)
	expect.Equal(t, out.Stdout, "Done.\n", "stdout")
	expect.Equal(t, strings.Count(out.Stderr, hint), 2, "the hints")
}

func TestAParkedRunIsShownAndCanBeTriedAtOnce(t *testing.T) {
	f := newFixture(t, apitest.New(apitest.Error(503, "we are down"), downForLong(), apitest.Text("Back.")), "limits: {outage_wait_seconds: 3600}")
	for _, command := range [][]string{{"run", "-s", "s1", "go"}, {"resume", "-s", "s1"}} {
		process := f.Start(command...)
		process.Await("the run is parked until")
		process.Kill()
	}
	f.Run("sessions", "list").Expect(0, "active, parked")
	f.Run("sessions", "show", "s1").Expect(0, "active, parked", "attempt 1 failed", "parked until", "we are down")
	expect.Equal(t, f.Run("resume", "-s", "s1", "--retry").Expect(0).Stdout, "Back.\n", "stdout")
}

func TestTheAppVersionComesFromTheFlagOrTheEnvironment(t *testing.T) {
	f := newFixture(t, apitest.New(apitest.Calling("ask_question", `{"question":"Which?"}`), apitest.Text("Done.")), effectTools(t))
	f.Run("run", "--app-version", "", "go").Expect(2, "--app-version is empty")
	f.Env = append(f.Env, "HEDDLE_APP_VERSION=1.10")
	f.Run("run", "-s", "s1", "go").Expect(3, "--app-version 1.10")
	f.Run("sessions", "export", "s1").Expect(0, `"app_version":"1.10"`)
	f.configure(effectTools(t) + "limits: {hand_off_wait_seconds: 0.05}")
	f.Run("resume", "--app-version", "1.9", "-s", "s1", "--answer", f.show("s1").Pending[0].ID+"=that").Expect(0, "Done.")
	f.Run("sessions", "export", "s1").Expect(0, `"app_version":"1.9"`)
}

func TestACommandToolAsksToBeTriedLater(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the tool is a shell script")
	}
	f := newFixture(t, apitest.New(apitest.Calling("fetch", "{}"), apitest.Text("Done.")), `
tools:
  command:
    - name: fetch
      description: Is away at first, and then fails for good.
      run: [sh, -c, "test -e tried && exit 74; touch tried; echo away; exit 75"]
      idempotent: true
      try_later_status: 75
`)
	out := f.Run("run", "go").Expect(0, "the run is parked until", "away", "Done.")
	expect.Equal(t, strings.Count(out.Stderr, "parked"), 1, out.Stderr)
	expect.Contains(t, f.lastRequest().Last().Text, "exit status 74")
	expect.Equal(t, len(f.server.Requests()), 2, "the requests")
}

func TestInitWaitsOutAnOutage(t *testing.T) {
	t.Parallel()
	p := bintest.NewProject(t)
	server := apitest.NewFunc(func(*apitest.Request) apitest.Reply { return downForLong() })
	defer server.Close()
	p.Run("init", "-m", "llamacpp/m", "--base-url", server.URL).Expect(0)
	expect.Contains(t, p.Read("agent.yaml"), "\n  outage_wait_seconds: 600\n")
	process := p.Start("run", "go")
	process.Await("the run is parked until")
	process.Kill()
}

func TestServeBoundsItsWorkersOnSQLite(t *testing.T) {
	f := newFixture(t, apitest.New(apitest.Calling("effect", `{"name":"a","gate":"go"}`), apitest.Text("one"), apitest.Text("two")), effectTools(t))
	s := f.serve(t, "--workers", "1")
	ctx, first := remoteSession(t, s.HTTP, s.Token)
	second := expect.Value(first.Fork(ctx, heddle.ForkOptions{}))(t)
	expect.Value(first.Prompt(ctx, heddle.Text("work")))(t)
	expect.Eventually(t, "the call", func() bool { return f.Read("effects") != "" })
	run := expect.Value(second.Prompt(ctx, heddle.Text("wait")))(t)
	expect.Equal(t, f.show(second.ID()).Messages, 0, "the messages of the session without a worker")
	f.Write("go", "")
	expect.Equal(t, expect.Value(run.Wait(ctx))(t).Text, "two", "the reply to the session that had to wait")
}
