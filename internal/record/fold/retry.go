package fold

import (
	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/model"
)

// postpone parks the run. What the sources gave for the step is carried over from its first failure.
func (r *Run) postpone(e *event.Postponed) {
	postponed := *e
	if r.Postponed != nil && postponed.Collected == nil {
		postponed.Collected = r.Postponed.Collected
	}
	r.Postponed, r.Parked, r.Waiting = &postponed, true, false
}

// isProgress reports a reply, a result, a wait or a run's end. The same failure may follow any other event.
func isProgress(e *event.Event) bool {
	return e.Reply != nil || e.CallEnded != nil || e.StepEnded != nil || e.CallWaiting != nil || e.Parked != nil || e.Ended != nil
}

// unpark notes an event of a run that may have been parked.
func (r *Run) unpark(e *event.Event) {
	switch r.Parked = false; {
	case isProgress(e):
		r.Postponed = nil
	case e.Input != nil:
		r.forgetCollected()
	}
}

// forgetCollected has the sources asked again, since the step is no longer the same. The run may be nil.
func (r *Run) forgetCollected() {
	if r != nil && r.Postponed != nil {
		r.Postponed.Collected = nil
	}
}

// CanRetry reports whether the run with the id is the last, and has failed.
func (s *Session) CanRetry(run string) bool { return s.Failed != nil && s.Failed.ID == run }

// reopen makes the failed run the current one again, with its history, state and totals.
func (s *Session) reopen(e *event.Reopened) {
	s.Run, s.Failed = s.Failed, nil
	s.Run.AppVersion, s.Run.Corrected, s.Run.Transfers = e.AppVersion, 0, 0
	if entries := s.Window.Entries; s.Run.Verdict == Refused && (len(entries) == 0 || entries[len(entries)-1].Message.Role != model.RoleAssistant) {
		s.Run.Verdict = "" // the refusal left no reply, so the request can be made again
	}
}
