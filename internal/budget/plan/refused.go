package plan

import (
	"cmp"
	"slices"
	"strings"

	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/internal/record/fold"
	"github.com/heddle/heddle/model"
)

const (
	refusedImage = "[An image is left out, because the provider refused a request that held it.]"
	refusedText  = "[This is left out, because the provider refused a request that held it.]"
	olderLeftOut = "[The earlier messages are left out.]"
)

// minOlder is the least older history, in tokens, whose size may be why a request was refused.
const minOlder = 1024

// Trial is a modified history, sent to find out why a provider refuses the real one.
type Trial struct {
	Window fold.Window
	// Cuts is what the trial withholds. Without any, it leaves out the older
	// history, to learn whether a summary would help.
	Cuts []event.Cut
}

// Trials lists the changes that may fix a history that the provider refuses, the
// smallest loss first. None changes the current run's input, whose sender should
// get the error. Cuts are tried only if withhold is set, and cuts of text only
// after two refused runs in a row.
func Trials(session *fold.Session, withhold bool) (trials []Trial) {
	entries, run := session.Window.Entries, session.Run.ID
	unanswered := len(entries) // the index of the first entry after the last reply
	for unanswered > 0 && entries[unanswered-1].Message.Role != model.RoleAssistant {
		unanswered--
	}
	lastReply := max(unanswered-1, 0) // no accepted request has included this reply either
	try := func(cuts []event.Cut) {
		slices.SortStableFunc(cuts, func(a, b event.Cut) int { return cmp.Compare(a.Message, b.Message) })
		if withhold && len(cuts) > 0 && !slices.ContainsFunc(trials, func(tried Trial) bool { return slices.Equal(tried.Cuts, cuts) }) {
			trials = append(trials, Trial{session.Window.Trimmed(cuts), cuts})
		}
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
	try(cutsOf(entries[unanswered:], withoutImages))
	try(cutsOf(entries, withoutImages))
	if estimate(entries[:lastReply]) >= minOlder {
		trials = append(trials, Trial{Window: session.Window.Summarised(&event.Compacted{Text: olderLeftOut, Until: entries[lastReply].N})})
	}
	if first := slices.IndexFunc(entries, func(e fold.Entry) bool { return e.Run == run }); session.Refused && first > unanswered {
		signatures := cutsOf(entries, withoutOpaque)
		try(signatures)
		try(cutsOf(entries[unanswered:], withoutContent))
		try(slices.Concat(cutsOf(entries[:lastReply], withoutImages), signatures, cutsOf(entries[lastReply:], withoutContent)))
	}
	return trials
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
