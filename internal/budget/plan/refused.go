package plan

import (
	"cmp"
	"slices"
	"strings"

	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/internal/record/fold"
	"github.com/heddle/heddle/internal/text/clip"
	"github.com/heddle/heddle/model"
)

const (
	refusedImage = "[An image is left out, because the provider refused a request that held it.]"
	refusedText  = "[This is left out, because the provider refused a request that held it.]"
	olderLeftOut = "[The earlier messages are left out.]"
	restLeftOut  = "\n[The rest is left out.]"
)

// minOlder is the least older history, in tokens, whose size may be why a request was refused.
const minOlder = 1024

// longText is the length beyond which a trial shortens a text.
const longText = 500

// Trial is a modified history, sent to find out why a provider refuses the real one.
type Trial struct {
	Window fold.Window
	// Cuts is what the trial withholds. Without any, it only makes the
	// history shorter, to learn whether a summary would help.
	Cuts []event.Cut
	// Control, if set, is a history of the real size with filler in place of the texts that
	// the trial shortens. If the provider takes it, their words are to blame and not their size.
	Control *fold.Window
}

// Trials lists the changes that may fix a history that the provider refuses, the
// smallest loss first. None changes the current run's input, whose sender should
// get the error. Cuts are tried only if withhold is set, and cuts of text only
// after two refused runs in a row.
func Trials(session *fold.Session, withhold bool) (trials []Trial) {
	entries, run := session.Window.Entries, session.Run.ID
	unanswered := firstUnanswered(entries)
	lastReply := max(unanswered-1, 0) // no accepted request has included this reply either
	try := func(cuts []event.Cut) {
		slices.SortStableFunc(cuts, func(a, b event.Cut) int { return cmp.Compare(a.Message, b.Message) })
		if withhold && len(cuts) > 0 && !slices.ContainsFunc(trials, func(tried Trial) bool { return slices.Equal(tried.Cuts, cuts) }) {
			trials = append(trials, Trial{Window: session.Window.Trimmed(cuts), Cuts: cuts})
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
	if trial, ok := Shortened(session); ok && 2*estimate(entries[unanswered:]) > session.Window.Tokens {
		if cuts := replaceLongTexts(session, filler); len(cuts) > 0 {
			trial.Control = new(session.Window.Trimmed(cuts))
			trials = append(trials, trial)
		}
	}
	if session.Refused && FollowsUnanswered(session) {
		signatures := cutsOf(entries, withoutOpaque)
		try(signatures)
		// Of several runs without a reply, the first and the last are the likeliest to be at fault alone.
		pending := slices.DeleteFunc(slices.Clone(entries[unanswered:]), func(e fold.Entry) bool { return e.Run == run })
		for _, suspect := range []string{pending[len(pending)-1].Run, pending[0].Run} {
			try(cutsOf(slices.DeleteFunc(slices.Clone(pending), func(e fold.Entry) bool { return e.Run != suspect }), withoutContent))
		}
		try(cutsOf(pending, withoutContent))
		try(slices.Concat(cutsOf(entries[:lastReply], withoutImages), signatures, cutsOf(entries[lastReply:], withoutContent)))
	}
	return trials
}

// Shortened returns the trial that leaves out the older history, and all but the start of
// what came after the last reply. It reports whether that is enough to make a difference.
func Shortened(session *fold.Session) (Trial, bool) {
	short := session.Window.Trimmed(replaceLongTexts(session, func(text string) string { return clip.Head(text, longText) + restLeftOut }))
	if lastReply := firstUnanswered(short.Entries) - 1; lastReply > 0 && estimate(short.Entries[:lastReply]) >= minOlder {
		short = short.Summarised(&event.Compacted{Text: olderLeftOut, Until: short.Entries[lastReply].N})
	}
	return Trial{Window: short}, session.Window.Tokens-short.Tokens >= minOlder
}

// filler returns harmless text that is at least as long as text.
func filler(text string) string {
	const words = "one of the "
	return strings.Repeat(words, len(text)/len(words)+1)
}

// replaceLongTexts replaces the long texts since the last reply, except for the
// current run's prompts and for messages that have been trimmed already.
func replaceLongTexts(session *fold.Session, replace func(string) string) (cuts []event.Cut) {
	entries := session.Window.Entries
	for _, entry := range entries[firstUnanswered(entries):] {
		if len(entry.Cut) > 0 {
			continue
		}
		for index, part := range entry.Message.Parts {
			text := part.Text
			if part.Result != nil {
				text = part.Result.Text()
			} else if entry.Run == session.Run.ID {
				continue
			}
			if len(text) > longText {
				cuts = append(cuts, event.Cut{Message: entry.N, Part: index, Text: replace(text), Said: part.Result == nil})
			}
		}
	}
	return cuts
}

// FollowsUnanswered reports whether an earlier run's input is still without a reply.
func FollowsUnanswered(session *fold.Session) bool {
	entries := session.Window.Entries
	return slices.IndexFunc(entries, func(e fold.Entry) bool { return e.Run == session.Run.ID }) > firstUnanswered(entries)
}

// firstUnanswered returns the index of the first entry after the last reply.
func firstUnanswered(entries []fold.Entry) int {
	i := len(entries)
	for i > 0 && entries[i-1].Message.Role != model.RoleAssistant {
		i--
	}
	return i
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
