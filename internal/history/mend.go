package history

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/internal/text/jsonx"
	"github.com/heddle/heddle/model"
)

const (
	openingText = "(The conversation begins.)"
	unknownText = "The imported history has no result for this call. It may or may not have taken effect. Check before you repeat it."
)

// mender builds a [History] from messages in the order of their file.
type mender struct {
	turns      []Turn
	repairs    []Repair
	system     []string
	keepSystem bool
	// number and at describe the saved message that is being read. One without a date has that of the last.
	number int
	at     time.Time
	// firstAt is the first date in the file, and unzoned is set once one without a zone has been reported.
	firstAt time.Time
	unzoned bool
	// open has the calls that lack a result, by their saved ids, which some servers leave empty or use in every reply.
	open map[string][]place
	ids  map[string]bool
}

// place is that of a result among the turns.
type place struct{ turn, call int }

func newMender(keepSystem bool) *mender {
	return &mender{keepSystem: keepSystem, open: map[string][]place{}, ids: map[string]bool{}}
}

func (m *mender) report(kind, format string, args ...any) {
	m.reportAt(m.number, kind, format, args...)
}

func (m *mender) reportAt(number int, kind, format string, args ...any) {
	m.repairs = append(m.repairs, Repair{number, kind, fmt.Sprintf(format, args...)})
}

func (m *mender) setDate(at time.Time, zoned bool) {
	if !zoned && !m.unzoned {
		m.unzoned = true
		m.report(missingZone, "its date has no time zone, so this and all such dates are taken as UTC")
	}
	m.at, m.firstAt = cmp.Or(at, m.at), cmp.Or(m.firstAt, at)
}

func (m *mender) add(msg message) {
	if msg.role == model.RoleAssistant {
		m.addReply(msg.parts)
		return
	}
	var said []model.Part
	for _, p := range msg.parts {
		if p.result != nil {
			m.answer(*p.result)
		} else {
			said = append(said, p.Part)
		}
	}
	switch {
	case isBlank(said) && len(said) < len(msg.parts):
	case isBlank(said):
		m.report(blankMessage, "it is blank, and is left out")
	case msg.role == roleSystem:
		m.addSystem(said)
	default:
		m.addTurn(Turn{Role: model.RoleUser, Parts: said})
	}
}

func (m *mender) addTurn(turn Turn) {
	turn.At, turn.number = m.at, m.number
	m.turns = append(m.turns, turn)
}

func (m *mender) addSystem(parts []model.Part) {
	switch {
	case len(m.turns) > 0:
		m.report(systemMessage, "it is a system message within the conversation, and is kept as background")
		m.addTurn(Turn{Role: model.RoleUser, Background: true, Parts: parts})
	case m.keepSystem:
		m.system = append(m.system, (&model.Message{Parts: parts}).Text())
	default:
		m.report(systemMessage, "the system text is left out, since the session has an instruction in its place")
	}
}

// addReply takes an assistant's parts. What it says after a result is another reply.
func (m *mender) addReply(parts []part) {
	if len(parts) == 0 {
		m.report(blankMessage, "it is blank, and is left out")
	}
	begun, answered := false, false
	for _, p := range parts {
		if p.result != nil {
			m.answer(*p.result)
			answered = true
			continue
		}
		if !begun || answered && p.Call == nil {
			m.beginReply(p.Kind == model.KindText)
			begun, answered = true, false
		}
		if p.Call != nil {
			m.addCall(p.Call)
		}
		last := &m.turns[len(m.turns)-1]
		last.Parts = append(last.Parts, p.Part)
	}
}

// beginReply makes the last turn a reply without calls. Some providers refuse two replies in a row.
func (m *mender) beginReply(withText bool) {
	n := len(m.turns)
	if n == 0 || m.turns[n-1].Role != model.RoleAssistant || len(m.turns[n-1].Results) > 0 {
		m.addTurn(Turn{Role: model.RoleAssistant})
		return
	}
	last := &m.turns[n-1]
	if last.number != m.number {
		m.report(joinedReplies, "it follows another reply, message %d, and is joined to that", last.number)
	}
	if withText && last.Parts[len(last.Parts)-1].Kind == model.KindText {
		last.Parts = append(last.Parts, model.TextPart("\n\n"))
	}
}

// addCall mends a call of the last turn, and gives it the result that stands until its own comes.
func (m *mender) addCall(call *model.ToolCall) {
	at := place{turn: len(m.turns) - 1}
	turn := &m.turns[at.turn]
	at.call = len(turn.Results)
	if earlier := m.open[call.ID]; len(earlier) > 0 && earlier[0].turn != at.turn {
		delete(m.open, call.ID)
	}
	m.open[call.ID] = append(m.open[call.ID], at)

	if call.Name == "" {
		call.Name = "unnamed"
		m.report(invalidCall, "the call %.100q has no name, and is given one", call.ID)
	}
	if call.ID == "" || m.ids[call.ID] {
		m.report(invalidCall, "a call of %.100q has no id of its own, and is given one", call.Name)
		call.ID = event.NewID("call_")
	}
	m.ids[call.ID] = true
	if arguments := []byte(call.Arguments); strings.TrimSpace(call.Arguments) == "" {
		call.Arguments = "{}"
	} else if jsonx.Check(arguments) != nil || !jsonx.IsObject(arguments) {
		m.report(invalidCall, "the arguments of the call %.100q are not a JSON object, and are kept as the text of \"input\"", call.ID)
		call.Arguments = string(jsonx.AppendQuote([]byte(`{"input":`), call.Arguments)) + "}"
	}
	unknown := model.ToolResult{CallID: call.ID, Name: call.Name, Content: []model.Part{model.TextPart(unknownText)}, IsError: true}
	turn.Results = append(turn.Results, Result{ToolResult: unknown, At: m.at, Unknown: true})
}

// answer puts a result with the latest call that has its id.
func (m *mender) answer(result Result) {
	open := m.open[result.CallID]
	if len(open) == 0 {
		m.report(orphanResult, "the result for %.100q answers no open call, and is left out", result.CallID)
		return
	}
	at := open[0]
	if m.open[result.CallID] = open[1:]; at.turn != len(m.turns)-1 {
		m.report(movedResult, "the result for %.100q is moved up to its call, in message %d", result.CallID, m.turns[at.turn].number)
	}
	held := &m.turns[at.turn].Results[at.call]
	result.CallID, result.Name, result.At = held.CallID, held.Name, m.at
	*held = result
}

// finish makes the repairs that need the whole conversation.
func (m *mender) finish() *History {
	var turns []Turn
	for _, turn := range m.turns {
		turn.At = cmp.Or(turn.At, m.firstAt)
		if len(turn.Results) == 0 && isBlank(turn.Parts) {
			m.reportAt(turn.number, blankMessage, "it says nothing, and is left out")
			continue
		}
		for i := range turn.Results {
			result := &turn.Results[i]
			if result.At = cmp.Or(result.At, turn.At); result.Unknown {
				m.reportAt(turn.number, unansweredCall, "the call %.100q of %.100q has no result, and is given one that says so", result.CallID, result.Name)
			}
		}
		if len(turns) == 0 && turn.Role == model.RoleAssistant {
			m.reportAt(turn.number, missingPrompt, "it is a reply to nothing, so a line of background is put before it")
			turns = append(turns, Turn{Role: model.RoleUser, Background: true, Parts: []model.Part{model.TextPart(openingText)}, At: turn.At})
		}
		turns = append(turns, turn)
	}
	slices.SortStableFunc(m.repairs, func(a, b Repair) int { return cmp.Compare(a.Message, b.Message) })
	return &History{System: strings.Join(m.system, "\n\n"), Turns: turns, Repairs: m.repairs}
}

// isBlank reports whether parts have neither an image nor any text but spaces.
func isBlank(parts []model.Part) bool {
	return !slices.ContainsFunc(parts, func(p model.Part) bool {
		return p.Image != nil || p.Kind == model.KindText && strings.TrimSpace(p.Text) != ""
	})
}
