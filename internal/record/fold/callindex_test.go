package fold

import (
	"slices"
	"testing"

	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/model"
)

func TestCallIndexFollowsTheWindow(t *testing.T) {
	var s Session
	var index CallIndex
	call := func(id string) {
		s.addMessage(Entry{Message: &model.Message{Parts: []model.Part{{Kind: model.KindCall, Call: &model.ToolCall{ID: id}}}}})
	}
	check := func(want ...string) {
		t.Helper()
		got := slices.DeleteFunc([]string{"a", "b", "c"}, func(id string) bool { return !index.Has(&s, id) })
		if !slices.Equal(got, want) {
			t.Errorf("the index has %q, want %q", got, want)
		}
	}
	call("a")
	check("a")
	call("b")
	check("a", "b")
	s.compacted(&event.Compacted{Until: 1, Text: "summary"})
	call("c")
	check("b", "c")
}
