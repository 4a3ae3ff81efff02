package main

import (
	"strings"
	"testing"

	"github.com/heddle/heddle/internal/testkit/apitest"
	"github.com/heddle/heddle/internal/testkit/bintest"
	"github.com/heddle/heddle/toolkit/memory"
)

func TestChatTakesLinesInTurnWithoutATerminal(t *testing.T) {
	f := newFixture(t, echo(), "")
	out := f.Pipe("one\r\n\n/nothing\n/todo\n/usr/bin is a path\n/usage\nlast", "chat", "-s", "s1").
		Expect(0, "no command /nothing", "todo: {enabled: true}", "2 steps")
	equal(t, "stdout", out.Stdout, "echo one\necho /usr/bin is a path\necho last\n")
	equal(t, "the result", resultOf(f.Pipe("again\n/exit\nunsent\n", "chat", "--continue", "--json").Expect(0)).Text, "echo again")
	f.Pipe("/compact\n", "chat").Expect(0, "too short")
	equal(t, "sessions", strings.Join(f.list("list"), " "), "s1")
}

func TestChatAnswersWaitsThatAnotherProcessLeft(t *testing.T) {
	f := waitingFixture(t)
	f.Pipe("go\nyes please, later\n", "chat", "-s", "s1").Expect(3, "+approved", "that was not sent")
	equal(t, "the file", f.Read("yes.txt"), "")
	equal(t, "stdout", f.Pipe("y\nn, too risky\n2\n", "chat", "-s", "s1").Expect(0).Stdout, "All settled.\n")
	equal(t, "the files", f.Read("yes.txt")+f.Read("no.txt"), "approved\n")
	results := f.lastRequest().Messages[2:]
	equal(t, "the reason reaches the model", strings.Contains(results[1].Text, "too risky"), true)
	equal(t, "the answer", results[2].Text, "blue")
}

func TestChatCompactsAndShowsTheChecklist(t *testing.T) {
	f := newFixture(t, apitest.New(
		apitest.Calling("todo_write", `{"items":[{"text":"Sweep","status":"completed"}]}`),
		apitest.Text(strings.Repeat("A long reply. ", 400)), apitest.Text("Short."), apitest.Text("A summary."),
	), "todo: {enabled: true}")
	f.Pipe("plan\nmore\n/compact\n/todo\n/state\n", "chat").Expect(0, "compaction started", "compaction completed", "[x] Sweep", "todo = [")
}

func goalReport(status string) apitest.Reply {
	return apitest.Calling("goal_report", `{"status":"`+status+`","summary":"So it stands."}`)
}

func TestChatShowsTheRoundsOfAGoal(t *testing.T) {
	f := newFixture(t, apitest.New(apitest.Text("Round one."), goalReport("complete"), apitest.Text("Round two.")), "goal: {enabled: true}")
	out := f.Pipe("/goal\n/goal Tidy the shop\n/goal\n/goal clear\n", "chat").Expect(0, "There is no goal", "complete, round 2 of 20", "cleared")
	equal(t, "stdout", out.Stdout, "Round one.\nRound two.\n")
}

func TestResumeGoesOnThroughAGoalsRounds(t *testing.T) {
	for status, exit := range map[string]int{"complete": 0, "blocked": 1} {
		t.Run(status, func(t *testing.T) {
			f := newFixture(t, apitest.New(
				apitest.Calling("ask_question", `{"question":"Which shelf?"}`), apitest.Text("Round one."),
				apitest.Text("Round two."), goalReport(status), apitest.Text("Round three."),
			), "goal: {enabled: true}"+effectTools(t))
			f.Pipe("/goal Tidy the shop\n", "chat", "-s", "s1").Expect(3)
			out := f.Run("resume", "-s", "s1", "--answer", f.show("s1").Pending[0].ID+"=the top one").Expect(exit, "So it stands.")
			equal(t, "stdout", out.Stdout, "Round one.\nRound two.\nRound three.\n")
		})
	}
}

func TestMemoriesAreListedFoundAndForgotten(t *testing.T) {
	f := newFixture(t, apitest.New(apitest.Reply{Calls: []apitest.Call{
		{Name: "memory_remember", Arguments: `{"text":"Orders are shipped on Fridays."}`},
		{Name: "memory_remember", Arguments: `{"text":"供应商在上海。"}`},
	}}, apitest.Text("Noted.")), "")
	find := func(args ...string) []memory.Item {
		return bintest.JSON[struct{ Items []memory.Item }](f.Run(append([]string{"memory", "--json"}, args...)...).Expect(0)).Items
	}
	f.Run("memory", "list").Expect(2, "memory: {enabled: true}")
	f.configure("memory: {enabled: true}")
	f.Run("run", "remember these").Expect(0)
	f.Run("memory", "list").Expect(0, "Fridays", "上海")
	equal(t, "found in Chinese", len(find("search", "上海")), 1)
	id := find("search", "shipping")[0].ID

	f.Run("memory", "forget", id, "unknown").Expect(2, "nothing was forgotten")
	f.Run("memory", "forget").Expect(2, "--all")
	equal(t, "after mistakes", len(find("list")), 2)
	f.Run("memory", "forget", id).Expect(0)
	equal(t, "after forget", len(find("list")), 1)
	f.Run("memory", "forget", "--all").Expect(0, "forgot 1")
	f.Run("memory", "list").Expect(0, "No memories")

	f.configure("memory: {enabled: true, meta_key: user}")
	f.Run("memory", "list").Expect(2, "--meta user=VALUE")
	equal(t, "another namespace", len(find("list", "--meta", "user=u1")), 0)
}
