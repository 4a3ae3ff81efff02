package main

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/client"
	"github.com/heddle/heddle/internal/testkit/apitest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/internal/testkit/pgtest"
	"github.com/heddle/heddle/schedule"
	"github.com/heddle/heddle/state"
	"github.com/heddle/heddle/tool"
	"github.com/heddle/heddle/window"
)

const plantedCard = "4000 0566 5566 5556"

// waysIn names each way by which plantCards brings in a card number. The name stands just before the number.
var waysIn = []string{
	"instruction", "pushed", "prompt", "background", "state", "queued", "steering", "reply", "reasoning", "arguments", "file", "result",
	"answer", "edited", "external", "written", "rejection", "memory", "scheduled", "payload", "goal", "imported",
	"signal", "workflow", "workflow-state", "claimed", "claimed-write",
	"agui-history", "agui-prompt", "agui-context", "agui-state", "cli-prompt", "cli-stdin", "cli-attachment", "cli-state",
}

func planted(way string) string { return way + ": " + plantedCard }

func plantedJSON(name, way string) string { return fmt.Sprintf(`{%q:%q}`, name, planted(way)) }

// cardModel makes a call of each kind for the prompt, and says a card number in every reply.
func cardModel() *apitest.Server {
	return apitest.NewFunc(func(r *apitest.Request) apitest.Reply {
		reply := apitest.Reply{Text: planted("reply") + strings.Repeat(", and so on", 30), Reasoning: planted("reasoning")}
		if r.Step() == 0 && strings.Contains(string(r.Body), `"prompt: `) {
			reply.Calls = []apitest.Call{
				{Name: "read_file", Arguments: `{"path":"customers.txt"}`},
				{Name: "effect", Arguments: fmt.Sprintf(`{"name":%q,"say":%q}`, planted("arguments"), planted("result"))},
				{Name: "memory_remember", Arguments: plantedJSON("text", "memory")},
				{Name: "ask_question", Arguments: `{"question":"Which card?"}`},
				{Name: "lookup", Arguments: `{}`}, {Name: "charge", Arguments: `{}`}, {Name: "refund", Arguments: `{}`},
			}
		}
		return reply
	})
}

// plantCards uses the binary in every way that brings text in. It returns all that could be read back, by where it was.
func plantCards(t *testing.T, f fixture) map[string]string {
	seen := map[string]string{}
	f.Write("customers.txt", planted("file"))
	f.Write("receipt.txt", planted("cli-attachment"))
	out := f.Pipe(planted("cli-stdin"), "run", "-s", "cli", "--events", "--attach", "receipt.txt", "--state", plantedJSON("a", "cli-state"), planted("cli-prompt"), "-").Expect(0)
	seen["the events"] += out.Stdout + out.Stderr
	export := f.Run("sessions", "export", "cli").Expect(0).Stdout
	f.Pipe(strings.ReplaceAll(export, "cli-prompt", planted("imported")), "sessions", "import", "--id", "imported").Expect(0)

	s := f.serve(t, "--verbose")
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	agent := expect.Value(client.Dial(ctx, s.HTTP, client.Options{Token: s.Token}))(t)
	defer agent.Close()
	session := expect.Value(agent.Sessions().Create(ctx, heddle.SessionOptions{ID: "s1", Instruction: planted("instruction")}))(t)
	follow := func(run *client.Run, err error) heddle.Result {
		t.Helper()
		for e, err := range expect.Value(run, err)(t).Events(ctx) {
			seen["the events"] += string(expect.Value(json.Marshal(expect.Value(e, err)(t)))(t))
			seen["the deltas"] += e.Text
		}
		return expect.Value(run.Wait(ctx))(t)
	}
	expect.NoError(t, session.SetContext(ctx, []window.Contribution{{Key: "page", Text: planted("pushed")}}))
	initial := expect.Value(state.New(map[string]any{"a": planted("state"), "number": 4000056655665556}))(t)
	result := follow(session.Prompt(ctx, heddle.Prompt{Text: planted("prompt"), Background: planted("background"), State: initial}))

	_, overRPC := remoteSession(t, s.RPC, s.Token)
	expect.Value(overRPC.Prompt(ctx, heddle.Text(planted("steering"))))(t)
	queued := expect.Value(session.Prompt(ctx, heddle.Prompt{Text: planted("queued"), FollowUp: true}))(t)
	var withInbox strings.Builder
	expect.NoError(t, session.Export(ctx, &withInbox))
	seen["the exports"] += withInbox.String()

	for len(result.Pending) > 0 {
		pending := result.Pending[0]
		answer := tool.Answer{Result: json.RawMessage(plantedJSON("a", "external")), Writes: []state.Write{state.Put("b", planted("written"))}}
		switch {
		case pending.Kind == tool.WaitQuestion:
			answer = tool.TextAnswer(planted("answer"))
		case pending.Tool == "refund":
			answer = tool.Answer{Decision: tool.Reject, Error: planted("rejection")}
		case pending.Kind == tool.WaitApproval:
			answer = tool.Answer{Decision: tool.Approve, Arguments: json.RawMessage(plantedJSON("a", "edited"))}
		}
		result = follow(session.Answer(ctx, pending.ID, answer))
	}
	follow(queued, nil)

	for _, session := range []*client.Session{session, overRPC} {
		expect.NoError(t, session.Signal(ctx, heddle.Signal{Name: "paid", Value: json.RawMessage(plantedJSON("a", "signal"))}))
		workflow := heddle.Workflow{Tool: "lookup", Arguments: json.RawMessage(plantedJSON("a", "workflow"))}
		workflow.State = expect.Value(state.New(map[string]any{"a": planted("workflow-state")}))(t)
		follow(session.Call(ctx, workflow))
		claimed := expect.Value(agent.Claim(ctx, heddle.ClaimOptions{Tools: []string{"lookup"}, Lease: time.Hour}))(t)[0]
		seen["the claims"] += string(claimed.Arguments)
		follow(session.Answer(ctx, claimed.ID, tool.Answer{
			Claim: claimed.Claim, Result: json.RawMessage(plantedJSON("a", "claimed")), Writes: []state.Write{state.Put("b", planted("claimed-write"))},
		}))
	}

	goal := func(way string) json.RawMessage {
		return fmt.Appendf(nil, `{"session_id":"cli","objective":%q,"max_rounds":1}`, planted(way))
	}
	expect.Value(agent.Schedule().Add(ctx, schedule.Spec{SessionID: "s1", Text: planted("scheduled"), Delay: schedule.Duration(time.Hour)}))(t)
	expect.Value(agent.Schedule().Add(ctx, schedule.Spec{Plugin: "goal", Action: "set", Payload: goal("payload"), Delay: schedule.Duration(time.Hour)}))(t)
	expect.Value(agent.Plugins().RunAction(ctx, "goal", "set", goal("goal")))(t)
	seen["the events"] += postAGUI(ctx, t, s)

	page := expect.Value(agent.Sessions().List(ctx, heddle.ListOptions{}))(t)
	seen["the titles"] = fmt.Sprint(page)
	s.Kill() // so that SQLite's log stays as it is
	seen["the log"] = s.Stderr()
	return seen
}

func postAGUI(ctx context.Context, t *testing.T, s served) string {
	body := fmt.Sprintf(`{"threadId":"agui","runId":"r","state":%s,"context":[{"description":"page","value":%q}],"messages":[
		{"id":"1","role":"user","content":%q},{"id":"2","role":"assistant","content":"yes"},{"id":"3","role":"user","content":%q}]}`,
		plantedJSON("a", "agui-state"), planted("agui-context"), planted("agui-history"), planted("agui-prompt"))
	req := expect.Value(http.NewRequestWithContext(ctx, http.MethodPost, s.HTTP+"/v1/ag-ui", strings.NewReader(body)))(t)
	req.Header = http.Header{"Authorization": {"Bearer " + s.Token}, "Content-Type": {"application/json"}}
	response, err := http.DefaultClient.Do(req)
	expect.NoError(t, err)
	defer response.Body.Close()
	stream := string(expect.Value(io.ReadAll(response.Body))(t))
	expect.Contains(t, stream, "RUN_FINISHED")
	return stream
}

func filesIn(t *testing.T, dir string) (all string) {
	expect.NoError(t, filepath.WalkDir(dir, func(path string, entry os.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			all += string(expect.Value(os.ReadFile(path))(t))
		}
		return err
	}))
	return all
}

// The case without redaction shows that each way does bring a number in, and that the search finds one.
func TestAPlantedCardIsInNoStoreFileExportEventOrRequest(t *testing.T) {
	for _, c := range []struct{ name, keys, stored string }{
		{"sqlite", "redact: {cards: true}", "[card]"},
		{"postgres", "redact: {cards: true}\nsession: {backend: postgres, url_env: DATABASE}", "[card]"},
		{"without redaction", "", plantedCard},
	} {
		t.Run(c.name, func(t *testing.T) {
			f := newFixture(t, cardModel(), c.keys+"\nmemory: true\ngoal: true"+effectTools(t)+
				"  external: [{name: lookup}, {name: charge, permission: confirm}, {name: refund, permission: confirm}]")
			readStore := func() string { return filesIn(t, f.Home) }
			if c.name == "postgres" {
				server := pgtest.Start(t)
				database := server.Database(t)
				f.Env = append(f.Env, "DATABASE="+database)
				readStore = func() string { return string(server.Dump(t, database)) }
			}
			seen := plantCards(t, f)
			seen["the store"] = readStore()
			for _, id := range []string{"s1", "cli", "imported", "agui"} {
				seen["the exports"] += f.Run("sessions", "export", id).Expect(0).Stdout
			}
			for _, request := range f.server.Requests() {
				seen["the requests"] += string(request.Body)
			}
			has := func(where, text string) bool { // pg_dump writes bytes in hex
				return strings.Contains(seen[where], text) || strings.Contains(seen[where], hex.EncodeToString([]byte(text)))
			}
			for _, way := range waysIn {
				if !has("the store", way+": "+c.stored) {
					t.Errorf("the store lacks %q", way+": "+c.stored)
				}
			}
			for where := range seen {
				leaks := has(where, "0566 5566") || has(where, "4000056655665556")
				if want := c.keys == "" && where != "the log"; leaks != want {
					t.Errorf("the number is in %s: %t", where, leaks)
				}
			}
		})
	}
}

func TestACardInAnIdentifierIsRefusedOnBothTransports(t *testing.T) {
	f := newFixture(t, echo(), "redact: {cards: true}")
	f.Run("run", "--meta", "note="+plantedCard, "hello").Expect(exitUsage, "holds a card number")
	s := f.serve(t)
	for _, address := range []string{s.HTTP, s.RPC} {
		ctx, session := remoteSession(t, address, s.Token)
		if _, err := session.Prompt(ctx, heddle.Prompt{Text: "hello", IdempotencyKey: plantedCard}); !errors.Is(err, heddle.ErrBlocked) {
			t.Errorf("%s: got %v", address, err)
		}
		expect.Equal(t, errors.Is(session.Signal(ctx, heddle.Signal{Name: plantedCard}), heddle.ErrBlocked), true, "a name in the path is blocked")
	}
	s.Kill()
	expect.Equal(t, strings.Contains(filesIn(t, f.Home)+s.Stderr(), plantedCard), false)
}
