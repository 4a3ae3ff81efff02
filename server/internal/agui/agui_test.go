package agui_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/internal/testkit/testenv"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/server"
	"github.com/heddle/heddle/state"
	"github.com/heddle/heddle/tool"
	"github.com/heddle/heddle/toolkit/ask"
	"github.com/heddle/heddle/window"
)

const token = "secret"

// puppet does what the last line of the last prompt says. "call a {…}; b {…}"
// calls tools, and the reply to their results repeats them.
type puppet struct {
	// release lets a reply that was told to hold go on.
	release chan struct{}
	// stumbled holds the results to which a reply has failed once.
	stumbled *sync.Map
}

// stumbles has the errors with which the first reply to some results fails.
var stumbles = map[string]error{
	"added failure": errors.New("it failed once"),
	"added outage":  heddle.TryLater(errors.New("it is away"), time.Hour),
}

func (puppet) Name() string { return "puppet" }

func (p puppet) Stream(ctx context.Context, req *model.Request) iter.Seq2[model.Chunk, error] {
	return func(yield func(model.Chunk, error) bool) {
		last := req.Messages[len(req.Messages)-1]
		order := last.Text()[strings.LastIndex(last.Text(), "\n")+1:]
		turn := heddletest.Say("heard " + last.Text())
		switch verb, rest, _ := strings.Cut(order, " "); {
		case last.Role == model.RoleTool:
			var results []string
			for _, part := range last.Parts {
				results = append(results, part.Result.Text())
			}
			turn = heddletest.Say("got " + strings.Join(results, " | "))
			if _, again := p.stumbled.LoadOrStore(results[0], true); !again && stumbles[results[0]] != nil {
				turn = heddletest.Fail(stumbles[results[0]])
			}
		case verb == "call":
			parts := []model.Part{{Kind: model.KindReasoning, Text: "A tool is needed."}, model.TextPart("Calling.")}
			for call := range strings.SplitSeq(rest, "; ") {
				name, arguments, _ := strings.Cut(call, " ")
				parts = append(parts, heddletest.Call(name, arguments))
			}
			turn = heddletest.Reply(parts...)
		case verb == "show":
			shown, _ := json.Marshal(map[string]any{"snapshot": req.Snapshot, "messages": req.Messages})
			turn = heddletest.Say(string(shown))
		case verb == "fail":
			turn = heddletest.Fail(&model.Error{Provider: "puppet", Failure: model.FailureInvalid, Message: "told to fail"})
		case verb == "hold":
			yield(model.Chunk{Text: "first "}, nil)
			select {
			case <-p.release:
			case <-ctx.Done():
				yield(model.Chunk{}, ctx.Err())
				return
			}
			text := "first second"
			if rest == "retry" {
				text = "another"
				yield(model.Chunk{Reset: true}, nil)
			}
			yield(model.Chunk{Reply: &model.Reply{Parts: []model.Part{model.TextPart(text)}, Finish: model.FinishStop}}, nil)
			return
		}
		heddletest.NewModel(turn).Stream(ctx, req)(yield)
	}
}

func shopTools() []tool.Tool {
	type item struct {
		Name string `json:"name"`
	}
	type payment struct {
		Amount int `json:"amount"`
	}
	add := tool.New("add", "", func(_ context.Context, call *tool.Call, in item) (string, error) {
		cart.Write(call, []string{in.Name})
		call.Write(state.Delete("coupon"))
		call.Write(state.Put("last/added", in.Name))
		return "added " + in.Name, nil
	})
	pay := tool.New("pay", "", func(_ context.Context, _ *tool.Call, in payment) (payment, error) { return in, nil })
	pay.Policy = tool.Always(tool.Confirm)
	broken := tool.New("broken", "", func(context.Context, *tool.Call, struct{}) (string, error) { return "", errors.New("it broke") })
	ship := tool.Tool{Name: "ship", Durable: true, Run: func(ctx context.Context, call *tool.Call) (tool.Result, error) {
		if err := tool.Sleep(ctx, call, "pack", time.Millisecond); err != nil {
			return tool.Result{}, err
		}
		courier, err := tool.Await[string](ctx, call, "picked-up", time.Hour)
		return tool.Text("shipped by " + courier), err
	}}
	return []tool.Tool{add, pay, broken, ask.New(), ship, {Name: "print", Background: true}}
}

var cart = state.NewSlot("cart", state.Append[string]())

func serve(t *testing.T) (*heddle.Agent, string) {
	t.Helper()
	p := puppet{release: make(chan struct{}, 1), stumbled: &sync.Map{}}
	agent, err := heddle.New(heddle.Options{Model: p, Tools: shopTools(), Slots: []state.Declaration{cart}})
	if err != nil {
		t.Fatal(err)
	}
	handler, err := server.New(agent, server.Options{Token: token})
	if err != nil {
		t.Fatal(err)
	}
	mux := http.NewServeMux()
	mux.Handle("/", handler)
	mux.HandleFunc("/release", func(http.ResponseWriter, *http.Request) { p.release <- struct{}{} })
	web := httptest.NewServer(mux)
	t.Cleanup(func() {
		_ = agent.Close(t.Context()) // which has ended, so held replies are cancelled
		web.Close()
	})
	return agent, web.URL
}

func TestTheReferenceClient(t *testing.T) {
	node := testenv.Program(t, "node")
	modules := testenv.Variable(t, "HEDDLE_NODE_MODULES", "a node_modules folder with @ag-ui/client")
	_, url := serve(t)
	script := exec.CommandContext(t.Context(), node, "--test-reporter=spec", "testdata/client.cjs")
	script.Env = append(os.Environ(), "NODE_PATH="+modules, "HEDDLE_URL="+url, "HEDDLE_TOKEN="+token)
	output, err := script.CombinedOutput()
	if t.Logf("%s", output); err != nil {
		t.Fatal(err)
	}
}

func post(t *testing.T, url, body string) (status int, text string) {
	t.Helper()
	req, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, url+"/v1/ag-ui", strings.NewReader(body))
	req.Header = http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {"application/json"}}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	if err != nil {
		t.Fatal(err)
	}
	return resp.StatusCode, string(data)
}

func TestARunIsStreamedInOrder(t *testing.T) {
	_, url := serve(t)
	_, text := post(t, url, `{"threadId":"t","runId":"r","messages":[{"id":"u","role":"user","content":"call add {\"name\":\"tea\"}"}]}`)
	var types []string
	for _, piece := range strings.Split(text, `data: {"type":"`)[1:] {
		name, _, _ := strings.Cut(piece, `"`)
		types = append(types, name)
	}
	const message = "TEXT_MESSAGE_START TEXT_MESSAGE_CONTENT TEXT_MESSAGE_END "
	want := "RUN_STARTED STATE_SNAPSHOT REASONING_START REASONING_MESSAGE_START REASONING_MESSAGE_CONTENT REASONING_MESSAGE_END REASONING_END " +
		message + "TOOL_CALL_START TOOL_CALL_ARGS TOOL_CALL_END TOOL_CALL_RESULT STATE_DELTA " + message + "RUN_FINISHED"
	if got := strings.Join(slices.Compact(types), " "); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestBadRequestsAreRefusedAndCreateNothing(t *testing.T) {
	agent, url := serve(t)
	const head = `{"threadId":"t","runId":"r",`
	for body, want := range map[string]string{
		``:                      "threadId",
		`[]`:                    "the request cannot be a JSON array",
		`{"threadId":"t"}`:      "runId",
		head + `"messages":{}}`: "messages cannot be a JSON object",
		head + `"state":[1]}`:   "state must be a JSON object",
		head + `"messages":[{"id":"u","role":"user","content":7}]}`:                             "neither text nor a list",
		head + `"messages":[{"id":"u","role":"user","content":" "}]}`:                           "the prompt is empty",
		head + `"messages":[{"id":"u","role":"user","content":"hi"}],"tools":[{"name":"add"}]}`: "add",
		head + `"resume":[{"interruptId":"w","status":"resolved"}]}`:                            "not_found",
	} {
		if status, text := post(t, url, body); status/100 != 4 || !strings.Contains(text, want) {
			t.Errorf("%s: got %d %s, want %q", body, status, text, want)
		}
	}
	if page, err := agent.Sessions().List(t.Context(), heddle.ListOptions{}); err != nil || len(page.Items) > 0 {
		t.Errorf("the sessions are %v, %v", page.Items, err)
	}
}

func TestARefusedPromptLeavesTheContextAsItWas(t *testing.T) {
	agent, url := serve(t)
	post(t, url, `{"threadId":"t","runId":"r","messages":[{"id":"u","role":"user","content":"hi"}],"context":[{"value":"accepted"}]}`)
	status, text := post(t, url, `{"threadId":"t","runId":"r2","messages":[{"id":"v","role":"user","content":""}],"context":[{"value":"refused"}]}`)
	if status/100 != 4 {
		t.Fatalf("got %d %s", status, text)
	}
	session, err := agent.Sessions().Get(t.Context(), "t")
	if err != nil {
		t.Fatal(err)
	}
	run, err := session.Prompt(t.Context(), heddle.Text("show"))
	if err != nil {
		t.Fatal(err)
	}
	if result, err := run.Wait(t.Context()); err != nil || !strings.Contains(result.Text, "accepted") || strings.Contains(result.Text, "refused") {
		t.Errorf("the model saw %s (%v)", result.Text, err)
	}
}

func TestTheHostsContextStaysBesideTheClients(t *testing.T) {
	agent, url := serve(t)
	session, err := agent.Sessions().Open(t.Context(), "t")
	if err == nil {
		err = session.SetContext(t.Context(), []window.Contribution{{Key: "plan", Text: "premium"}})
	}
	for i := 0; i < 30 && err == nil; i++ { // which puts the context far from the journal's end
		var run *heddle.Run
		if run, err = session.Prompt(t.Context(), heddle.Text("hi")); err == nil {
			_, err = run.Wait(t.Context())
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	for _, page := range []string{"checkout", "basket"} {
		post(t, url, `{"threadId":"t","runId":"`+page+`","messages":[{"id":"u","role":"user","content":"hi"}],"context":[{"value":"`+page+`"}]}`)
	}
	if seen := lastSnapshot(t, session); !strings.Contains(seen, "premium") || !strings.Contains(seen, "basket") || strings.Contains(seen, "checkout") {
		t.Errorf("the model saw %s", seen)
	}
}

func TestARefusedAnswerLeavesTheContextAsItWas(t *testing.T) {
	agent, url := serve(t)
	post(t, url, `{"threadId":"t","runId":"r","messages":[{"id":"u","role":"user","content":"call pay {\"amount\":1}"}],"context":[{"value":"accepted"}]}`)
	session, err := agent.Sessions().Get(t.Context(), "t")
	if err != nil {
		t.Fatal(err)
	}
	info, err := session.Info(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	status, text := post(t, url, `{"threadId":"t","runId":"r2","context":[{"value":"refused"}],"resume":[{"interruptId":"`+info.Pending[0].ID+
		`","status":"resolved","payload":{"approved":true,"editedArgs":{"amount":"much"}}}]}`)
	if status != http.StatusBadRequest {
		t.Fatalf("got %d %s", status, text)
	}
	run, err := session.Answer(t.Context(), info.Pending[0].ID, tool.Answer{Decision: tool.Approve})
	if err == nil {
		_, err = run.Wait(t.Context())
	}
	if err != nil {
		t.Fatal(err)
	}
	if seen := lastSnapshot(t, session); !strings.Contains(seen, "accepted") || strings.Contains(seen, "refused") {
		t.Errorf("the model saw %s", seen)
	}
}

func lastSnapshot(t *testing.T, session *heddle.Session) string {
	t.Helper()
	info, err := session.Info(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	step, err := session.Explain(t.Context(), info.Steps-1)
	if err != nil {
		t.Fatal(err)
	}
	return step.Snapshot
}

func TestAnAttachmentThatCannotBeUsedBecomesANote(t *testing.T) {
	_, url := serve(t)
	const gif = "R0lGODlhADs" // unpadded
	for i, test := range []struct{ part, want string }{
		{`{"type":"document","source":{"type":"data","value":"AAAA","mimeType":"application/pdf"},"metadata":{"filename":"a.pdf"}}`, "(document, application/pdf, a.pdf) is left out"},
		{`{"type":"image","source":{"type":"url","value":"http://127.0.0.1:1/a.png?key=s3cret"},"metadata":7}`, "only if it is sent as data"},
		{`{"type":"image","source":{"type":"data","value":"?","mimeType":"image/png"}}`, "not base64"},
		{`{"type":"image","source":{"type":"data","value":"AAAA","mimeType":"image/png"}}`, "its data is not image/png"},
		{`{"type":"binary","mimeType":"audio/wav","data":"AAAA"}`, "(binary) is left out"},
		{`7`, "(of no known type) is left out"},
		{`{"type":"image","source":{"type":"url","value":"data:image/gif;base64,` + gif + `"}}`, gif + "="},
	} {
		head := fmt.Sprintf(`{"threadId":"t%d","messages":[{"id":"u","role":"user","content":[{"type":"text","text":"my words"},%s]}`, i, test.part)
		if status, text := post(t, url, head+`],"runId":"r"}`); status != http.StatusOK || !strings.Contains(text, "RUN_FINISHED") {
			t.Fatalf("%s: got %d %s", test.part, status, text)
		}
		post(t, url, head+`,{"id":"a","role":"assistant"},{"id":"v","role":"user","content":"show"}],"runId":"r2"}`)
		_, text := post(t, url, fmt.Sprintf(`{"threadId":"t%d","runId":"r3"}`, i))
		if !strings.Contains(text, "my words") || !strings.Contains(text, test.want) || strings.Contains(text, "s3cret") {
			t.Errorf("%s: the conversation is %s, want %q", test.part, text, test.want)
		}
	}
}

func TestAMessageThatWasRefusedDoesNotFailTheNext(t *testing.T) {
	_, url := serve(t)
	status, text := post(t, url, `{"threadId":"t","runId":"r","messages":[{"id":"u","role":"user","content":7},{"id":"v","role":"user","content":"hi"}]}`)
	if status != http.StatusOK || !strings.Contains(text, "RUN_FINISHED") {
		t.Errorf("got %d %s", status, text)
	}
}

func TestAnImageInAClientsResultBecomesANote(t *testing.T) {
	_, url := serve(t)
	_, text := post(t, url, `{"threadId":"t","runId":"r","tools":[{"name":"snap"}],"messages":[{"id":"u","role":"user","content":"call snap {}"}]}`)
	_, id, _ := strings.Cut(text, `"toolCallId":"`)
	id, _, _ = strings.Cut(id, `"`)
	status, text := post(t, url, `{"threadId":"t","runId":"r2","messages":[{"id":"m","role":"tool","toolCallId":"`+id+
		`","content":[{"type":"text","text":"taken"},{"type":"image","source":{"type":"data","value":"R0lGODlhADs=","mimeType":"image/gif"}}]}]}`)
	if status != http.StatusOK || !strings.Contains(text, "taken") || !strings.Contains(text, "attachment") {
		t.Errorf("got %d %s", status, text)
	}
}
