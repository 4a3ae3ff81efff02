package main

import (
	"strings"
	"testing"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/testkit/apitest"
	"github.com/heddle/heddle/internal/testkit/expect"
)

func waitingFixture(t *testing.T) fixture {
	return newFixture(t, apitest.New(apitest.Reply{Calls: []apitest.Call{
		{Name: "write_file", Arguments: `{"path":"yes.txt","content":"approved\n"}`},
		{Name: "write_file", Arguments: `{"path":"no.txt","content":"rejected\n"}`},
		{Name: "ask_question", Arguments: `{"question":"Which colour?","options":["red","blue"]}`},
	}}, apitest.Text("All settled.")), effectTools(t))
}

func TestResumeChecksEveryAnswerBeforeItSendsAny(t *testing.T) {
	f := waitingFixture(t)
	waiting := resultOf(f.Run("run", "-s", "s1", "--json", "go").Expect(3))
	expect.Equal(t, waiting.Phase, heddle.PhaseWaiting, "phase")
	yes, no, question := waiting.Pending[0].ID, waiting.Pending[1].ID, waiting.Pending[2].ID

	for mistake, message := range map[string]string{
		"--approve unknown": "no open wait", "--reject " + yes: "answered twice", "--approve " + question: "use --answer",
		"--answer " + no + "=ok": "use --approve", "--answer " + question: "ID=TEXT",
	} {
		f.Run(append([]string{"resume", "-s", "s1", "--approve", yes}, strings.Fields(mistake)...)...).Expect(2, message)
	}
	expect.Equal(t, len(resultOf(f.Run("resume", "-s", "s1", "--json").Expect(3)).Pending), 3, "open waits")

	out := f.Run("resume", "-s", "s1", "--approve", yes, "--reject", no+"=not that one", "--answer", question+"=a=b, then c").Expect(0)
	expect.Equal(t, out.Stdout, "All settled.\n", "stdout")
	expect.Equal(t, f.Read("yes.txt"), "approved\n", "the approved file")
	expect.Equal(t, f.Read("no.txt"), "", "the rejected file")
	results := f.lastRequest().Messages[2:]
	expect.Equal(t, strings.Contains(results[1].Text, "not that one"), true, "the reason reaches the model")
	expect.Equal(t, results[2].Text, "a=b, then c", "the answer")
	f.Run("resume", "-s", "s1", "--approve", yes).Expect(2, "it waits for nothing")
}

func TestAResultAlwaysHasItsFields(t *testing.T) {
	f := waitingFixture(t)
	fields := []string{`"state":{}`, `"conflicts":[]`, `"usage":{"input_tokens":`, `"text":`}
	waiting := append([]string{`"stop_reason":null`, `"error":null`, `"pending":[{"id":`}, fields...)
	f.Run("run", "-s", "s1", "--json", "go").Expect(3, waiting...)
	f.Run("resume", "-s", "s1", "--events").Expect(3, waiting...)
	f.Run("sessions", "stop", "s1").Expect(0)
	f.Run("run", "-s", "s1", "--json", "again").Expect(0, append(fields, `"stop_reason":"completed"`, `"error":null`, `"pending":[]`)...)
	f.Run("resume", "-s", "none", "--json").Expect(2, append(fields, `"stop_reason":"failed"`, `"error":{"code":"not_found"`, `"pending":[]`)...)
	f.Run("explain", "s1", "--json").Expect(0, `{"items":[{"index":0`, `"next_cursor":""`)
}

func TestAWaitingRunPrintsCommandsThatWork(t *testing.T) {
	f := waitingFixture(t)
	f.Write("sub/other.yaml", f.Read("agent.yaml"))
	out := f.Run("-c", "sub/other.yaml", "--workspace", ".", "run", "go").Expect(3, "+approved", "Which colour?", "2. blue")
	for left := 2; left >= 0; left-- {
		_, command, _ := strings.Cut(out.Stderr, "  heddle ")
		command, _, _ = strings.Cut(command, "\n")
		out = f.Run(strings.Fields(command)...).Expect(min(left, 1) * exitWaiting)
	}
	expect.Equal(t, out.Stdout, "All settled.\n", "stdout")
	expect.Equal(t, f.Read("yes.txt"), "approved\n", "the file")
}

func TestARunThatIsNotStoredOffersNoResume(t *testing.T) {
	f := waitingFixture(t)
	f.configure(effectTools(t) + "session: none")
	out := f.Run("run", "go").Expect(3, "Which colour?", "cannot be resumed", "heddle chat")
	expect.Equal(t, strings.Contains(out.Stderr, "heddle resume"), false, "it offers heddle resume")
}

func TestAllowAndDenyOverrideTheFile(t *testing.T) {
	write := apitest.Calling("write_file", `{"path":"a.txt","content":"a"}`)
	f := newFixture(t, apitest.New(write, apitest.Text("denied"), write, apitest.Text("written")), effectTools(t))
	f.Run("run", "--deny", "writes", "go").Expect(0, "✗ write_file")
	expect.Equal(t, f.Read("a.txt"), "", "after --deny")
	f.Run("run", "--deny", "", "go").Expect(2, "--deny")
	f.Run("run", "--allow", "read_file,write_file", "go").Expect(0)
	expect.Equal(t, f.Read("a.txt"), "a", "after --allow")
}

func TestAPromptQueuesBehindAWait(t *testing.T) {
	f := newFixture(t, apitest.New(apitest.Calling("ask_question", `{"question":"Which?"}`), apitest.Text("Both heard.")), effectTools(t))
	f.Run("run", "-s", "s1", "go").Expect(3)
	f.Run("run", "-s", "s1", "one more thing").Expect(3, "queued", "Which?")
	f.Run("resume", "-s", "s1", "--answer", f.show("s1").Pending[0].ID+"=that").Expect(0, "Both heard.")
	expect.Equal(t, f.lastRequest().Last().Text, "one more thing", "the last message")
}
