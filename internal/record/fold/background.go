package fold

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/state"
)

// Detached is what a background call keeps of the run that made it, which may have ended.
type Detached struct {
	Handle     string
	At         time.Time
	Run        string
	Step       int
	State      state.State
	AppVersion string `json:",omitzero"`
	// Usage is what the call has spent. It counts in the run that gets the result.
	Usage     model.Usage
	Cancelled bool `json:",omitzero"`
	// Postponed and Parked are as in [Run].
	Postponed *event.Postponed `json:",omitzero"`
	Parked    bool             `json:",omitzero"`
}

// Handle returns the handle of a background call, or "".
func (c *Call) Handle() string {
	if c.Detached == nil {
		return ""
	}
	return c.Detached.Handle
}

// Status says in a word where a background call stands.
func (c *Call) Status() string {
	switch {
	case c.Detached.Cancelled:
		return "cancelled"
	case c.Ended != nil:
		return "ended"
	case c.Detached.Parked:
		return "parked"
	case c.Waits():
		return "waiting"
	default:
		return "running"
	}
}

// DueAt is when a background call needs a runner, or zero for not without input.
func (c *Call) DueAt() time.Time {
	switch d := c.Detached; {
	case c.Ended != nil:
		return time.Time{}
	case d.Cancelled:
		return d.At
	case d.Parked:
		return d.Postponed.Until
	case c.Waits():
		return Batch{c}.NextExpiry()
	default:
		return d.At
	}
}

// NextHandle returns the handle that the next background call gets.
func (s *Session) NextHandle() string { return "bg_" + strconv.Itoa(s.Detachments+1) }

// HasHandle reports whether a background call has ever had the handle.
func (s *Session) HasHandle(handle string) bool {
	n, _ := strconv.Atoi(strings.TrimPrefix(handle, "bg_")) // a failure gives 0
	return n > 0 && n <= s.Detachments && handle == "bg_"+strconv.Itoa(n)
}

// BackgroundCall returns the background call with the handle, or nil once its result has been delivered.
func (s *Session) BackgroundCall(handle string) *Call {
	if i := slices.IndexFunc(s.Background, func(c *Call) bool { return c.Handle() == handle }); i >= 0 {
		return s.Background[i]
	}
	return nil
}

// Calls returns those of the open batch, and then those in the background.
func (s *Session) Calls() Batch {
	if s.Run == nil || s.Run.Batch == nil {
		return s.Background
	}
	return append(slices.Clip(s.Run.Batch), s.Background...)
}

// OwesResult reports whether a background call has a result that the model must answer.
func (s *Session) OwesResult() bool {
	return slices.ContainsFunc(s.Background, func(c *Call) bool { return c.Ended != nil && !c.Detached.Cancelled })
}

// backgroundStatus counts the unfinished background calls, and says when they need a writer.
func (s *Session) backgroundStatus(idle bool) (count int, at time.Time) {
	for _, call := range s.Background {
		if call.Ended == nil || !call.Detached.Cancelled {
			count++
		}
		at = Earliest(at, call.DueAt())
	}
	if idle && s.OwesResult() {
		at = s.Updated
	}
	return count, at
}

func (s *Session) detach(call *Call, e *event.Event) {
	s.Detachments++
	s.Background = append(s.Background, &Call{
		Index: call.Index, ID: call.ID, Name: call.Name, Key: call.Key, Arguments: call.Arguments, Specialist: call.Specialist,
		Detached: &Detached{Handle: e.CallEnded.Detached, At: e.At, Run: s.Run.ID, Step: s.Steps - 1, State: s.State, AppVersion: s.Run.AppVersion},
	})
}

func (s *Session) applyToBackground(e *event.Event) error {
	call := s.BackgroundCall(e.Background)
	if call == nil || call.Ended != nil {
		return errUnexpectedEvent
	}
	d := call.Detached
	switch {
	case e.Cancelled != nil:
		d.Cancelled = true
	case e.Postponed != nil:
		d.Postponed, d.Parked = e.Postponed, true
	default:
		if d.Parked = false; isProgress(e) {
			d.Postponed = nil
		}
		return s.applyToCall(call, e)
	}
	return nil
}

// deliver forgets a background call whose result has become input.
func (s *Session) deliver(in *event.Input) error {
	call := s.BackgroundCall(in.Delivers)
	if call == nil || call.Ended == nil {
		return errUnexpectedEvent
	}
	s.Background = slices.DeleteFunc(slices.Clone(s.Background), func(other *Call) bool { return other == call })
	s.Run.Usage = s.Run.Usage.Add(call.Detached.Usage)
	s.Run.Results++
	return nil
}

// spendFor counts what a call has used.
func (s *Session) spendFor(call *Call, usage model.Usage) {
	if d := call.Detached; d != nil {
		s.Usage, d.Usage = s.Usage.Add(usage), d.Usage.Add(usage)
	} else {
		s.spend(usage)
	}
}
