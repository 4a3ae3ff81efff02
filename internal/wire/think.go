package wire

import (
	"slices"
	"strings"
	"unicode"

	"github.com/heddle/heddle/internal/text/jsonx"
	"github.com/heddle/heddle/model"
)

// thinkTag is a pair of marks that a model puts around its reasoning.
type thinkTag struct {
	open, close string
	// ordinary is set for a tag that prompts also ask for, as a part of the answer.
	ordinary bool
}

var thinkTags = []thinkTag{
	{open: "<think>", close: "</think>"},
	{open: "<seed:think>", close: "</seed:think>"},
	{open: "<mm:think>", close: "</mm:think>"},
	{open: "[THINK]", close: "[/THINK]"},
	{open: "◁think▷", close: "◁/think▷"},
	{open: "<|begin_of_thought|>", close: "<|end_of_thought|>"},
	{open: "<|START_THINKING|>", close: "<|END_THINKING|>"},
	{open: "<|channel>thought", close: "<channel|>"},
	{open: "<thinking>", close: "</thinking>", ordinary: true},
	{open: "<thought>", close: "</thought>", ordinary: true},
	{open: "<reasoning>", close: "</reasoning>", ordinary: true},
}

// askedFor reports whether the tag is an ordinary one that the system text or a user wrote.
func (t thinkTag) askedFor(req *model.Request) bool {
	return t.ordinary && (strings.Contains(req.System, t.open) || strings.Contains(req.Snapshot, t.open) ||
		slices.ContainsFunc(req.Messages, func(m *model.Message) bool {
			return m.Role == model.RoleUser && strings.Contains(m.Text(), t.open)
		}))
}

// thinkSplitter takes the tagged reasoning off the start of a text as it arrives.
type thinkSplitter struct {
	req *model.Request
	// thought is the reasoning so far. The text before read is dealt with.
	thought strings.Builder
	read    int
	// closing is the tag that ends the open block, if one is open.
	closing string
	// tagged tells that the text starts with a tag.
	tagged bool
	// answering is set once the answer has begun, at answerStart.
	answering   bool
	answerStart int
}

// advance is given all the text so far, and returns what is new in the reasoning
// and in the answer. Until the last call it holds back what may be part of a tag.
func (s *thinkSplitter) advance(text string, last bool) (thought, answer string) {
	known := s.thought.Len()
	for more := true; more && !s.answering; {
		if s.closing != "" {
			more = s.readThought(text, last)
		} else {
			more = s.readTag(text, last)
		}
	}
	if s.answering {
		answer, s.read = text[s.read:], len(text)
	}
	return s.thought.String()[known:], answer
}

// readTag reports whether a tag comes next. Anything else begins the answer.
func (s *thinkSplitter) readTag(text string, last bool) bool {
	rest := strings.TrimLeftFunc(text[s.read:], unicode.IsSpace)
	s.read = len(text) - len(rest)
	for _, tag := range thinkTags {
		for _, mark := range []string{tag.open, tag.close} {
			if strings.HasPrefix(rest, mark) && !tag.askedFor(s.req) {
				if s.read, s.tagged = s.read+len(mark), true; mark == tag.open {
					s.closing = tag.close
				}
				return true
			} else if !last && strings.HasPrefix(mark, rest) {
				return false
			}
		}
	}
	if !s.tagged {
		s.read = 0
	}
	s.answering, s.answerStart = true, s.read
	return false
}

// readThought reads on in the open block, and reports whether it has closed.
func (s *thinkSplitter) readThought(text string, last bool) bool {
	rest := text[s.read:]
	if s.thought.Len() == 0 {
		rest = strings.TrimLeftFunc(rest, unicode.IsSpace)
	}
	if thought, after, closed := strings.Cut(rest, s.closing); closed {
		s.thought.WriteString(thought)
		s.read, s.closing = len(text)-len(after), ""
		return true
	}
	held := 0
	for n := 1; !last && n < len(s.closing); n++ {
		if strings.HasSuffix(rest, s.closing[:n]) {
			held = n
		}
	}
	s.thought.WriteString(rest[:len(rest)-held])
	s.read = len(text) - held
	return false
}

// result splits a whole text that advance has read. Some readings show only
// now, and revised tells that this one is not what advance gave. cutShort tells
// that the text gave way to the output limit, a filter or a call.
func (s *thinkSplitter) result(text string, cutShort bool) (thought, answer string, revised bool) {
	thought = s.thought.String()
	switch {
	case !s.tagged:
		thought, answer, revised = splitUnopened(text, cutShort)
		return thought, answer, revised
	case s.closing != "" && cutShort:
		return thought, "", false
	case s.closing != "", slices.Contains([]string{"and", "or", "/", "...", "…"}, strings.TrimSpace(thought)):
		return "", text, true // As in "<think> and </think> are tags".
	}
	return thought, text[s.answerStart:], false
}

// splitUnopened finds reasoning whose opening tag was the end of the prompt,
// where many chat templates put it.
func splitUnopened(text string, cutShort bool) (thought, answer string, found bool) {
	for _, tag := range thinkTags {
		before, after, closed := strings.Cut(text, tag.close)
		if closed && !tag.ordinary && !strings.Contains(before, tag.open) && !leadsToMention(before) &&
			(cutShort || !Blank(after)) && jsonx.Check([]byte(text)) != nil {
			return strings.TrimSpace(before), strings.TrimLeftFunc(after, unicode.IsSpace), true
		}
	}
	return "", text, false
}

// leadsToMention reports whether a tag that follows the text is only spoken of:
// it is in code, quoted, introduced by a colon, or a word of a sentence.
func leadsToMention(text string) bool {
	endsIn := func(text, marks string) bool { return strings.TrimRight(text, marks) != text }
	trimmed := strings.TrimRight(text, " \t")
	return strings.Count(text, "`")%2 == 1 || endsIn(text, `"'“‘「([*/`) || endsIn(strings.TrimSpace(text), ":：") ||
		trimmed != text && !endsIn(trimmed, ".!?。\n")
}
