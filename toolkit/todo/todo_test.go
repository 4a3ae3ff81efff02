package todo_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/internal/testkit/plugintest"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/plugin"
	"github.com/heddle/heddle/toolkit/todo"
	"github.com/heddle/heddle/window"
)

func writes(items ...todo.Item) heddletest.Turn {
	return heddletest.Reply(heddletest.Call("todo_write", map[string]todo.List{"items": items}))
}

func open(t *testing.T, store journal.Store, m model.Model) *heddle.Session {
	return plugintest.Session(t, plugintest.Agent(t, heddle.Options{Store: store, Model: m, Plugins: []plugin.Plugin{todo.New()}}))
}

func Example() {
	ctx := context.Background()
	agent, _ := heddle.New(heddle.Options{
		Model:   heddletest.NewModel(writes(todo.Item{Text: "Read the report", Status: todo.Completed}), heddletest.Say("Done.")),
		Plugins: []plugin.Plugin{todo.New()},
	})
	defer agent.Close(ctx)
	session, _ := agent.Sessions().Open(ctx, "s1")
	run, _ := session.Prompt(ctx, heddle.Text("Go through the report."))
	result, _ := run.Wait(ctx)
	fmt.Println(todo.From(result.State))
	// Output: [x] Read the report
}

func TestOneReminderWhileItemsAreOpen(t *testing.T) {
	m := heddletest.NewModel(writes(todo.Item{Text: "test", Status: todo.Pending}), heddletest.Say("done"), heddletest.Say("I need your help"))
	result := plugintest.Run(t, open(t, nil, m), "work")
	if result.Text != "I need your help" || todo.From(result.State).Open() != 1 {
		t.Fatalf("got %+v", result)
	}
	if last := plugintest.Last(m.Requests()[2]); !strings.Contains(last, "open items") {
		t.Fatalf("the model was told %q", last)
	}
}

func TestAListThatHasNotChangedGetsNoSecondReminder(t *testing.T) {
	store, waiting := journal.NewMemory(), todo.Item{Text: "wait for the keys", Status: todo.Pending}
	answer := func(turns ...heddletest.Turn) string {
		turns = append(turns, heddletest.Say("first"), heddletest.Say("reminded"))
		return plugintest.Run(t, open(t, store, heddletest.NewModel(turns...)), "hello").Text
	}
	got := []string{answer(writes(waiting)), answer(), answer(writes(waiting, todo.Item{Text: "move in", Status: todo.Pending}))}
	if fmt.Sprint(got) != "[reminded first reminded]" {
		t.Errorf("the runs ended with %q", got)
	}
}

func TestListOutlivesACompactionAndARestart(t *testing.T) {
	store := journal.NewMemory()
	first := open(t, store, heddletest.NewModel(
		writes(todo.Item{Text: "feed  the\nokapi", Status: todo.InProgress}), heddletest.Say("a"), heddletest.Say("b")))
	plugintest.Run(t, first, "plan")

	m := heddletest.Always(heddletest.Say("noted"))
	session := open(t, store, m)
	for range 6 {
		plugintest.Run(t, session, strings.Repeat("A long story. ", 1500))
	}
	expect.NoError(t, session.Compact(t.Context()))
	before := len(m.Requests())
	plugintest.Run(t, session, "what is left?")
	request := m.Requests()[before]
	for _, message := range request.Messages {
		for range message.Calls() {
			t.Fatal("the call that wrote the list was not compacted")
		}
	}
	if !strings.Contains(request.Snapshot, "[~] feed the okapi") {
		t.Fatalf("the snapshot is %q", request.Snapshot)
	}
}

func TestABadListChangesNothingAndAnEmptyOneClears(t *testing.T) {
	kept := todo.Item{Text: "kept", Status: todo.Completed}
	for want, items := range map[string]todo.List{
		`status "done"`: {{Text: "a", Status: "done"}},
		"item 2 needs":  {kept, {Text: " ", Status: todo.Pending}},
		"item 1 needs":  {{Text: strings.Repeat("x", 501), Status: todo.Pending}},
		"101 items":     make(todo.List, 101),
	} {
		m := heddletest.NewModel(writes(kept), writes(items...), writes(), heddletest.Say("ok"))
		plugintest.Run(t, open(t, nil, m), "work")
		refused, cleared := m.Requests()[2], m.Requests()[3]
		if !strings.Contains(plugintest.Last(refused), want) || !strings.Contains(refused.Snapshot, "[x] kept") || cleared.Snapshot != "" {
			t.Errorf("%s: got %q, with the snapshots %q and %q", want, plugintest.Last(refused), refused.Snapshot, cleared.Snapshot)
		}
	}
}

func TestAListThatOutgrowsTheBudgetDoesNotEndTheSession(t *testing.T) {
	list := make(todo.List, 60)
	for i := range list {
		list[i] = todo.Item{Text: fmt.Sprint("task-", i, strings.Repeat(" word", 80)), Status: todo.Completed}
	}
	list[30].Status = todo.Pending
	for budget, showsAll := range map[int]bool{4000: false, 96_000: true} {
		m := heddletest.NewModel(writes(list...), heddletest.Say("done"), heddletest.Say("reminded"))
		plugintest.Run(t, plugintest.Session(t, plugintest.Agent(t, heddle.Options{
			Model: m, Plugins: []plugin.Plugin{todo.New()},
			Budget: window.Budget{InputTokens: budget, SummaryModel: heddletest.Always(heddletest.Say("The gist."))},
		})), "plan")
		snapshot := m.Requests()[1].Snapshot
		if !strings.Contains(snapshot, "task-30") || strings.Contains(snapshot, "task-59") != showsAll {
			t.Errorf("with a budget of %d, the snapshot is %.300q", budget, snapshot)
		}
	}
}
