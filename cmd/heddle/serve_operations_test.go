package main

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/client"
	"github.com/heddle/heddle/internal/testkit/apitest"
	"github.com/heddle/heddle/internal/testkit/expect"
)

// ask sends a request that must get the status, and returns the body of the answer.
func (s served) ask(t *testing.T, status int, token, method, path, body string) string {
	t.Helper()
	req := expect.Value(http.NewRequestWithContext(t.Context(), method, s.HTTP+path, strings.NewReader(body)))(t)
	req.Header.Set("Authorization", "Bearer "+token)
	req.Header.Set("Content-Type", "application/json")
	resp, err := http.DefaultClient.Do(req)
	expect.NoError(t, err)
	defer resp.Body.Close()
	answer := string(expect.Value(io.ReadAll(resp.Body))(t))
	expect.Equal(t, resp.StatusCode, status, answer)
	return answer
}

func TestServeHasMetricsForPrometheus(t *testing.T) {
	server := apitest.New(apitest.Text("hi"), apitest.Error(401, "no"), apitest.Calling("ask_question", `{"question":"Which?"}`))
	s := newFixture(t, server, "tools: {builtin: [human.ask]}").serve(t)
	s.ask(t, 200, "", "GET", "/readyz", "")
	s.ask(t, 401, "", "GET", "/metrics", "")
	ctx, session := remoteSession(t, s.HTTP, s.Token)
	for range 3 {
		_, _ = expect.Value(session.Prompt(ctx, heddle.Text("go")))(t).Wait(ctx) // the metrics tell how each went
	}
	for range 2 {
		expect.Value(session.Prompt(ctx, heddle.Prompt{Text: "later", FollowUp: true}))(t)
	}

	page := s.ask(t, 200, s.Token, "GET", "/metrics", "")
	const agent = `gen_ai_agent_name="assistant"`
	for _, line := range []string{
		`heddle_runs_total{` + agent + `,stop_reason="completed"} 1`, `heddle_runs_total{` + agent + `,stop_reason="failed"} 1`,
		`heddle_runs_total{` + agent + `,stop_reason="cancelled"} 0`, `heddle_queue_depth{` + agent + `} 2`,
		`heddle_runs_waiting{` + agent + `} 1`, `heddle_runs_parked{` + agent + `} 0`, `heddle_runs_working{` + agent + `} 0`,
	} {
		expect.Contains(t, page, "\n"+line+"\n")
	}
	if problems, err := promlint.New(strings.NewReader(page)).Lint(); err != nil || len(problems) > 0 {
		t.Errorf("Prometheus finds %v, %v", problems, err)
	}
}

func TestServeLogsFailedRunsAndRefusals(t *testing.T) {
	const forged = "\nlevel=ERROR msg=forged \x1b[2J\u009b\u202e"
	for _, format := range []string{"text", "json"} {
		t.Run(format, func(t *testing.T) {
			f := newFixture(t, apitest.New(apitest.Text("fine"), apitest.Error(401, "the key sk-secret-of-the-provider is no good"+forged)), "")
			f.Env = append(f.Env, "OPENAI_API_KEY=sk-secret-of-the-provider")
			f.Write("agent.yaml", strings.Replace(f.Read("agent.yaml"), "name: test,", "name: test, api_key_env: OPENAI_API_KEY,", 1))
			s := f.serve(t, "--log-format", format)
			ctx, session := remoteSession(t, s.HTTP, s.Token)
			expect.Value(expect.Value(session.Prompt(ctx, heddle.Text("a secret prompt")))(t).Wait(ctx))(t)
			failed, _ := expect.Value(session.Prompt(ctx, heddle.Text("a secret prompt")))(t).Wait(ctx)
			s.ask(t, 401, "a-secret-guess", "GET", "/v1/sessions?key=secret", "")
			s.ask(t, 404, s.Token, "GET", "/v1/"+s.Token+"/%0Alevel=ERROR%1B%C2%9B%E2%80%AE", "")
			s.ask(t, 400, s.Token, "PATCH", "/v1/env", `{"KEY=secret": "x"}`)
			rpc := expect.Value(client.Dial(ctx, s.RPC, client.Options{Token: s.Token}))(t)
			defer rpc.Close()
			_, missing := rpc.Sessions().Get(ctx, "nobody")
			_, wrong := client.Dial(ctx, s.RPC, client.Options{Token: "a-secret-guess"})
			expect.Equal(t, missing != nil && wrong != nil, true, "whether both calls were refused")
			s.terminate(t)
			s.Wait().Expect(0)

			log := s.Stderr()
			expect.Contains(t, log, failed.RunID, "model_auth", "is no good", "GET /v1/sessions", "PATCH /v1/env", "JSON-RPC sessions.get")
			expect.Equal(t, strings.Count(log, "a run failed"), 1, log)
			expect.Equal(t, strings.Count(log, "unauthorized"), 2, log)
			for _, text := range []string{"secret", s.Token, "\nlevel=", "\x1b", "\u009b", "\u202e"} {
				expect.Equal(t, strings.Contains(log, text), false, "whether "+text+" is in "+log)
			}
			for line := range strings.Lines(log) {
				expect.Equal(t, json.Valid([]byte(line)), format == "json", "whether this is JSON: "+line)
			}
		})
	}
}

func TestServeFailsInItsLogFormat(t *testing.T) {
	f := newFixture(t, echo(), "")
	f.Run("serve", "--log-format", "xml").Expect(2, "text or json")
	f.Run("serve", "--log-format", "json", "--http", "nowhere").Expect(2, `"level":"ERROR","msg":"--http takes`)
}

func TestListsFilterOnEverySurface(t *testing.T) {
	f := newFixture(t, apitest.New(apitest.Error(401, "no"), apitest.Text("hi")), "")
	f.Run("run", "-s", "bad", "go").Expect(1)
	f.Run("run", "-s", "good", "go").Expect(0)
	f.Run("sessions", "list", "--stop-reason", "failed", "--updated-after", "24h").Expect(0, "bad", "failed")
	f.Run("sessions", "list", "--updated-before", "2001-01-01").Expect(0, "No sessions")
	f.Run("sessions", "list", "--updated-before", "7d").Expect(0, "No sessions")
	f.Run("sessions", "list", "--updated-after", "7d").Expect(0, "good")
	f.Run("sessions", "list", "--updated-before", "soon").Expect(2, "an age such as")

	s, bad := f.serve(t), f.show("bad").UpdatedAt
	expect.Contains(t, s.ask(t, 400, s.Token, "GET", "/v1/sessions?updated_after=today", ""), "updated_after must be a time")
	for _, address := range []string{s.HTTP, s.RPC} {
		agent := expect.Value(client.Dial(t.Context(), address, client.Options{Token: s.Token}))(t)
		for want, opts := range map[string]heddle.ListOptions{"bad": {StopReason: heddle.StopFailed}, "good": {UpdatedAfter: bad}} {
			if page := expect.Value(agent.Sessions().List(t.Context(), opts))(t); len(page.Items) != 1 || page.Items[0].ID != want {
				t.Errorf("%s: got %+v, want only %s", address, page.Items, want)
			}
		}
		expect.NoError(t, agent.Close())
	}
}
