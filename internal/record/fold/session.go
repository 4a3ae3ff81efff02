// Package fold derives everything about a session from its events. The writer
// folds each event as it appends it, and a reopened session folds the same
// events with the same code. No user code runs here.
package fold

import (
	"errors"
	"slices"
	"time"

	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/internal/text/clip"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/state"
	"github.com/heddle/heddle/window"
)

// Session is the fold of a journal up to Seq. Its size is bounded by the
// window, not by the history.
type Session struct {
	Seq int64
	// Format is the oldest format version that can read the events so far.
	Format  int
	Created event.Created
	Config  event.Config
	Title   string
	Updated time.Time

	// Messages, Steps and Summaries are counts over the whole session, with all its branches.
	Messages, Steps, Summaries int
	Usage, CompactionUsage     model.Usage
	// Inherited is what had been used, in all, when the session was forked from another.
	Inherited model.Usage `json:",omitzero"`
	// Specialist names the active agent, unless that is the first.
	Specialist string `json:",omitzero"`
	// Model is the model of the last step.
	Model string

	// Run is the unfinished run, if any. LastRun, State and Lasting (session-scoped keys) outlive it.
	Run     *Run `json:",omitzero"`
	LastRun string
	State   state.State
	Lasting []string `json:",omitempty"`
	// StateFrom numbers the last event that holds the whole state, and each that has changed it since.
	StateFrom []int64 `json:",omitempty"`
	// StopReason is that of the last run to end.
	StopReason string `json:",omitzero"`
	// Failed is the last run, if that failed and can be retried.
	Failed *Run `json:",omitzero"`

	// Background holds the background calls until their results are delivered, and Detachments counts all there have been.
	Background  Batch `json:",omitempty"`
	Detachments int   `json:",omitzero"`
	// Signals holds the signals that no wait has taken, the oldest first.
	Signals []*event.Signal `json:",omitempty"`

	Tree      Tree      `json:",omitempty"`
	Abandoned Abandoned `json:",omitzero"`
	// Prompted is the number of the last prompt plus one, or 0.
	Prompted int `json:",omitzero"`

	Window Window
	Pushed []window.Contribution `json:",omitzero"`
	// Revealed gives the message in which each deferred tool was found.
	Revealed map[string]int `json:",omitzero"`
	// Approved lists the fingerprints of the calls that are approved for the whole session.
	Approved []string `json:",omitzero"`
	// Blobs lists the hashes of the latest blobs that are stored.
	Blobs []string `json:",omitzero"`

	Calibration Calibration
	Overflow    *event.Overflowed `json:",omitzero"`
	// FailedSummaries counts the failures since the last summary.
	FailedSummaries int
	// Refused reports that the last run to end did so because the provider refused a request.
	Refused bool `json:",omitzero"`
}

const (
	titleChars = 80
	maxBlobs   = 64
)

var errUnexpectedEvent = errors.New("it does not fit the events before it")

// Apply folds the next event. After an error the session must not be used.
func (s *Session) Apply(e *event.Event) error {
	err := errUnexpectedEvent
	if e.Seq == s.Seq+1 && (e.Created != nil) == (e.Seq == 1) && s.fitsOmissions(e) {
		err = s.apply(e)
	}
	if err != nil {
		return event.Damaged(e.Seq, err)
	}
	s.trackState(e)
	if e.Seq == s.Created.Forked.Seq {
		s.Inherited, s.Usage, s.CompactionUsage = s.Usage.Add(s.CompactionUsage), model.Usage{}, model.Usage{}
	}
	s.Seq, s.Updated, s.Format = e.Seq, e.At, max(s.Format, e.MinFormat())
	return nil
}

func (s *Session) apply(e *event.Event) error {
	switch {
	case e.Created != nil:
		s.Created, s.Config = *e.Created, e.Created.Config
	case e.Background != "":
		return s.applyToBackground(e)
	case e.Signaled != nil:
		s.Signals = append(s.Signals, e.Signaled)
	case e.Renamed != nil:
		s.Title = e.Renamed.Title
	case e.Action != nil:
		s.Config = e.Action.Config
	case e.Pushed != nil:
		s.Pushed = e.Pushed.Contributions
		s.Run.forgetCollected()
	case e.Discarded != nil, e.Compacting != nil:
	case e.Trimmed != nil:
		return s.Window.cut(e.Trimmed.Cuts)
	case e.Compacted != nil:
		s.compacted(e.Compacted)
	case e.Aborted != nil:
		s.spendOnCompaction(e.Aborted.Usage)
		if !e.Aborted.Interrupted {
			s.FailedSummaries++
		}
	case e.Rewound != nil && s.CanRewind(e.Rewound):
		return s.rewind(e)
	case e.HandedOff != nil && (s.Run == nil || s.Run.Batch == nil):
		s.handOff(e.HandedOff)
	case e.RunStarted != nil && s.Run == nil && e.Run != "":
		s.Run, s.LastRun, s.Failed = newRun(e), e.Run, nil
		return s.inheritState(e)
	case e.Reopened != nil && s.CanRetry(e.Run):
		s.reopen(e.Reopened)
	case s.Run == nil || e.Run != s.Run.ID:
		return errUnexpectedEvent
	case e.Retrying != nil:
	case e.Postponed != nil:
		s.Run.postpone(e.Postponed)
	case s.Run.Batch != nil:
		return s.applyToBatch(e)
	default:
		s.Run.unpark(e)
		return s.applyToRun(e)
	}
	return nil
}

func (s *Session) compacted(c *event.Compacted) {
	s.Window = s.Window.Summarised(c)
	s.Summaries++
	s.FailedSummaries = 0
	s.spendOnCompaction(c.Usage)
	for _, name := range c.Withdrawn {
		delete(s.Revealed, name)
	}
}

func (s *Session) spendOnCompaction(usage model.Usage) {
	s.CompactionUsage = s.CompactionUsage.Add(usage)
	if s.Run != nil {
		s.Run.CompactionUsage = s.Run.CompactionUsage.Add(usage)
	}
}

func (s *Session) spend(usage model.Usage) {
	s.Usage, s.Run.Usage = s.Usage.Add(usage), s.Run.Usage.Add(usage)
}

func (s *Session) rememberBlob(hash string) {
	if hash != "" && !slices.Contains(s.Blobs, hash) {
		s.Blobs = append(s.Blobs[max(0, len(s.Blobs)+1-maxBlobs):], hash)
	}
}

func (s *Session) setTitle(text string) {
	if s.Title == "" {
		s.Title = clip.Line(text, titleChars)
	}
}

// StatusAfter is the status once an event has ended or parked the run.
func (s *Session) StatusAfter(e *event.Event) journal.Status {
	status := s.Status()
	status.Phase, status.UpdatedAt, status.WakeAt = journal.Idle, e.At, time.Time{}
	status.Format = max(status.Format, e.MinFormat())
	if e.Ended != nil {
		status.StopReason = e.Ended.Reason
		status.Background, status.BackgroundAt = s.backgroundStatus(true)
	}
	if e.Parked != nil {
		status.Phase, status.WakeAt = journal.Waiting, s.Run.Batch.NextExpiry()
	}
	return status
}

// Status is what the store's index keeps of the session.
func (s *Session) Status() journal.Status {
	status := journal.Status{Phase: journal.Idle, Run: s.LastRun, Title: s.Title, UpdatedAt: s.Updated, Format: s.Format}
	status.Background, status.BackgroundAt = s.backgroundStatus(s.Run == nil)
	switch {
	case s.Run == nil:
		status.StopReason = s.StopReason
	case s.Run.Waiting:
		status.Phase, status.WakeAt = journal.Waiting, s.Run.Batch.NextExpiry()
	case s.Run.Parked:
		status.Phase, status.WakeAt = journal.Active, s.Run.Postponed.Until
	default:
		status.Phase = journal.Active
	}
	return status
}
