package batch

import "github.com/heddle/heddle/state"

// The failures of one call at which the model is warned, and the run stopped.
const (
	WarnAt = 3
	StopAt = 4
)

// Guard counts a call's outcome against the state before its batch. It returns
// how often the same call has now failed in a row, and the write to the call's
// own cell, if that changes. The fingerprint is computed only when needed.
func Guard(before state.State, name string, fingerprint func() string, failed bool) (int, *state.Write) {
	cells := state.Get[map[string]map[string]int](before, state.KeyToolGuard, nil)[name]
	if !failed && len(cells) == 0 {
		return 0, nil
	}
	cell, failures := fingerprint(), 0
	if failed {
		failures = cells[cell] + 1
	}
	if failures == cells[cell] {
		return 0, nil
	}
	return failures, new(state.Put(state.KeyToolGuard, map[string]map[string]int{name: {cell: failures}}))
}
