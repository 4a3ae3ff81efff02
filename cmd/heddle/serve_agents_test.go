package main

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/testkit/apitest"
	"github.com/heddle/heddle/internal/testkit/bintest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/internal/testkit/pgtest"
)

var bothAgents = []string{"--agent", "a.yaml", "--agent", "b.yaml"}

// writeAgent writes NAME.yaml, for an agent whose model has the same name. It lists the model quick.
func (f fixture) writeAgent(name, more string) {
	f.Write(name+".yaml", fmt.Sprintf("name: %s\nmodel: {name: %[1]s, base_url: %q}\nmodels: {quick: {name: small, base_url: %[2]q}}\n%s", name, f.server.URL, more))
}

// namesModel answers with the name of the model that was asked.
func namesModel() *apitest.Server {
	return apitest.NewFunc(func(r *apitest.Request) apitest.Reply { return apitest.Text("by " + r.Model) })
}

func (s served) send(t *testing.T, method, path string) (status int, body string) {
	req := expect.Value(http.NewRequestWithContext(t.Context(), method, s.HTTP+path, nil))(t)
	req.Header.Set("Authorization", "Bearer "+s.Token)
	resp, err := http.DefaultClient.Do(req)
	expect.NoError(t, err)
	defer resp.Body.Close()
	return resp.StatusCode, string(expect.Value(io.ReadAll(resp.Body))(t))
}

func (s served) reply(t *testing.T, address string) string {
	ctx, session := remoteSession(t, address, s.Token)
	return expect.Value(expect.Value(session.Prompt(ctx, heddle.Text("hi")))(t).Wait(ctx))(t).Text
}

// onEachStore gives a test the key session for SQLite, and for PostgreSQL.
func onEachStore(t *testing.T, model func() *apitest.Server, test func(t *testing.T, f fixture, session string)) {
	t.Run("sqlite", func(t *testing.T) { test(t, newFixture(t, model(), ""), "") })
	t.Run("postgres", func(t *testing.T) {
		f := newFixture(t, model(), "")
		f.Env = append(f.Env, "DATABASE="+pgtest.Start(t).Database(t))
		test(t, f, "session: {backend: postgres, url_env: DATABASE}\n")
	})
}

func TestServeSeveralAgents(t *testing.T) {
	onEachStore(t, namesModel, func(t *testing.T, f fixture, session string) {
		f.writeAgent("a", session)
		f.writeAgent("b", "")
		s := f.serve(t, bothAgents...)
		expect.Equal(t, s.Agents, []string{"a", "b"})
		b := s.dial(t, s.HTTP+"/agents/b")
		expect.Value(b.Sessions().Create(t.Context(), heddle.SessionOptions{ID: "s1", Model: "quick"}))(t)
		expect.Equal(t, s.reply(t, s.HTTP), "by a")
		expect.Equal(t, s.reply(t, s.HTTP+"/agents/a"), "by a")
		expect.Equal(t, s.reply(t, s.RPC+"/agents/b"), "by small")
		_, metrics := s.send(t, http.MethodGet, "/metrics")
		expect.Contains(t, metrics, `heddle_runs_working{gen_ai_agent_name="a"`, `heddle_runs_working{gen_ai_agent_name="b"`)

		f.writeAgent("a", session+"system: New.\n")
		f.writeAgent("b", "auth: {cors: ['https://app.test']}\n")
		expect.Contains(t, fmt.Sprint(b.Reload(t.Context())), "b.yaml:4: auth.cors: differs")
		expect.Equal(t, expect.Value(s.dial(t, s.HTTP).Instruction(t.Context()))(t), "", "a's instruction after b's mistake")
		f.writeAgent("b", "system: New.\n")
		expect.NoError(t, s.dial(t, s.HTTP).Reload(t.Context()))
		for _, name := range s.Agents {
			s.reply(t, s.HTTP+"/agents/"+name)
			expect.Equal(t, f.lastRequest().System, "New.", name)
		}
		s.terminate(t)
		s.Wait().Expect(0, `agent=b request="POST /agents/b/v1/reload"`)

		stored := bintest.JSON[shown](f.Run("-c", "a.yaml", "sessions", "show", "s1", "--agent", "b", "--json").Expect(0))
		expect.Equal(t, stored.Messages, 4)
		expect.Equal(t, stored.Model, "quick")
	})
}

func TestSeveralAgentsDrainTogetherAndAllResume(t *testing.T) {
	model := func() *apitest.Server {
		return apitest.NewFunc(func(r *apitest.Request) apitest.Reply {
			if r.Last().Text == "work" {
				return apitest.Calling("effect", `{"name":"`+r.Model+`","gate":"go"}`)
			}
			return apitest.Text("done")
		})
	}
	onEachStore(t, model, func(t *testing.T, f fixture, session string) {
		f.writeAgent("a", session+effectTools(t))
		f.writeAgent("b", session+effectTools(t))
		s := f.serve(t, append(bothAgents, "--drain-timeout", "5m")...)
		for _, name := range s.Agents {
			ctx, session := remoteSession(t, s.HTTP+"/agents/"+name, s.Token)
			for e, err := range expect.Value(session.Prompt(ctx, heddle.Text("work")))(t).Events(ctx) {
				if expect.NoError(t, err); e.Type == heddle.EventCallStarted {
					break
				}
			}
		}
		s.terminate(t)
		for _, name := range s.Agents {
			expect.Eventually(t, name+" closes while both calls run", func() bool {
				status, _ := s.send(t, http.MethodPost, "/agents/"+name+"/v1/sessions")
				return status == http.StatusServiceUnavailable
			})
		}
		status, _ := s.send(t, http.MethodGet, "/readyz")
		expect.Equal(t, status, http.StatusServiceUnavailable)
		f.Write("go", "")
		s.Wait().Expect(0)
		expect.Equal(t, len(f.server.Requests()), 2, "the requests before the restart")

		f.serve(t, bothAgents...)
		expect.Eventually(t, "both runs to resume unasked", func() bool { return len(f.server.Requests()) == 4 })
		for _, r := range f.server.Requests()[2:] {
			expect.Contains(t, string(r.Body), "did "+r.Model)
		}
	})
}

func TestTheActiveAgentLastsThroughAFailover(t *testing.T) {
	model := apitest.NewFunc(func(r *apitest.Request) apitest.Reply {
		switch {
		case r.Last().Text == "work":
			return apitest.Calling("transfer_to_billing", `{}`)
		case strings.Contains(r.Last().Text, "was handed to"):
			return apitest.Calling("repeatable", `{"name":"refund","gate":"go"}`)
		default:
			return apitest.Text("by " + r.Model)
		}
	})
	f := newFixture(t, model, "handoffs: [billing.yaml]\nsession: {backend: postgres, url_env: DATABASE, lease_seconds: 3}\n")
	f.Env = append(f.Env, "DATABASE="+pgtest.Start(t).Database(t))
	f.writeAgent("billing", effectTools(t))
	first := f.serve(t)
	ctx, session := remoteSession(t, first.HTTP, first.Token)
	expect.Value(session.Prompt(ctx, heddle.Text("work")))(t)
	expect.Eventually(t, "billing's call", func() bool { return f.Read("effects") != "" })

	second := f.serve(t)
	first.Kill()
	f.Write("go", "")
	expect.Eventually(t, "the run to go on unasked", func() bool { return strings.Contains(f.lastRequest().Last().Text, "did refund") })
	ctx, session = remoteSession(t, second.HTTP, second.Token)
	result := expect.Value(expect.Value(session.Resume(ctx))(t).Wait(ctx))(t)
	expect.Equal(t, []string{result.Agent, result.Text}, []string{"billing", "by billing"})

	third := f.serve(t)
	_, elsewhere := remoteSession(t, third.RPC, third.Token)
	expect.NoError(t, elsewhere.Rename(ctx, "A refund"))
	expect.Value(elsewhere.Rewind(ctx, 0))(t)
	expect.Equal(t, second.reply(t, second.HTTP), "by test", "after a rewind on another node")
	expect.NoError(t, elsewhere.HandOff(ctx, "billing", ""))
	expect.Equal(t, second.reply(t, second.HTTP), "by billing", "after a hand-off on another node")
	expect.Equal(t, expect.Value(session.Info(ctx))(t).Title, "A refund")
}

func TestServeRefusesAgentsThatDoNotFit(t *testing.T) {
	f := newFixture(t, namesModel(), "")
	f.writeAgent("a", "")
	f.writeAgent("b", "")
	serve := func(args ...string) bintest.Output {
		return f.Run(append([]string{"serve", "--http", "0"}, args...)...)
	}
	serve("--agent", "a.yaml", "--agent", "a.yaml").Expect(2, `already has an agent named "a"`)
	serve("--agent", "a.yaml", "--agent", "").Expect(2, "--agent is empty")
	serve("--agent", "a.yaml", "--agent", "c.yaml").Expect(2, "c.yaml: there is no such file")
	serve("-c", "a.yaml", "--agent", "b.yaml").Expect(2, "cannot be used together")

	f.Run("-c", "a.yaml", "-c", "b.yaml", "run", "hi").Expect(0, "by b", "-c is repeated", "--agent FILE")
	f.serve(t, bothAgents...).Await("agent b: The sessions in")
}

func TestASessionKeepsTheModelThatItNamed(t *testing.T) {
	f := newFixture(t, namesModel(), "")
	f.writeAgent("a", "")
	run := func(args ...string) bintest.Output {
		return f.Run(append([]string{"-c", "a.yaml", "run", "hi"}, args...)...)
	}
	run("-s", "s1", "--session-model", "quick").Expect(0, "by small")
	run("-s", "s1").Expect(0, "by small")
	run("-s", "s1", "--session-model", "other").Expect(2, "cannot change")
	run("--session-model", "other").Expect(2, `["quick"]`)
	f.Write("chat.json", `[{"role":"user","content":"hello"},{"role":"assistant","content":"hello"}]`)
	f.Run("-c", "a.yaml", "sessions", "import", "chat.json", "--format", "openai", "--id", "s2", "--session-model", "quick").Expect(0)
	run("-s", "s2").Expect(0, "by small")
	run("-m", "quick").Expect(2, "--session-model")
	f.Write("a.yaml", fmt.Sprintf("name: a\nmodel: {name: a, base_url: %q}\n", f.server.URL))
	run("-s", "s1").Expect(0, "by a", "no longer listed")
}

func TestASessionNeedsOnlyTheKeyOfTheModelThatItNamed(t *testing.T) {
	f := newFixture(t, namesModel(), "")
	f.Write("agent.yaml", fmt.Sprintf(`model: {name: large, base_url: %q, headers_env: {X-Key: LARGE_KEY}}
models: {quick: {name: small, base_url: %[1]q}, locked: {name: other, base_url: %[1]q, headers_env: {X-Key: OTHER_KEY}}}
`, f.server.URL))
	f.Run("run", "hi", "-s", "s1", "--session-model", "quick").Expect(0, "by small")
	f.Run("run", "hi", "--continue").Expect(0, "by small")
	expect.Contains(t, f.Run("run", "hi").Stderr, "set LARGE_KEY")
	f.Write(".env", "LARGE_KEY=key\n")
	expect.Contains(t, f.Run("run", "hi", "--session-model", "locked").Stderr, "set OTHER_KEY")
	expect.Equal(t, len(bintest.JSON[heddle.SessionPage](f.Run("sessions", "list", "--json").Expect(0)).Items), 1, "the sessions")
}

func TestASubagentsSessionsAreReadWithItsParentsFile(t *testing.T) {
	model := apitest.New(apitest.Calling("helper", `{"task":"count"}`), apitest.Text("seven"), apitest.Text("done"))
	f := newFixture(t, model, "subagents: [{path: helper.yaml, description: Helps., permission: allow}]\n")
	f.writeAgent("helper", "")
	f.Run("run", "-s", "s1", "work").Expect(0)

	children := bintest.JSON[heddle.SessionPage](f.Run("sessions", "list", "--agent", "helper", "--json").Expect(0)).Items
	expect.Equal(t, len(children), 1)
	id := children[0].ID
	f.Run("sessions", "show", id).Expect(0, "seven", "s1 of assistant")
	f.Run("sessions", "show", "--continue", "--agent", "assistant/helper").Expect(0, "seven")
	f.Run("sessions", "export", id).Expect(0, "seven")
	expect.Equal(t, f.Run("explain", id, "--request").Expect(0).Stdout, string(model.Requests()[1].Body))
	f.Run("sessions", "list", "--agent", "helpr").Expect(2, "assistant/helper")
	f.Run("sessions", "show", "s1", "--agent", "helper").Expect(2, "sessions list --agent assistant/helper")
	f.Run("sessions", "fork", id).Expect(2, "does not exist")
}
