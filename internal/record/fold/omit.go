package fold

import (
	"slices"

	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/state"
)

const (
	// smallState is the size below which a state is always stored whole.
	smallState = 1 << 10
	// changeCost is what finding one event's changes costs, in bytes of state that take as long to read.
	changeCost = 4 << 10
)

// Omissions returns what the next event can leave out, or nil. The state and the
// open waits are stored whole again once finding them would cost more than reading them.
func (s *Session) Omissions(e *event.Event) *event.Omitted {
	var omitted event.Omitted
	if held := e.State(); held != nil && e.Rewound == nil && sizeOf(*held) >= smallState+changeCost*(len(s.StateFrom)-1) {
		omitted.State = slices.Clone(s.StateFrom)
	}
	if e.Parked != nil && s.Run.PendingFrom != 0 && 2*int(e.Seq-s.Run.PendingFrom) < len(e.Parked.Pending) {
		omitted.Pending = s.Run.PendingFrom
	}
	if len(omitted.State) == 0 && omitted.Pending == 0 {
		return nil
	}
	return &omitted
}

func sizeOf(s state.State) (size int) {
	for key, value := range s.All() {
		size += len(key) + len(value)
	}
	return size
}

// fitsOmissions reports whether an event refers to those that hold what it omits.
func (s *Session) fitsOmissions(e *event.Event) bool {
	return (!e.OmitsState() || e.State() != nil && e.Rewound == nil && slices.Equal(e.Omitted.State, s.StateFrom)) &&
		(!e.OmitsPending() || e.Parked != nil && s.Run != nil && e.Omitted.Pending == s.Run.PendingFrom)
}

// trackState keeps StateFrom up to date.
func (s *Session) trackState(e *event.Event) {
	if e.State() != nil && !e.OmitsState() {
		s.StateFrom = []int64{e.Seq}
	} else if len(e.Changes()) > 0 {
		s.StateFrom = append(s.StateFrom, e.Seq)
	}
}

// inheritState sets the state with which a run starts.
func (s *Session) inheritState(e *event.Event) (err error) {
	if s.Lasting = e.RunStarted.Lasting; e.OmitsState() {
		s.State, err = s.State.Replay(e.RunStarted.Changes)
	} else {
		s.State = e.RunStarted.State
	}
	return err
}
