package e2e_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/testkit/apitest"
	"github.com/heddle/heddle/internal/testkit/llamatest"
	pt "github.com/heddle/heddle/internal/testkit/providertest"
	"github.com/heddle/heddle/internal/testkit/testenv"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/provider/anthropic"
	"github.com/heddle/heddle/provider/gemini"
	"github.com/heddle/heddle/provider/openai"
	"github.com/heddle/heddle/store/sqlite"
	"github.com/heddle/heddle/tool"
	"github.com/heddle/heddle/window"
)

var providerFormats = []apitest.Format{apitest.Chat, apitest.Responses, apitest.Messages, apitest.Gemini}

func providerModel(format apitest.Format, name, url string) model.Model {
	const key = "test-key"
	switch format {
	case apitest.Chat:
		return openai.New(openai.Options{Model: name, BaseURL: url, APIKey: key})
	case apitest.Responses:
		return openai.New(openai.Options{Model: name, BaseURL: url, APIKey: key, Style: openai.Responses})
	case apitest.Messages:
		return anthropic.New(anthropic.Options{Model: name, BaseURL: url, APIKey: key})
	}
	return gemini.New(gemini.Options{Model: name, BaseURL: url, APIKey: key})
}

// providerAgent is an agent on a SQLite file, with a read_file tool that records its calls.
type providerAgent struct {
	*heddle.Agent
	t     *testing.T
	close func()
	reads []string
}

func openProviderAgent(t *testing.T, folder string, opts heddle.Options) *providerAgent {
	t.Helper()
	store, err := sqlite.Open(t.Context(), filepath.Join(folder, "sessions.db"), sqlite.Options{})
	if err != nil {
		t.Fatal(err)
	}
	a := &providerAgent{t: t}
	opts.Store, opts.Tools = store, []tool.Tool{tool.New(llamatest.ToolName, "Read a file.",
		func(_ context.Context, _ *tool.Call, in struct {
			Path string `json:"path"`
		}) (string, error) {
			a.reads = append(a.reads, in.Path)
			return strings.Repeat("a line of "+in.Path+"\n", 100), nil
		})}
	if a.Agent, err = heddle.New(opts); err != nil {
		t.Fatal(err)
	}
	a.close = func() {
		_ = a.Close(context.Background())
		_ = store.Close()
	}
	t.Cleanup(a.close)
	return a
}

// run completes one run in a session, on the given model if there is one.
func (a *providerAgent) run(sessionID string, m model.Model, prompt heddle.Prompt) (*heddle.Session, heddle.Result) {
	a.t.Helper()
	session, err := a.Sessions().Open(a.t.Context(), sessionID)
	if err != nil {
		a.t.Fatal(err)
	}
	if m != nil {
		session.SetModel(m)
	}
	run, err := session.Prompt(a.t.Context(), prompt)
	if err != nil {
		a.t.Fatal(err)
	}
	result, err := run.Wait(a.t.Context())
	if err != nil {
		a.t.Fatalf("session %s: %v", sessionID, err)
	}
	return session, result
}

func checkProviderReadsAFile(t *testing.T, m model.Model) {
	agent := openProviderAgent(t, t.TempDir(), heddle.Options{Model: m, Instruction: "Be brief."})
	_, result := agent.run("s", nil, heddle.Text("Read the README."))
	if result.Text != llamatest.Answer || len(agent.reads) != 1 || agent.reads[0] != llamatest.ToolPath || result.Steps != 2 {
		t.Errorf("read %q, with the result %+v", agent.reads, result)
	}
}

func TestProvidersCallToolsOnLlamaServer(t *testing.T) {
	server := llamatest.Start(t, llamatest.Options{})
	for _, format := range providerFormats[:3] {
		t.Run(string(format), func(t *testing.T) { checkProviderReadsAFile(t, providerModel(format, "tiny", server.URL+"/v1")) })
	}
}

func TestProviderGeminiCallsToolsOnAimock(t *testing.T) {
	program := testenv.Program(t, "llmock") // from @copilotkit/aimock
	fixtures := filepath.Join(t.TempDir(), "fixtures.json")
	if err := os.WriteFile(fixtures, fmt.Appendf(nil, `{"fixtures": [
		{"match": {"hasToolResult": true}, "response": {"content": %q}},
		{"match": {"userMessage": "README"}, "response": {"toolCalls": [{"name": %q, "arguments": {"path": %q}}]}}
	]}`, llamatest.Answer, llamatest.ToolName, llamatest.ToolPath), 0o600); err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithTimeout(t.Context(), 2*time.Minute)
	defer stop()
	command := exec.CommandContext(ctx, program, "--host", "127.0.0.1", "--port", "0", "--fixtures", fixtures)
	output, err := command.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = command.Wait() })
	for lines := bufio.NewScanner(output); lines.Scan(); {
		if _, url, ready := strings.Cut(lines.Text(), "listening on "); ready {
			go func() { _, _ = io.Copy(io.Discard, output) }()
			checkProviderReadsAFile(t, providerModel(apitest.Gemini, "gemini-2.5-flash", url))
			return
		}
	}
	t.Fatal("aimock did not start")
}

// The test runs itself as the first process, which stores each recorded reply
// in a session of its own. It then continues those sessions.
func TestProviderSignaturesSurviveAProcessRestart(t *testing.T) {
	const urlVariable, folderVariable = "HEDDLE_TEST_FIRST_URL", "HEDDLE_TEST_FIRST_FOLDER"
	signed := func(visit func(format apitest.Format, id string, recording pt.Recording)) {
		for _, format := range providerFormats {
			for i, recording := range pt.Recordings(t, string(format)) {
				if recording.Secrets() != nil {
					visit(format, fmt.Sprint(format, i), recording)
				}
			}
		}
	}
	if url := os.Getenv(urlVariable); url != "" {
		agent := openProviderAgent(t, os.Getenv(folderVariable), heddle.Options{})
		signed(func(format apitest.Format, id string, _ pt.Recording) {
			agent.run(id, providerModel(format, "m", url), heddle.Text("hello"))
		})
		return
	}

	server, folder := pt.Server(t), t.TempDir()
	server.AcceptAnySignature()
	signed(func(_ apitest.Format, _ string, recording pt.Recording) {
		server.Enqueue(apitest.Raw(recording.Stream))
		if len(recording.Calls) > 0 {
			server.Enqueue(apitest.Text("done"))
		}
	})
	first := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	first.Env = append(os.Environ(), urlVariable+"="+server.URL, folderVariable+"="+folder)
	if output, err := first.CombinedOutput(); err != nil {
		t.Fatalf("the first process: %v\n%s", err, output)
	}

	agent := openProviderAgent(t, folder, heddle.Options{})
	signed(func(format apitest.Format, id string, recording pt.Recording) {
		server.Enqueue(apitest.Text("again"))
		m := providerModel(format, "m", server.URL)
		agent.run(id, m, heddle.Text("go on"))
		requests := server.Requests()
		pt.Contains(t, string(requests[len(requests)-1].Body), recording.Secrets()...)
	})
}

// providerClock is a context source whose snapshot differs at every step.
func providerClock() []window.Source {
	var ticks atomic.Int64
	return []window.Source{func(context.Context, window.Scope) ([]window.Contribution, error) {
		return []window.Contribution{{Key: "clock", Text: fmt.Sprint("tick ", ticks.Add(1)), Trusted: true}}, nil
	}}
}

// scriptProviderRun queues a run whose steps all think, and all but the last call a tool.
func scriptProviderRun(server *apitest.Server, thought string, steps int) {
	for range steps - 1 {
		// The id recurs, and is one that Anthropic would refuse.
		call := apitest.Call{ID: "functions.read_file:0", Name: llamatest.ToolName, Arguments: fmt.Sprintf(`{"path":"%d"}`, len(server.Requests()))}
		server.Enqueue(apitest.Reply{Reasoning: thought, Calls: []apitest.Call{call}})
	}
	server.Enqueue(apitest.Reply{Reasoning: thought, Text: "done"})
}

func TestProviderKeepsBoundThinkingUnderAChangingSnapshot(t *testing.T) {
	server, folder := pt.Server(t), t.TempDir()
	server.EnforceBinding()
	opts := heddle.Options{Model: providerModel(apitest.Messages, "claude-opus-5-5", server.URL), Sources: providerClock()}
	agent := openProviderAgent(t, folder, opts)
	scriptProviderRun(server, "hm", 4)
	agent.run("s", nil, heddle.Text("one"))
	agent.close()

	agent = openProviderAgent(t, folder, opts)
	scriptProviderRun(server, "hm", 4)
	agent.run("s", nil, heddle.Text("two"))
	last := string(server.Requests()[7].Body)
	if kept := strings.Count(last, `"thinking":"hm"`); kept != 7 || server.DroppedThinking() != 0 || strings.Count(last, "tick ") != 8 {
		t.Fatalf("%d blocks sent and %d dropped: %s", kept, server.DroppedThinking(), last)
	}

	if err := agent.SetInstruction("Something new."); err != nil {
		t.Fatal(err)
	}
	scriptProviderRun(server, "hm", 1)
	agent.run("s", nil, heddle.Text("three"))
	if dropped := server.DroppedThinking(); dropped != 8 {
		t.Errorf("a new system text dropped %d blocks, want the 8 before it", dropped)
	}
}

func TestProviderLosesBoundThinkingOnlyToCompaction(t *testing.T) {
	server := pt.Server(t)
	server.EnforceBinding()
	summaries := apitest.NewFunc(func(*apitest.Request) apitest.Reply { return apitest.Text("Files were read.") })
	defer summaries.Close()
	agent := openProviderAgent(t, t.TempDir(), heddle.Options{
		Model: providerModel(apitest.Messages, "claude-opus-5-5", server.URL), Sources: providerClock(),
		Budget: window.Budget{InputTokens: 6000, PreviewChars: 300, SummaryModel: providerModel(apitest.Chat, "m", summaries.URL)},
	})
	var session *heddle.Session
	for range 20 {
		scriptProviderRun(server, "hm", 3)
		session, _ = agent.run("s", nil, heddle.Text("more"))
	}

	// A block that no longer fits is dropped from each later request too. So a
	// step has lost one if it has more of those than the step before.
	stages, before := map[string]bool{}, 0
	for step, request := range server.Requests() {
		explanation, err := session.Explain(t.Context(), step)
		if err != nil || !explanation.Exact {
			t.Fatalf("step %d: %v %s", step, err, explanation.Note)
		}
		for _, relief := range explanation.Relief {
			stages[string(relief.Stage)] = true
		}
		if request.UnboundThinking() > before && len(explanation.Relief) == 0 {
			t.Errorf("step %d lost thinking without a trim or a summary", step)
		}
		before = request.UnboundThinking()
	}
	if !stages["trim"] || !stages["summary"] || server.DroppedThinking() == 0 {
		t.Errorf("the run had the stages %v and dropped %d blocks", stages, server.DroppedThinking())
	}
}

func TestProviderChangesWithinASession(t *testing.T) {
	names := map[apitest.Format]string{apitest.Chat: "gpt-5", apitest.Responses: "gpt-5.6-sol", apitest.Messages: "claude-opus-5-5", apitest.Gemini: "gemini-3-pro"}
	server := pt.Server(t)
	server.EnforceBinding()
	agent := openProviderAgent(t, t.TempDir(), heddle.Options{Instruction: "Be brief.", Sources: providerClock()})
	prompt := heddle.Prompt{Text: "look", Images: []model.Image{{MediaType: "image/png", Data: []byte("\x89PNG\r\n\x1a\nIEND")}}}
	var session *heddle.Session
	var encoders []model.Replayer
	for _, format := range append(providerFormats, providerFormats...) {
		m := providerModel(format, names[format], server.URL)
		encoders = append(encoders, m.(model.Replayer))
		scriptProviderRun(server, "thought of "+string(format), 2)
		session, _ = agent.run("s", m, prompt)
	}

	for step, request := range server.Requests() {
		body, format := string(request.Body), providerFormats[step/2%len(providerFormats)]
		want := step/8*2 + step%2
		if format == apitest.Gemini {
			want = 0 // Its thoughts are unsigned summaries.
		}
		if request.Format != format || request.Step() != step ||
			strings.Count(body, "thought of ") != want || strings.Count(body, "thought of "+string(format)) != want {
			t.Errorf("step %d should be %s, with %d thoughts of its own: %s", step, format, want, body)
		}
		if explanation, err := session.Explain(t.Context(), step, encoders...); err != nil || !explanation.Exact || explanation.Body != body {
			t.Errorf("step %d is not explained exactly: %v %s", step, err, explanation.Note)
		}
	}
	if len(agent.reads) != 8 || server.DroppedThinking() != 0 {
		t.Errorf("%d calls ran, and %d thinking blocks were dropped", len(agent.reads), server.DroppedThinking())
	}
}
