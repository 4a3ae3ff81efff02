package main

import (
	"strings"
	"testing"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/testkit/apitest"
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
	equal(t, "phase", waiting.Phase, heddle.PhaseWaiting)
	yes, no, question := waiting.Pending[0].ID, waiting.Pending[1].ID, waiting.Pending[2].ID

	for mistake, message := range map[string]string{
		"--approve unknown": "no open wait", "--reject " + yes: "answered twice", "--approve " + question: "use --answer",
		"--answer " + no + "=ok": "use --approve", "--answer " + question: "ID=TEXT",
	} {
		f.Run(append([]string{"resume", "-s", "s1", "--approve", yes}, strings.Fields(mistake)...)...).Expect(2, message)
	}
	equal(t, "open waits", len(resultOf(f.Run("resume", "-s", "s1", "--json").Expect(3)).Pending), 3)

	out := f.Run("resume", "-s", "s1", "--approve", yes, "--reject", no+"=not that one", "--answer", question+"=a=b, then c").Expect(0)
	equal(t, "stdout", out.Stdout, "All settled.\n")
	equal(t, "the approved file", f.Read("yes.txt"), "approved\n")
	equal(t, "the rejected file", f.Read("no.txt"), "")
	results := f.lastRequest().Messages[2:]
	equal(t, "the reason reaches the model", strings.Contains(results[1].Text, "not that one"), true)
	equal(t, "the answer", results[2].Text, "a=b, then c")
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
	equal(t, "stdout", out.Stdout, "All settled.\n")
	equal(t, "the file", f.Read("yes.txt"), "approved\n")
}

func TestARunThatIsNotStoredOffersNoResume(t *testing.T) {
	f := waitingFixture(t)
	f.configure(effectTools(t) + "session: none")
	out := f.Run("run", "go").Expect(3, "Which colour?", "cannot be resumed", "heddle chat")
	equal(t, "it offers heddle resume", strings.Contains(out.Stderr, "heddle resume"), false)
}

func TestAllowAndDenyOverrideTheFile(t *testing.T) {
	write := apitest.Calling("write_file", `{"path":"a.txt","content":"a"}`)
	f := newFixture(t, apitest.New(write, apitest.Text("denied"), write, apitest.Text("written")), effectTools(t))
	f.Run("run", "--deny", "writes", "go").Expect(0, "✗ write_file")
	equal(t, "after --deny", f.Read("a.txt"), "")
	f.Run("run", "--deny", "", "go").Expect(2, "--deny")
	f.Run("run", "--allow", "read_file,write_file", "go").Expect(0)
	equal(t, "after --allow", f.Read("a.txt"), "a")
}

func TestAPromptQueuesBehindAWait(t *testing.T) {
	f := newFixture(t, apitest.New(apitest.Calling("ask_question", `{"question":"Which?"}`), apitest.Text("Both heard.")), effectTools(t))
	f.Run("run", "-s", "s1", "go").Expect(3)
	f.Run("run", "-s", "s1", "one more thing").Expect(3, "queued", "Which?")
	f.Run("resume", "-s", "s1", "--answer", f.show("s1").Pending[0].ID+"=that").Expect(0, "Both heard.")
	equal(t, "the last message", f.lastRequest().Last().Text, "one more thing")
}
