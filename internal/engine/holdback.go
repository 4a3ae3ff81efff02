package engine

import (
	"context"
	"strings"

	"github.com/heddle/heddle/internal/text/clip"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/plugin"
)

// holdBack passes a streaming reply to the readers, as far as the handlers of
// [plugin.RunReply] have seen it. Without a handler it holds nothing back.
type holdBack struct {
	*sender
	guarded bool
	// window is how many characters are held back. Zero means all.
	window int

	text, reasoning strings.Builder
	// checked is how many bytes had arrived when the handlers last saw the reply.
	checked int
	// thought is how much reasoning had arrived when the text began.
	thought int
	// stopped is set once a handler has refused the reply's start.
	stopped                   bool
	shownText, shownReasoning string
}

func (s *sender) newHoldBack() *holdBack {
	h := &holdBack{sender: s}
	h.window, h.guarded = s.view.plugins.ReplyWindow()
	h.restart()
	return h
}

// restart begins another attempt at the reply.
func (h *holdBack) restart() {
	*h = holdBack{sender: h.sender, guarded: h.guarded, window: h.window}
	h.withdraw()
}

func (h *holdBack) withdraw() {
	h.shownText, h.shownReasoning = "", ""
	h.publisher.StartDraft(h.fold.Run.ID, h.fold.Seq)
}

func (h *holdBack) add(ctx context.Context, chunk model.Chunk) {
	h.text.WriteString(chunk.Text)
	if !h.guarded {
		h.shownText = h.text.String()
		h.publisher.ExtendDraft(chunk.Reasoning, true)
		h.publisher.ExtendDraft(chunk.Text, false)
		return
	}
	if h.reasoning.WriteString(chunk.Reasoning); h.text.Len() == 0 {
		h.thought = h.reasoning.Len()
	}
	// The handlers get all that has arrived, so the pause between two calls
	// grows with the reply. Together the calls then read it about 32 times.
	arrived := h.text.Len() + h.reasoning.Len()
	if h.window == 0 || h.stopped || arrived-h.checked <= max(h.window/4, h.checked/32) {
		return
	}
	h.checked = arrived
	left, err := h.runReplyHook(ctx, plugin.Reply{Partial: true, Text: h.text.String(), Reasoning: h.reasoning.String()})
	if h.stopped = err != nil || left.Block != "" || left.AskAgain != ""; h.stopped {
		h.withdraw()
		return
	}
	if h.text.Len() == 0 || h.reasoning.Len() > h.thought { // or else the reasoning has ended
		left.Reasoning = h.lessWindow(left.Reasoning, h.shownReasoning)
	}
	h.show(h.lessWindow(left.Text, h.shownText), left.Reasoning)
}

// lessWindow returns text without its end. What has been shown stays, if text still starts with it.
func (h *holdBack) lessWindow(text, shown string) string {
	end := len(text) - len(clip.Tail(text, h.window))
	if strings.HasPrefix(text, shown) {
		end = max(end, len(shown))
	}
	return text[:end]
}

// show makes the draft read as given. If that is no continuation of it, the draft starts anew.
func (h *holdBack) show(text, reasoning string) {
	if !strings.HasPrefix(text, h.shownText) || !strings.HasPrefix(reasoning, h.shownReasoning) {
		h.withdraw()
	}
	h.publisher.ExtendDraft(reasoning[len(h.shownReasoning):], true)
	h.publisher.ExtendDraft(text[len(h.shownText):], false)
	h.shownText, h.shownReasoning = text, reasoning
}
