package main

import (
	"strings"
	"testing"

	"github.com/heddle/heddle/internal/testkit/apitest"
	"github.com/heddle/heddle/internal/testkit/bintest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/toolkit/memory"
)

func TestChatTakesLinesInTurnWithoutATerminal(t *testing.T) {
	f := newFixture(t, echo(), "")
	out := f.Pipe("one\r\n\n/nothing\n/todo\n/usr/bin is a path\n/usage\nlast", "chat", "-s", "s1").
		Expect(0, "no command /nothing", "todo: {enabled: true}", "2 steps")
	expect.Equal(t, out.Stdout, "echo one\necho /usr/bin is a path\necho last\n", "stdout")
	expect.Equal(t, resultOf(f.Pipe("again\n/exit\nunsent\n", "chat", "--continue", "--json").Expect(0)).Text, "echo again", "the result")
	f.Pipe("/compact\n", "chat").Expect(0, "too short")
	expect.Equal(t, strings.Join(f.list("list"), " "), "s1", "sessions")
}

func TestChatAnswersWaitsThatAnotherProcessLeft(t *testing.T) {
	f := waitingFixture(t)
	f.Pipe("go\nyes please, later\n", "chat", "-s", "s1").Expect(3, "+approved", "that was not sent")
	expect.Equal(t, f.Read("yes.txt"), "", "the file")
	expect.Equal(t, f.Pipe("y\nn, too risky\n2\n", "chat", "-s", "s1").Expect(0).Stdout, "All settled.\n", "stdout")
	expect.Equal(t, f.Read("yes.txt")+f.Read("no.txt"), "approved\n", "the files")
	results := f.lastRequest().Messages[2:]
	expect.Equal(t, strings.Contains(results[1].Text, "too risky"), true, "the reason reaches the model")
	expect.Equal(t, results[2].Text, "blue", "the answer")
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
	expect.Equal(t, out.Stdout, "Round one.\nRound two.\n", "stdout")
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
			expect.Equal(t, out.Stdout, "Round one.\nRound two.\nRound three.\n", "stdout")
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
	expect.Equal(t, len(find("search", "上海")), 1, "found in Chinese")
	id := find("search", "shipping")[0].ID

	f.Run("memory", "forget", id, "unknown").Expect(2, "nothing was forgotten")
	f.Run("memory", "forget").Expect(2, "--all")
	expect.Equal(t, len(find("list")), 2, "after mistakes")
	f.Run("memory", "forget", id).Expect(0)
	expect.Equal(t, len(find("list")), 1, "after forget")
	f.Run("memory", "forget", "--all").Expect(0, "forgot 1")
	f.Run("memory", "list").Expect(0, "No memories")

	f.configure("memory: {enabled: true, meta_key: user}")
	f.Run("memory", "list").Expect(2, "--meta user=VALUE")
	expect.Equal(t, len(find("list", "--meta", "user=u1")), 0, "another namespace")
}
