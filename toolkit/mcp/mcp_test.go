package mcp_test

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/internal/testkit/plugintest"
	"github.com/heddle/heddle/internal/testkit/tooltest"
	"github.com/heddle/heddle/store/sqlite"
	"github.com/heddle/heddle/tool"
	"github.com/heddle/heddle/toolkit/mcp"
	"github.com/heddle/heddle/window"
)

func serve(t *testing.T, handler http.Handler) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func newHandler(options *sdk.StreamableHTTPOptions) http.Handler {
	server := newServer("plain")
	return sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, options)
}

func TestResultsAndAChangedToolList(t *testing.T) {
	for name, server := range map[string]mcp.Server{
		"stdio":     child("s", "plain"),
		"http":      {Name: "s", URL: serve(t, newHandler(nil))},
		"stateless": {Name: "s", URL: serve(t, newHandler(&sdk.StreamableHTTPOptions{Stateless: true}))},
	} {
		t.Run(name, func(t *testing.T) {
			agent := newAgent(t, allowing(server), heddle.Options{})
			agent.Want("mcp__s__structured", `{}`, `{"answer":42}`)
			agent.Want("mcp__s__mislabelled", `{}`, "(image/png, 6 bytes) cannot be shown")
			if got := agent.WantError("mcp__s__broken", `{}`, "out of order").Text(); strings.Contains(got, "unknown") {
				t.Errorf("the server's own error became %q", got)
			}
			agent.Want("mcp__s__swap", `{}`, "swapping")
			awaitTool(t, agent, "mcp__s__swapped", true)
			agent.Want("mcp__s__swapped", `{}`, "")
			if offers(agent.Request(), "mcp__s__swap") {
				t.Error("a removed tool is still offered")
			}
		})
	}
}

func TestCallsNeedApprovalUnlessAllowed(t *testing.T) {
	servers := []mcp.Server{{Name: "my db", URL: serve(t, newHandler(nil))}}
	for entry, allowed := range map[string]bool{
		"my db": true, "my*": true, "my db/pid": true, "*/p?d": true,
		"": false, "my": false, "pid": false, "my db/swap": false, "other/*": false, "my db/p": false,
	} {
		agent := newAgent(t, mcp.Options{Servers: servers, Allow: []string{entry}}, heddle.Options{})
		result := plugintest.Run(t, agent.Session, "!mcp__my_db__pid {}")
		if waits := len(result.Pending) == 1; waits == allowed {
			t.Fatalf("with %q allowed, the call waits: %v", entry, waits)
		}
		if !allowed {
			run, err := agent.Session.Answer(t.Context(), result.Pending[0].ID, tool.Answer{Decision: tool.Approve})
			expect.NoError(t, err)
			plugintest.Wait(t, run)
		}
		if agent.Result().IsError {
			t.Errorf("with %q allowed: %s", entry, agent.Result().Text())
		}
	}

	refuse := func(context.Context, *tool.Call) (tool.Permission, error) { return tool.Deny, errors.New("not today") }
	agent := newAgent(t, mcp.Options{Servers: servers, Allow: []string{"*/pid"}, Policy: refuse}, heddle.Options{})
	agent.Want("mcp__my_db__pid", `{}`, "")
	agent.WantError("mcp__my_db__swap", `{}`, "not today")
}

func TestFaultsAreReportedAndStopNothingElse(t *testing.T) {
	unset := child("unset", "plain")
	unset.Env["MCP_TEST_ROLE"] = "${ROLE}"
	denying := serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) }))
	options := allowing(child("hanging", "hang"), child("crashing", "crash"), child("odd", "odd"), unset,
		mcp.Server{Name: "absent", Command: "no-such-program"}, mcp.Server{Name: "denying", URL: denying})
	options.ReadyTimeout, options.StartTimeout = 100*time.Millisecond, time.Hour
	agent := newAgent(t, options, heddle.Options{Tools: []tool.Tool{{Name: "mcp__odd__taken"}}})
	for _, want := range []string{
		`"hanging": it is starting`, `"crashing": the program ended (exit status 3); its last output: no licence`,
		`"absent": the program "no-such-program" is not found`, `"unset": the variable ROLE is not set`, "Unauthorized",
		`tool "dangling" is left out`, `tool "mistyped" is left out`, `tool "mcp__odd__taken" is left out`,
	} {
		awaitProblem(t, agent, want)
	}
	agent.Want("mcp__odd__pid", `{}`, "")
	agent.Want("mcp__odd__lookahead", `{"a":"b"}`, "")

	expect.NoError(t, agent.Agent.PatchEnv(map[string]*string{"ROLE": new("plain")}))
	awaitTool(t, agent, "mcp__unset__pid", true)
}

func TestAServerThatHangsIsGivenUp(t *testing.T) {
	done := make(chan struct{})
	silent := serve(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { <-done }))
	t.Cleanup(func() { close(done) })
	options := allowing(child("program", "hang"), mcp.Server{Name: "web", URL: silent})
	options.StartTimeout = 50 * time.Millisecond
	agent := newAgent(t, options, heddle.Options{})
	awaitProblem(t, agent, `"program": it did not answer within 50ms`)
	awaitProblem(t, agent, `"web": it did not answer within 50ms`)
}

func TestRestartsBackOff(t *testing.T) {
	attempts := make(chan time.Time, 100)
	failing := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request struct{ Method string }
		if json.NewDecoder(r.Body).Decode(&request) == nil && request.Method == "initialize" {
			attempts <- time.Now()
		}
		w.WriteHeader(http.StatusInternalServerError)
	}))
	newAgent(t, allowing(mcp.Server{Name: "s", URL: failing}), heddle.Options{})
	last := <-attempts
	for _, least := range []time.Duration{250 * time.Millisecond, 500 * time.Millisecond} {
		next := <-attempts
		if pause := next.Sub(last); pause < least {
			t.Errorf("a pause of %v, want at least %v", pause, least)
		}
		last = next
	}
}

func TestChildrenDieWithThePlugin(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the test reads /proc")
	}
	agent := newAgent(t, allowing(child("s", "plain")), heddle.Options{})
	pids := func() []string {
		return []string{agent.Want("mcp__s__pid", `{}`, "").Text(), agent.Want("mcp__s__spawn", `{}`, "").Text()}
	}
	awaitEnd := func(pids []string) {
		tooltest.Await(t, "the processes end", func() bool { return tooltest.Ended(pids[0]) && tooltest.Ended(pids[1]) })
	}
	old := pids()
	p, err := agent.Agent.Plugins().Get("mcp")
	expect.NoError(t, err)
	expect.NoError(t, agent.Agent.Plugins().Register(t.Context(), p))
	awaitEnd(old)

	replaced := pids()
	if tooltest.Ended(replaced[0]) || tooltest.Ended(replaced[1]) {
		t.Fatalf("%q are not running", replaced)
	}
	expect.NoError(t, agent.Agent.Close(t.Context()))
	awaitEnd(replaced)
}

func TestATimeoutLeavesTheServerRunning(t *testing.T) {
	hurry := func(next tool.Handler) tool.Handler {
		return func(ctx context.Context, call *tool.Call) (tool.Result, error) {
			if call.Name == "mcp__s__sleep" {
				var cancel context.CancelFunc
				ctx, cancel = context.WithTimeout(ctx, 50*time.Millisecond)
				defer cancel()
			}
			return next(ctx, call)
		}
	}
	agent := newAgent(t, allowing(child("s", "plain")), heddle.Options{ToolMiddleware: []tool.Middleware{hurry}})
	pid := agent.Want("mcp__s__pid", `{}`, "").Text()
	agent.WantError("mcp__s__sleep", `{}`, "outcome is unknown")
	agent.Want("mcp__s__pid", `{}`, pid)
}

func TestHeadersGoToTheServerAlone(t *testing.T) {
	handler := newHandler(nil)
	guarded := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer s3cret" {
			t.Errorf("%s without the header", r.Method)
		}
		handler.ServeHTTP(w, r)
	}))
	elsewhere := serve(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a redirect was followed") }))
	moved := serve(t, http.RedirectHandler(elsewhere, http.StatusTemporaryRedirect))
	dropping := serve(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	headers := map[string]string{"Authorization": "Bearer ${env:TOKEN}"}
	agent := newAgent(t, allowing(
		mcp.Server{Name: "guarded", URL: guarded, Headers: headers},
		mcp.Server{Name: "moved", URL: moved, Headers: headers},
		mcp.Server{Name: "dropping", URL: dropping + "/${TOKEN}/mcp?key=${TOKEN}"},
	), heddle.Options{Env: map[string]string{"TOKEN": "s3cret"}})
	agent.Want("mcp__guarded__pid", `{}`, "")
	if got := problems(t, agent); !strings.Contains(got, "another origin") || !strings.Contains(got, `"dropping"`) || strings.Contains(got, "s3cret") {
		t.Errorf("the problems are %q", got)
	}
}

func TestACallOnAForgottenSessionIsMadeOnANewOne(t *testing.T) {
	server := newServer("plain")
	handler := sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, nil)
	url := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet { // with no stream open, only the call can find out
			w.WriteHeader(http.StatusMethodNotAllowed)
			return
		}
		handler.ServeHTTP(w, r)
	}))
	agent := newAgent(t, allowing(mcp.Server{Name: "s", URL: url}), heddle.Options{})
	for session := range server.Sessions() {
		expect.NoError(t, session.Close())
	}
	agent.Want("mcp__s__structured", `{}`, "42")
}

func TestDeferredToolsAreFoundAndSurviveARestart(t *testing.T) {
	size := func(agent plugintest.Puppet) int {
		request := agent.Say("Hello")
		body, err := json.Marshal([]any{request.System, request.Tools, request.Messages})
		expect.NoError(t, err)
		return len(body)
	}
	options, path := allowing(child("s", "many")), filepath.Join(t.TempDir(), "store.db")
	start := func() (agent plugintest.Puppet, stop func()) {
		store, err := sqlite.Open(t.Context(), path, sqlite.Options{})
		expect.NoError(t, err)
		agent = newAgent(t, options, heddle.Options{Store: store, Budget: window.Budget{DeferTools: true}})
		return agent, func() { expect.NoError(t, errors.Join(agent.Agent.Close(t.Context()), store.Close())) }
	}
	agent, stop := start()
	deferred, shown := size(agent), size(newAgent(t, options, heddle.Options{}))
	t.Logf("the first request has %d bytes, and %d with all tools shown", deferred, shown)
	if tools := len(agent.Agent.Plugins().List()[0].Tools); tools != 300 || deferred*10 > shown {
		t.Errorf("%d tools; the request is more than a tenth", tools)
	}
	agent.WantError("mcp__s__report217", `{}`, "tool_search")
	agent.Want("tool_search", `{"queries":["report217"]}`, "mcp__s__report217")
	if !offers(agent.Request(), "mcp__s__report217") {
		t.Error("the step after the search does not offer the tool")
	}
	agent.Want("mcp__s__report217", `{"region":"eu"}`, "")
	stop()

	agent, stop = start()
	defer stop()
	agent.Want("mcp__s__report217", `{"region":"eu"}`, "")
	agent.WantError("mcp__s__pid", `{}`, "tool_search")
}

func TestNewRefusesUnclearOptions(t *testing.T) {
	for want, options := range map[string]mcp.Options{
		"named like those of": {Servers: []mcp.Server{child("a b", ""), child("a_b", "")}},
		"no name":             {Servers: []mcp.Server{{Command: os.Args[0]}}},
		"invalid pattern":     {Allow: []string{"s/["}},
		"negative":            {CallTimeout: -1},
	} {
		if _, err := mcp.New(options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
