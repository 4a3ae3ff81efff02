package display

import (
	"io"
	"strings"

	"github.com/heddle/heddle/cmd/heddle/internal/terminal"
)

// replyWriter streams replies to a writer that cannot erase. When a retried reply
// starts with the same words, they are not written twice.
type replyWriter struct {
	to io.Writer
	// draft is the current attempt at the reply, and shown what was written of any attempt.
	draft, shown strings.Builder
	// last is the latest reply that had text.
	last string
}

// extend adds to the draft and returns it. If it departs from what is shown,
// nothing is written.
func (w *replyWriter) extend(delta string) (draft string, agrees bool) {
	start := w.draft.Len()
	w.draft.WriteString(delta)
	draft, shown := w.draft.String(), w.shown.String()
	if end := min(len(draft), len(shown)); start < end && draft[start:end] != shown[start:end] {
		return draft, false
	}
	w.show(draft)
	return draft, true
}

// show writes the part of text that is not yet shown.
func (w *replyWriter) show(text string) {
	if len(text) > w.shown.Len() {
		rest := text[w.shown.Len():]
		w.shown.WriteString(rest)
		_, _ = io.WriteString(w.to, terminal.Safe(rest)) // a reader that left must not stop the run
	}
}

// end finishes the reply's last line.
func (w *replyWriter) end() {
	if w.shown.Len() > 0 {
		if w.last = w.shown.String(); !strings.HasSuffix(w.last, "\n") {
			_, _ = io.WriteString(w.to, "\n")
		}
	}
	w.draft.Reset()
	w.shown.Reset()
}
