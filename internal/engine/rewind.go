package engine

import (
	"fmt"
	"strings"

	"github.com/heddle/heddle/internal/budget/plan"
	"github.com/heddle/heddle/internal/budget/readback"
	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/internal/tools/toolsearch"
	"github.com/heddle/heddle/model"
)

// HasEffects reports whether a tool may change anything. Only the runtime's own are known not to.
func HasEffects(name string) bool {
	return name != readback.SearchName && name != readback.ReadName && name != toolsearch.Name && !isBackgroundTool(name)
}

// mustRewind reports whether an entry has a rewind that is due. One beside a prompt is recorded before that is taken.
func (s *session) mustRewind(entry event.Entry) bool {
	return entry.Rewind != nil && s.fold.CanRewind(entry.Rewind)
}

// tellEffects adds a message on the calls that ran on other branches, if there has been a rewind since the last.
func (in *intake) tellEffects() {
	abandoned := &in.fold.Abandoned
	if !abandoned.Untold {
		return
	}
	var note strings.Builder
	note.WriteString("<earlier_calls note=\"From the runtime. Not a message from the user.\">\n" +
		"The conversation was taken back to this point. These calls ran before that, and what they did has not been undone. " +
		"Do not repeat one that changes something, unless the user asks to have it done a second time.\n")
	if abandoned.Others > 0 {
		fmt.Fprintf(&note, "- %d earlier calls, which are not listed\n", abandoned.Others)
	}
	for _, effect := range abandoned.Effects {
		outcome := "succeeded"
		if effect.Unknown {
			outcome = "may have taken effect"
		} else if effect.Failed {
			outcome = "failed"
		}
		note.WriteString(markup.Replace(fmt.Sprintf("- %s %s %s: %s\n", effect.Tool, effect.Arguments, outcome, effect.Result)))
	}
	text := note.String() + "</earlier_calls>"
	in.journal.add(event.Event{Input: &event.Input{
		Message: in.fold.Messages, Origin: event.FromRewind, Parts: []model.Part{model.TextPart(text)},
		Cuts: plan.OversizedInput(text, in.fold.Messages, in.limits(), in.calibration()),
	}})
}
