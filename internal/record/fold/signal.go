package fold

import (
	"slices"

	"github.com/heddle/heddle/internal/record/event"
)

// NextSignal returns the oldest signal of the name that no wait has taken, or nil.
func (s *Session) NextSignal(name string) *event.Signal {
	if i := slices.IndexFunc(s.Signals, func(signal *event.Signal) bool { return signal.Name == name }); i >= 0 {
		return s.Signals[i]
	}
	return nil
}

// useSignal removes what [Session.NextSignal] returns, and reports whether there was one.
func (s *Session) useSignal(name string) bool {
	next := s.NextSignal(name)
	s.Signals = slices.DeleteFunc(s.Signals, func(signal *event.Signal) bool { return signal == next })
	return next != nil
}
