// Package display shows a session's events to a person. All that it prints of
// models and tools is safe for a terminal.
package display

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/cmd/heddle/internal/terminal"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/tool"
)

// lineChars is how much of an argument list, a result or a value is shown.
const lineChars = 90

// Printer shows events as they happen. It is not safe for concurrent use.
type Printer struct {
	// Indexes has each prompt replayed under its index.
	Indexes bool

	replies replyWriter
	log     io.Writer
	style   terminal.Style
	// calls holds those of the latest reply, by id.
	calls map[string]call
	// held are the events that came while a reply streamed. They are shown after
	// it, since a line in between would end the reply, which would then show twice.
	held []heddle.Event
}

type call struct {
	name, arguments string
	started         bool
}

// NewPrinter returns a printer that streams the model's text to replies, and
// writes all else to log in the given style.
func NewPrinter(replies, log io.Writer, style terminal.Style) *Printer {
	return &Printer{replies: replyWriter{to: replies}, log: log, style: style, calls: map[string]call{}}
}

// Show prints one event. Inputs, waits and a run's outcome are the caller's to show.
func (p *Printer) Show(e heddle.Event) {
	if e.Background != "" {
		p.logOrHold(e)
		return
	}
	switch e.Type {
	case heddle.EventText:
		p.stream(e.Text)
	case heddle.EventReset:
		p.replies.draft.Reset()
	case heddle.EventReply:
		p.showReply(e.Message)
		p.Flush()
	case heddle.EventRunParked: // which is not held, since the rest of the reply may be minutes away
		if p.replies.shown.Len() > 0 {
			p.Warn("that reply broke off; the model will start again")
		}
		p.Flush()
		p.Warn(fmt.Sprintf("the run is %s: %s", ParkedUntil(e.Delay.Until), e.Delay.Message))
	case heddle.EventRunEnded:
		p.Flush()
		if e.Result.StopReason == heddle.StopCompleted {
			p.Conclude(e.Result.Text)
		}
	default:
		p.logOrHold(e)
	}
}

func (p *Printer) logOrHold(e heddle.Event) {
	if p.replies.shown.Len() > 0 {
		p.held = append(p.held, e)
	} else {
		p.logEvent(e)
	}
}

func (p *Printer) logEvent(e heddle.Event) {
	switch e.Type {
	case heddle.EventCallStarted:
		if e.Background == "" { // or else it was shown when it got its handle
			p.showStart(e.Call)
		}
	case heddle.EventCallEnded:
		p.showResult(e.Call, e.Background)
	case heddle.EventCallUndone:
		p.showUndone(e.Call)
	case heddle.EventRetrying:
		p.Note(fmt.Sprintf("attempt %d failed, so the request is repeated: %s", e.Delay.Attempt, e.Delay.Message))
	case heddle.EventRunRetried:
		p.Note("the run is retried")
	case heddle.EventRewound:
		p.Rewound(*e.Rewound)
	case heddle.EventAnswered:
		p.rememberArguments(e.Pending, e.Answer)
	case heddle.EventMerged:
		p.showMerge(e)
	case heddle.EventDiscarded:
		p.Warn("an input was discarded: " + e.Text)
	case heddle.EventHandedOff:
		p.Note(strings.TrimSuffix(fmt.Sprintf("handed from %s to %s: %s", e.HandedOff.From, e.HandedOff.To, e.HandedOff.Reason), ": "))
	case heddle.EventAction:
		p.Note(strings.TrimSuffix(fmt.Sprintf("the %s changed: %s", e.Action.Kind, strings.Join(e.Action.Names, ", ")), ": "))
	case heddle.EventCompactionStarted:
		p.Note(fmt.Sprintf("compaction started at %s tokens: %s", Number(e.Relief.Before), e.Relief.Reason))
	case heddle.EventCompactionCompleted:
		p.Note("compaction completed: " + Relief(*e.Relief))
	case heddle.EventCompactionFailed:
		p.Warn("compaction failed: " + e.Relief.Reason)
	case heddle.EventTrimmed, heddle.EventOverflowed:
		p.Note(Relief(*e.Relief))
	default:
		p.logDurable(e)
	}
}

// Replay is like Show, and also prints inputs, answers and failures.
func (p *Printer) Replay(e heddle.Event) {
	p.Show(e)
	switch {
	case e.Type == heddle.EventInput && e.Message.Origin == heddle.OriginPrompt:
		p.showPrompt(e.Message)
	case e.Type == heddle.EventCalled:
		p.Line("")
		p.Line(p.style.Bold("> workflow " + Call(e.Call.Name, *e.Call.Arguments)))
	case e.Type == heddle.EventInput && e.Message.Origin != heddle.OriginCall && e.Message.Origin != heddle.OriginRewind:
		p.Note(string(e.Message.Origin) + ": " + Outline(e.Message.Parts))
	case e.Type == heddle.EventAnswered && e.Answer.Decision != "":
		p.showDecision(e)
	case e.Type == heddle.EventRunEnded && e.Result.Error != nil:
		p.Warn(e.Result.Error.Message)
	}
}

// Rewound logs where a rewind has left the history, and the calls that it cannot undo.
func (p *Printer) Rewound(r heddle.Rewound) {
	if p.replies.last = ""; r.Last < 0 {
		p.Note("rewound to the start")
	} else {
		p.Note(fmt.Sprint("rewound to message ", r.Last))
	}
	for _, e := range r.Effects {
		p.Warn("not undone: " + Call(e.Tool, []byte(e.Arguments)) + " ← " + terminal.Line(e.Result, lineChars))
	}
}

func (p *Printer) showPrompt(prompt *heddle.Message) {
	if p.Line(""); p.Indexes {
		p.Note(fmt.Sprint("message ", prompt.Index))
	}
	for _, part := range prompt.Parts {
		text := Outline([]model.Part{part})
		if part.Image == nil {
			text = terminal.Safe(part.Text)
		}
		for line := range strings.SplitSeq(text, "\n") {
			p.Line(p.style.Bold("> " + line))
		}
	}
}

// Conclude prints a run's final text, unless it is the reply that was shown last.
func (p *Printer) Conclude(text string) {
	if p.replies.end(); text != p.replies.last {
		p.replies.show(text)
		p.replies.end()
	}
}

// Flush ends the line of a reply that is still open, and shows what waited for that.
func (p *Printer) Flush() {
	p.replies.end()
	for _, e := range p.held {
		p.logEvent(e)
	}
	p.held = nil
}

// Line writes text, which must be safe, on a line of its own in the log.
func (p *Printer) Line(text string) {
	p.replies.end()
	fmt.Fprintln(p.log, text)
}

// Aside is like Line, but does not end a reply that is streaming.
func (p *Printer) Aside(text string) { fmt.Fprintln(p.log, text) }

// Note logs a remark.
func (p *Printer) Note(text string) { p.Line(p.style.Dim("· " + terminal.Safe(text))) }

// Warn logs something that went wrong.
func (p *Printer) Warn(text string) { p.Line(p.style.Yellow("! " + terminal.Safe(text))) }

func (p *Printer) stream(delta string) {
	if draft, agrees := p.replies.extend(delta); !agrees {
		p.Warn("that reply broke off; the model starts again")
		p.replies.extend(draft)
	}
}

func (p *Printer) showReply(reply *heddle.Message) {
	clear(p.calls)
	text := ""
	if reply != nil {
		text = reply.Text()
		for c := range reply.Calls() {
			p.calls[c.ID] = call{name: c.Name, arguments: c.Arguments}
		}
	}
	if shown := p.replies.shown.String(); !strings.HasPrefix(text, shown) {
		p.Warn("that reply broke off, and was withdrawn")
	}
	p.replies.show(text)
}

// rememberArguments records the arguments of a call whose reply an earlier process showed.
func (p *Printer) rememberArguments(pending *tool.Pending, answer *tool.Answer) {
	if pending.RelayedID != "" { // its arguments are those of a sub-agent's call
		return
	}
	known := p.calls[pending.CallID]
	known.arguments = cmp.Or(string(answer.Arguments), known.arguments, string(pending.Arguments))
	p.calls[pending.CallID] = known
}

// showStart shows a call once, though one that waited starts again.
func (p *Printer) showStart(start *heddle.Call) {
	known := p.calls[start.ID]
	if !known.started {
		p.Line(p.style.Cyan("→ "+terminal.Line(start.Name, lineChars)) + p.style.Dim(spaced(arguments(known.arguments, lineChars))))
	}
	known.started = true
	p.calls[start.ID] = known
}

// showUndone takes back a call's start, which is shown again when it comes.
func (p *Printer) showUndone(undone *heddle.Call) {
	p.Note(p.label(undone) + " is put off")
	known := p.calls[undone.ID]
	known.started = false
	p.calls[undone.ID] = known
}

// label names a call. It adds the arguments if the tool has parallel calls, which end in any order.
func (p *Printer) label(call *heddle.Call) string {
	name := terminal.Line(call.Name, lineChars)
	for id, sibling := range p.calls {
		if id != call.ID && sibling.name == call.Name {
			return name + spaced(arguments(p.calls[call.ID].arguments, lineChars/3))
		}
	}
	return name
}

func (p *Printer) showResult(call *heddle.Call, handle string) {
	name := p.label(call)
	if handle != "" {
		name = inBackground(terminal.Line(call.Name, lineChars), handle)
	}
	switch {
	case call.Detached != "":
		p.showStart(call)
		p.Note(name + " is in the background as " + call.Detached)
	case call.OutcomeUnknown:
		p.Line(p.style.Yellow("? " + name + ": interrupted, and may have taken effect"))
	case call.Result.IsError:
		p.Line(p.style.Red("✗ " + name + ": " + terminal.Line(call.Result.Text(), 3*lineChars)))
	default:
		p.Line(p.style.Dim("← " + name + ": " + Outline(call.Result.Content)))
	}
}

func (p *Printer) showMerge(e heddle.Event) {
	for _, change := range e.Changes {
		p.Note("state: " + Change(change))
	}
	if len(e.Conflicts) > 0 {
		p.Warn("several calls wrote " + strings.Join(e.Conflicts, ", ") + "; the last one won")
	}
	for _, failure := range e.Failures {
		p.Warn(fmt.Sprintf("a call's writes were lost at %s: %s", failure.Key, failure.Message))
	}
	if e.Relief != nil {
		p.Note(Relief(*e.Relief))
	}
}

// Wait logs what a call waits for: its question, or the whole command or diff to approve.
func (p *Printer) Wait(pending tool.Pending) {
	need, detail := "needs approval", pending.Prompt
	switch pending.Kind {
	case tool.WaitQuestion:
		need = "needs an answer"
		for i, option := range Options(pending) {
			detail += fmt.Sprintf("\n  %d. %s", i+1, option)
		}
	case tool.WaitExternal:
		need = "needs a result from you"
	case tool.WaitSignal:
		need = "waits for the signal " + terminal.Line(pending.Name, lineChars)
	case tool.WaitTimer:
		need, detail = "sleeps until "+clock(pending.ExpiresAt), pending.Name
	}
	if detail == "" {
		detail = string(pending.Arguments)
	}
	p.Line(p.style.Yellow(fmt.Sprintf("? %s %s:", inBackground(terminal.Line(pending.Tool, lineChars), pending.Background), need)))
	isDiff := strings.Contains(detail, "\n@@ ")
	for line := range strings.SplitSeq(strings.TrimRight(terminal.Safe(detail), "\n"), "\n") {
		if isDiff && strings.HasPrefix(line, "+") {
			line = p.style.Green(line)
		} else if isDiff && strings.HasPrefix(line, "-") {
			line = p.style.Red(line)
		}
		p.Line("    " + line)
	}
}

func spaced(text string) string {
	if text == "" {
		return ""
	}
	return " " + text
}
