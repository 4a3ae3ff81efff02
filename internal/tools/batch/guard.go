package batch

import "github.com/heddle/heddle/state"

// How many consecutive failures of one call warn the model, and how many stop the run.
const (
	WarnAt = 3
	StopAt = 4
)

// Guard counts a call's outcome against the state before its batch. It returns how
// often the same call has now failed in a row, and the write that stores this
// count, if it changed. The fingerprint is computed only when needed.
func Guard(before state.State, name string, fingerprint func() string, failed bool) (int, *state.Write) {
	counts := state.Get[map[string]map[string]int](before, state.KeyToolGuard, nil)[name]
	if !failed && len(counts) == 0 {
		return 0, nil
	}
	key, failures := fingerprint(), 0
	if failed {
		failures = counts[key] + 1
	}
	if failures == counts[key] {
		return 0, nil
	}
	return failures, new(state.Put(state.KeyToolGuard, map[string]map[string]int{name: {key: failures}}))
}
