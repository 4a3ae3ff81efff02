package batch

import "github.com/heddle/heddle/state"

// How many consecutive failures of one call warn the model, and how many stop the run.
const (
	WarnAt = 3
	StopAt = 4
)

// Failures counts the failures in a row, by tool and fingerprint.
type Failures map[string]map[string]int

// FailuresIn returns the counts that a state holds.
func FailuresIn(s state.State) Failures { return state.Get(s, state.KeyToolGuard, Failures{}) }

// Guard counts a call's outcome against the failures before its batch. It returns how
// often the same call has now failed in a row, and the write that stores this
// count, if it changed. The fingerprint is computed only when needed.
func Guard(before Failures, name string, fingerprint func() string, failed bool) (int, *state.Write) {
	counts := before[name]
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
	return failures, new(state.Put(state.KeyToolGuard, Failures{name: {key: failures}}))
}
