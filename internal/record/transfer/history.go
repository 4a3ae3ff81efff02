package transfer

import (
	"cmp"
	"time"

	"github.com/heddle/heddle/internal/history"
	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/model"
)

// AddHistory adds to a draft, after its first event, the events that runs would have left of the
// turns. There are no steps, since no request was made. A turn without a date has the session's.
func AddHistory(to *Draft, turns []history.Turn) error {
	w := historyWriter{to: to, at: to.folded.Updated}
	for _, turn := range turns {
		if run := to.folded.Run; run != nil && run.Replies > 0 && turn.Role == model.RoleUser {
			w.endRun()
		}
		if w.at = cmp.Or(turn.At, w.at); to.folded.Run == nil {
			w.run = event.NewID("run_")
			w.add(event.Event{RunStarted: &event.RunStarted{}})
		}
		if turn.Role == model.RoleUser {
			w.addInput(turn)
		} else {
			w.addReply(turn)
		}
		if w.err != nil {
			return w.err
		}
	}
	if to.folded.Run != nil {
		w.endRun()
	}
	return w.err
}

// historyWriter numbers and dates events, and keeps its first error.
type historyWriter struct {
	to  *Draft
	run string
	at  time.Time
	err error
}

func (w *historyWriter) add(e event.Event) {
	if w.err == nil {
		e.Seq, e.At, e.Run = w.to.folded.Seq+1, w.at, w.run
		w.err = w.to.Add(&e)
	}
}

func (w *historyWriter) addInput(turn history.Turn) {
	origin := event.FromPrompt
	if turn.Background {
		origin = event.FromBackground
	}
	w.add(event.Event{Input: &event.Input{Message: w.to.folded.Messages, Origin: origin, Parts: turn.Parts}})
}

func (w *historyWriter) addReply(turn history.Turn) {
	reply := &event.Reply{Message: w.to.folded.Messages, Parts: turn.Parts, Finish: model.FinishStop}
	if len(turn.Results) == 0 {
		w.add(event.Event{Reply: reply})
		return
	}
	reply.Key = event.NewID("")
	w.add(event.Event{Reply: reply})
	for i, result := range turn.Results {
		if !result.Denied { // so a rewind counts the call among the effects
			w.add(event.Event{CallStarted: &event.CallStarted{Call: i, ID: result.CallID, Name: result.Name}})
		}
	}
	for i, result := range turn.Results {
		if result.At.After(w.at) {
			w.at = result.At
		}
		w.add(event.Event{CallEnded: &event.CallEnded{Call: i, Result: result.ToolResult, Unknown: result.Unknown}})
	}
	w.add(event.Event{Merged: &event.Merged{Message: w.to.folded.Messages}})
}

func (w *historyWriter) endRun() {
	outcome := w.to.folded.Outcome()
	if outcome.Reason = "completed"; w.to.folded.Run.Verdict == "" {
		outcome.Reason, outcome.Code, outcome.Message = "cancelled", "cancelled", "the imported history has no final reply here"
	}
	w.add(event.Event{Ended: outcome})
}
