package main

import (
	"bytes"
	"encoding/json"
	"image"
	"image/png"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/internal/testkit/apitest"
	"github.com/heddle/heddle/internal/testkit/bintest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/internal/testkit/llamatest"
	"github.com/heddle/heddle/model"
)

func TestRunStreamsTheReplyToStdoutAndTheRestToStderr(t *testing.T) {
	hold := make(chan struct{})
	f := newFixture(t, apitest.New(
		apitest.Calling("read_file", `{"path":"a.txt"}`),
		apitest.Reply{Text: "It says hello.", Hold: hold, Usage: model.Usage{InputTokens: 1200, CachedTokens: 1000, OutputTokens: 4}},
	), effectTools(t))
	f.Write("a.txt", "hello")
	process := f.Start("run", "-s", "s1", "read", "it")
	process.Await("It says hello.")
	close(hold)
	out := process.Wait().Expect(0, "→ read_file a.txt", "← read_file: hello", "session s1: 2 steps", "(1,000 cached)")
	expect.Equal(t, out.Stdout, "It says hello.\n", "stdout")
	expect.Equal(t, f.server.Requests()[0].Last().Text, "read it", "the prompt")

	expect.Equal(t, f.Run("resume", "-s", "s1").Expect(0).Stdout, "It says hello.\n", "the last result")
	expect.Equal(t, len(f.server.Requests()), 2, "requests")
}

func TestRunPrintsOneObjectWithTheDocumentedKeys(t *testing.T) {
	f := newFixture(t, apitest.New(apitest.Calling("effect", `{"name":"a"}`), apitest.Text("<done>")), effectTools(t))
	out := f.Run("--json", "run", "-s", "s1", "--state", `{"done":["before"],"big":12345678901234567890}`, "go").Expect(0)
	expect.Equal(t, out.Stderr, "", "stderr")
	object := bintest.JSON[map[string]json.RawMessage](out)
	for key, want := range map[string]string{
		"session_id": `"s1"`, "run_id": `"run_`, "phase": `"terminal"`, "stop_reason": `"completed"`, "text": `"<done>"`,
		"state": `{"big":12345678901234567890,"done":["before","a"]}`, "conflicts": "[]", "pending": "[]", "usage": `{"input_tokens":`,
	} {
		if !strings.HasPrefix(string(object[key]), want) {
			t.Errorf("%s is %s, want %s", key, object[key], want)
		}
	}
}

func TestEventsAreJSONLinesThatEndWithTheResult(t *testing.T) {
	f := newFixture(t, echo(), "")
	for _, args := range [][]string{{"run", "hi"}, {"resume"}} {
		var last heddle.Event
		var text strings.Builder
		for line := range strings.Lines(f.Run(append(args, "-s", "s1", "--events")...).Expect(0).Stdout) {
			if last = (heddle.Event{}); json.Unmarshal([]byte(line), &last) != nil {
				t.Fatalf("%q is not an event", line)
			}
			text.WriteString(last.Text)
		}
		if last.Type != heddle.EventRunEnded || last.Result.Text != "echo hi" || args[0] == "run" && text.String() != "echo hi" {
			t.Errorf("%s streams %q and ends with %+v", args[0], &text, last)
		}
	}
}

func TestThePromptMayComeOnStdin(t *testing.T) {
	f := newFixture(t, echo(), "")
	expect.Equal(t, f.Pipe("\ufeffline one\r\nline two\r\n", "run").Expect(0).Stdout, "echo line one\nline two\n", "alone")
	expect.Equal(t, f.Pipe("a diff\n", "run", "Review:", "-").Expect(0).Stdout, "echo Review:\n\na diff\n", "in place of -")
	f.Pipe(strings.Repeat("x", 1<<20+1), "run", "--max-input-bytes", "1048576").Expect(2, "larger than 1048576 bytes")
}

func TestContinuePicksTheSessionThatWasActiveLast(t *testing.T) {
	f := newFixture(t, echo(), "")
	f.Run("run", "--continue", "hi").Expect(2, "no session to continue")
	for _, session := range []string{"old", "new", "old"} {
		f.Run("run", "-s", session, "hi").Expect(0)
	}
	expect.Equal(t, resultOf(f.Run("--continue", "run", "--json", "again").Expect(0)).SessionID, "old", "the session")
	expect.Equal(t, len(f.lastRequest().Messages), 5, "messages sent")
}

func TestContinueLooksBeyondTheFirstPage(t *testing.T) {
	agent, err := heddle.New(heddle.Options{Model: heddletest.Always(heddletest.Say("ok"))})
	expect.NoError(t, err)
	defer agent.Close(t.Context())
	var newest heddle.SessionInfo
	for i := range maxPage + 1 {
		session, err := agent.Sessions().Open(t.Context(), strconv.Itoa(i))
		expect.NoError(t, err)
		newest, err = session.Info(t.Context())
		expect.NoError(t, err)
	}
	expect.Eventually(t, "the clock moves on", func() bool { return time.Since(newest.UpdatedAt) > time.Millisecond })
	oldest, err := agent.Sessions().Get(t.Context(), "0")
	expect.NoError(t, err)
	run, err := oldest.Prompt(t.Context(), heddle.Text("hi"))
	expect.NoError(t, err)
	_, err = run.Wait(t.Context())
	expect.NoError(t, err)
	latest, err := newApp().latestSession(t.Context(), agent.Sessions())
	expect.NoError(t, err)
	expect.Equal(t, latest.ID(), "0", "the session")
}

func TestARepeatedIdempotencyKeyShowsTheFirstRun(t *testing.T) {
	f := newFixture(t, echo(), "")
	for _, prompt := range []string{"first", "second"} {
		expect.Equal(t, f.Run("run", "-s", "s1", "--idempotency-key", "k", prompt).Expect(0).Stdout, "echo first\n", "the reply")
	}
	expect.Equal(t, len(f.server.Requests()), 1, "requests")
}

func TestAttachSendsImagesAndTextFiles(t *testing.T) {
	f := newFixture(t, apitest.NewFunc(func(*apitest.Request) apitest.Reply { return apitest.Text("seen") }), "")
	var picture bytes.Buffer
	if err := png.Encode(&picture, image.NewGray(image.Rect(0, 0, 2, 2))); err != nil {
		t.Fatal(err)
	}
	f.Write("a,b.jpg", picture.String()) // the content decides, not the name
	f.Write("notes.txt", "buy ink\n")
	f.Write("data.bin", "\x00\x01\xff")
	f.Run("run", "-s", "s1", "--attach", "a,b.jpg", "--attach", "notes.txt", "look").Expect(0)
	sent := f.lastRequest()
	expect.Equal(t, sent.Last().Images, 1, "images")
	expect.Equal(t, sent.Last().Text, "look\n\n<file name=\"notes.txt\">\nbuy ink\n</file>", "text")
	expect.Equal(t, bytes.Contains(sent.Body, []byte("data:image/png;base64,")), true, "sent as PNG")
	if stored := f.show("s1").History[0].Parts[1].Image; !bytes.Equal(stored.Data, picture.Bytes()) {
		t.Error("the stored image differs from the file")
	}
	f.Run("run", "--attach", "data.bin", "look").Expect(2, "data.bin", "neither text nor")
}

func TestSchemaLeavesOnlyTheCheckedJSONOnStdout(t *testing.T) {
	f := newFixture(t, apitest.New(apitest.Text(`{"n":"one"}`), apitest.Text(`{"n":1}`)), "")
	f.Write("n.json", `{"type":"object","properties":{"n":{"type":"integer"}},"required":["n"]}`)
	expect.Equal(t, f.Run("run", "--schema", "n.json", "count").Expect(0).Stdout, "{\"n\":1}\n", "stdout")
}

func TestALimitIsNotSuccess(t *testing.T) {
	f := newFixture(t, apitest.New(apitest.Calling("effect", `{"name":"a"}`)), "limits: {max_steps: 1}"+effectTools(t))
	expect.Equal(t, resultOf(f.Run("run", "-s", "s1", "--json", "go").Expect(1)).StopReason, heddle.StopLimitReached, "stop reason")
	f.Run("resume", "-s", "s1").Expect(1)
}

func TestARetriedReplyIsNotPrintedTwice(t *testing.T) {
	f := newFixture(t, apitest.New(apitest.Reply{Text: "One two", Cut: true}, apitest.Text("One two three.")), "")
	expect.Equal(t, f.Run("run", "count").Expect(0).Stdout, "One two three.\n", "stdout")
}

func TestNothingFromModelsOrToolsSteersTheTerminal(t *testing.T) {
	const hostile = "\x1b]0;title\a\x1b[2J\u009b1m\u202eabc\u2066\x7f\b\rend"
	quoted, _ := json.Marshal(hostile)
	f := newFixture(t, apitest.NewFunc(func(r *apitest.Request) apitest.Reply {
		if r.Step() == 0 {
			return apitest.Reply{Text: hostile, Calls: []apitest.Call{
				{Name: "effect", Arguments: `{"name":` + string(quoted) + `}`},
				{Name: "no\u009bsuch", Arguments: "{}"},
				{Name: "write_file", Arguments: `{"path":"a","content":` + string(quoted) + `}`},
				{Name: "ask_question", Arguments: `{"question":` + string(quoted) + `,"options":[` + string(quoted) + `]}`},
			}}
		}
		return apitest.Error(400, hostile)
	}), effectTools(t))
	outputs := []bintest.Output{f.Run("run", "-s", "s1", hostile).Expect(3), f.Run("run", "--events", hostile).Expect(3)}
	waiting := f.Run("resume", "-s", "s1", "--json").Expect(3)
	expect.Equal(t, resultOf(waiting).Text, hostile, "the text in JSON")
	pending := resultOf(waiting).Pending
	outputs = append(outputs, waiting, f.Run("resume", "-s", "s1", "--approve", pending[0].ID, "--reject", pending[1].ID).Expect(1))
	for _, args := range []string{"sessions list", "sessions show s1", "explain s1 0", "explain s1 1"} {
		outputs = append(outputs, f.Run(strings.Fields(args)...).Expect(0), f.Run(strings.Fields(args+" --json")...).Expect(0))
	}
	for _, out := range outputs {
		if strings.ContainsAny(out.Stdout+out.Stderr, "\x1b\a\u009b\u202e\u2066\x7f\b\r") {
			t.Errorf("%q", out)
		}
	}
}

func TestARealServerRunsAToolAndASecondProcessContinues(t *testing.T) {
	t.Parallel()
	server, p := llamatest.Start(t, llamatest.Options{}), bintest.NewProject(t)
	p.Write(llamatest.ToolPath, "The shed's key is under the pot.\n")
	run := func(args ...string) bintest.Output {
		return p.Run(append([]string{"-m", "llamacpp/tiny", "--base-url", server.URL + "/v1", "run"}, args...)...)
	}
	first := run("-s", "s1", "Read the README.").Expect(0, "← read_file: The shed's key is under the pot.")
	expect.Equal(t, first.Stdout, llamatest.Answer+"\n", "the reply")

	second := resultOf(run("--continue", "--json", "And again.").Expect(0))
	if second.SessionID != "s1" || second.Text != llamatest.Answer || second.Usage.CachedTokens == 0 {
		t.Errorf("the second run gives %+v", second)
	}
	p.Run("explain", "s1", "2", "--request").Expect(0, "Read the README.", "under the pot", llamatest.Answer, "And again.")
}
