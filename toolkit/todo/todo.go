// Package todo gives each session a checklist that the model keeps.
//
// The list is a session-scoped state slot. It is shown in every step's snapshot
// rather than left in the history, so a compaction cannot lose it, and a model
// that finishes with items open is reminded of them once.
package todo

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/heddle/heddle/plugin"
	"github.com/heddle/heddle/state"
	"github.com/heddle/heddle/tool"
	"github.com/heddle/heddle/window"
)

const (
	name = "todo"
	// The list is in every request, so it is bounded.
	maxItems, maxChars = 100, 500
	// maxRequiredBytes is the longest list that is shown however tight the budget.
	maxRequiredBytes = 2000
)

// Status is how far an item has come.
type Status string

// The statuses of an item.
const (
	Pending    Status = "pending"
	InProgress Status = "in_progress"
	Completed  Status = "completed"
)

var boxes = map[Status]string{Pending: "[ ]", InProgress: "[~]", Completed: "[x]"}

// Item is one line of a [List].
type Item struct {
	Text   string `json:"text" jsonschema:"what to do, in one line"`
	Status Status `json:"status" jsonschema:"pending, in_progress or completed"`
}

// List is a session's checklist.
type List []Item

var slot = state.NewSlot(name, state.Replace[List]()).WithScope(state.Session)

// From returns the list in the state of a session, a result or a call.
func From(s state.State) List { return slot.Get(s) }

// Open counts the items that are not completed.
func (l List) Open() (n int) {
	for _, item := range l {
		if item.Status != Completed {
			n++
		}
	}
	return n
}

// String returns the items one a line, each after "[ ]", "[~]" or "[x]".
func (l List) String() string {
	lines := make([]string, len(l))
	for i, item := range l {
		lines[i] = boxes[item.Status] + " " + item.Text
	}
	return strings.Join(lines, "\n")
}

// New returns the plugin "todo", for one agent, with the tool todo_write and the slot "todo".
func New() plugin.Plugin {
	write := tool.New("todo_write", "Replace your todo list for this session. Use it to plan work of several steps, and update "+
		"it as you start and finish each item. Always send the whole list; an empty one clears it. "+
		"The current list is in your context at every step.", write)
	write.Idempotent = true
	r := &reminders{}
	return plugin.Plugin{
		Name:        name,
		Description: "The session's checklist.",
		Start:       r.start,
		Tools:       []tool.Tool{write},
		Slots:       []state.Declaration{slot},
		Source:      show,
		Hooks:       []plugin.Hook{plugin.Continue.Handle(r.remind)},
	}
}

type arguments struct {
	Items List `json:"items" jsonschema:"the whole list, in order"`
}

func write(_ context.Context, call *tool.Call, in arguments) (string, error) {
	if len(in.Items) > maxItems {
		return "", fmt.Errorf("the list has %d items, and %d is the most", len(in.Items), maxItems)
	}
	list := append(List{}, in.Items...) // stored as [], never null
	for i := range list {
		item := &list[i]
		item.Text = strings.Join(strings.Fields(item.Text), " ")
		if item.Text == "" || utf8.RuneCountInString(item.Text) > maxChars {
			return "", fmt.Errorf("item %d needs a text of 1 to %d characters", i+1, maxChars)
		}
		if boxes[item.Status] == "" {
			return "", fmt.Errorf("item %d has the status %q: use pending, in_progress or completed", i+1, item.Status)
		}
	}
	slot.Write(call, list)
	return fmt.Sprintf("Saved: %d of %d open.", list.Open(), len(list)), nil
}

// show lets a long list give way to the budget. Were it required, one that did not
// fit would bar every request, and so every chance for the model to shorten it.
func show(_ context.Context, scope window.Scope) ([]window.Contribution, error) {
	list := From(scope.State)
	if len(list) == 0 {
		return nil, nil
	}
	whole := "Your todo list ([ ] pending, [~] in progress, [x] completed):\n" + list.String()
	if len(whole) <= maxRequiredBytes {
		return []window.Contribution{{Key: name, Text: whole}}, nil
	}
	gist := fmt.Sprintf("Your todo list has %d items, of which %d are open. It follows if there is room.", len(list), list.Open())
	if next := slices.IndexFunc(list, func(item Item) bool { return item.Status != Completed }); next >= 0 {
		gist += " The first open item: " + list[next].Text
	}
	return []window.Contribution{
		{Key: name, Text: gist},
		{Key: name + "/list", Text: whole, Optional: true, Priority: new(math.MaxInt)},
	}, nil
}
