package state

import "encoding/json"

// Scope says how long a slot's value lasts.
type Scope string

// The scopes of a slot.
const (
	// Run values are gone when the next run starts.
	Run Scope = "run"
	// Session values carry over from run to run.
	Session Scope = "session"
)

// Declaration is a [Slot] of any type.
type Declaration interface {
	Name() string
	Scope() Scope
	rule() rule
}

// rule is how the writes to one key combine.
type rule struct {
	op      Op
	custom  func(current, written json.RawMessage) (json.RawMessage, error)
	initial json.RawMessage
	err     error
}

// Slot is a typed key of the state. It takes effect once it is declared to the agent.
type Slot[T any] struct {
	name  string
	scope Scope
	how   rule
}

// NewSlot returns a slot of run scope that starts out empty.
func NewSlot[T any](name string, reducer Reducer[T]) Slot[T] {
	return Slot[T]{name: name, scope: Run, how: rule{op: reducer.op, custom: reducer.custom}}
}

// WithInitial returns a slot whose reducer starts from value.
func (s Slot[T]) WithInitial(value T) Slot[T] {
	s.how.initial, s.how.err = encode(s.name, value)
	return s
}

// WithScope returns a slot that lasts for the given scope.
func (s Slot[T]) WithScope(scope Scope) Slot[T] {
	s.scope = scope
	return s
}

// Name returns the slot's key.
func (s Slot[T]) Name() string { return s.name }

// Scope returns how long the slot's value lasts.
func (s Slot[T]) Scope() Scope { return s.scope }

// Get returns the caller's own copy of the slot's value. That is the initial
// value if nothing was written, or if what was written is not a T.
func (s Slot[T]) Get(from State) T {
	var initial T
	if s.how.initial != nil {
		_ = json.Unmarshal(s.how.initial, &initial) // it was encoded from a T
	}
	return Get(from, s.name, initial)
}

// Write records the intent to pass value to the slot's reducer. The call fails
// if that, or the slot's scope, would be ignored because the slot is not declared.
func (s Slot[T]) Write(to Writer, value T) {
	write := Put(s.name, value)
	write.bySlot = s.how.reduces() || s.scope != Run
	to.Write(write)
}

func (s Slot[T]) rule() rule { return s.how }
