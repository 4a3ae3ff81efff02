package fold

import (
	"slices"

	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/internal/text/clip"
	"github.com/heddle/heddle/model"
)

// repeatSpan is how many of the latest messages are searched for a repeated call.
const repeatSpan = 24

// Repeats counts the earlier calls, since the last prompt, that had this call's
// tool, arguments and result. It stops at one that gave another result.
func (w *Window) Repeats(call *Call, result *model.ToolResult) (n int) {
	for i := len(w.Entries) - 1; i > max(0, len(w.Entries)-repeatSpan) && w.Entries[i].Origin != event.FromPrompt; i-- {
		if w.Entries[i].Message.Role != model.RoleTool {
			continue
		}
		part := -1
		for earlier := range w.Entries[i-1].Message.Calls() {
			if part++; earlier.Name != call.Name || earlier.Arguments != call.Arguments {
				continue
			}
			if !w.Entries[i].hasResult(part, result) {
				return n
			}
			n++
		}
	}
	return n
}

// hasResult reports whether a part holds the result, perhaps with notes after it.
// Of a result that was too long to show, only the length is known.
func (e *Entry) hasResult(part int, result *model.ToolResult) bool {
	if length, previewed := e.Whole[part]; previewed {
		return length == clip.Length(result.Content)
	}
	held, want := e.Message.Parts[part].Result.Content, result.Content
	return len(held) >= len(want) && (len(want) > 0 || len(held) == 0) && slices.EqualFunc(held[:len(want)], want, func(a, b model.Part) bool {
		return a.Text == b.Text && (a.Image == b.Image || a.Image != nil && b.Image != nil && slices.Equal(a.Image.Data, b.Image.Data))
	})
}
