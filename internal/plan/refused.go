package plan

import (
	"cmp"
	"slices"
	"strings"

	"github.com/heddle/heddle/internal/event"
	"github.com/heddle/heddle/internal/fold"
	"github.com/heddle/heddle/model"
)

const (
	refusedImage = "[An image is left out, because the provider refused a request that held it.]"
	refusedText  = "[This is left out, because the provider refused a request that held it.]"
)

// Suspects lists the sets of cuts that may mend a history that the provider
// refuses, the least costly first. None touches the input of the current run,
// whose sender should hear of the refusal. Only images are suspected until a run
// has been refused and the next is refused too.
func Suspects(session *fold.Session) [][]event.Cut {
	entries, run := session.Window.Entries, session.Run.ID
	unanswered := len(entries) // the index of the first entry after the last reply
	for unanswered > 0 && entries[unanswered-1].Message.Role != model.RoleAssistant {
		unanswered--
	}
	cutsOf := func(entries []fold.Entry, suspect func(model.Part) (event.Cut, bool)) (cuts []event.Cut) {
		for _, entry := range entries {
			for index, part := range entry.Message.Parts {
				if cut, found := suspect(part); found && entry.Run != run {
					cut.Message, cut.Part = entry.N, index
					cuts = append(cuts, cut)
				}
			}
		}
		return cuts
	}
	sets := [][]event.Cut{cutsOf(entries[unanswered:], withoutImages), cutsOf(entries, withoutImages)}

	first := slices.IndexFunc(entries, func(e fold.Entry) bool { return e.Run == run })
	if session.Refused && first > unanswered {
		lastReply := max(unanswered-1, 0) // which no request that was accepted has held either
		signatures := cutsOf(entries, withoutOpaque)
		sets = append(sets, signatures, cutsOf(entries[unanswered:], withoutContent),
			slices.Concat(cutsOf(entries[:lastReply], withoutImages), signatures, cutsOf(entries[lastReply:], withoutContent)))
	}
	var distinct [][]event.Cut
	for _, cuts := range sets {
		slices.SortStableFunc(cuts, func(a, b event.Cut) int { return cmp.Compare(a.Message, b.Message) })
		if len(cuts) > 0 && !slices.ContainsFunc(distinct, func(tried []event.Cut) bool { return slices.Equal(tried, cuts) }) {
			distinct = append(distinct, cuts)
		}
	}
	return distinct
}

func withoutImages(part model.Part) (event.Cut, bool) {
	if part.Result != nil && hasImage(part.Result) {
		return event.Cut{Text: strings.TrimPrefix(part.Result.Text()+"\n"+refusedImage, "\n")}, true
	}
	return event.Cut{Text: refusedImage, Said: true}, part.Image != nil
}

func withoutOpaque(part model.Part) (event.Cut, bool) {
	return event.Cut{Opaque: true}, part.Opaque != nil
}

func withoutContent(part model.Part) (event.Cut, bool) {
	if part.Call != nil {
		return event.Cut{Text: "{}", Arguments: true, Refused: true}, true
	}
	return event.Cut{Text: refusedText, Said: part.Result == nil, Refused: true}, part.Kind != model.KindReasoning
}
