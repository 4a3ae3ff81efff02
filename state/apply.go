package state

import (
	"fmt"
	"maps"
	"slices"
)

// Outcome is the result of [Apply].
type Outcome struct {
	State State
	// Conflicts lists, in order, the keys without a reducer that two or more calls wrote.
	Conflicts []string
	// Failures lists the calls that lost their writes.
	Failures []Failure
	// Changes leads from the old state to the new one: see [State.Replay].
	Changes []Change
}

// Failure is a call whose writes were all dropped because one could not be applied.
type Failure struct {
	// Call is the call's index in the batch.
	Call    int    `json:"call"`
	Key     string `json:"key"`
	Message string `json:"message"`
}

// Apply folds a batch's writes into s. writes[i] holds those of the i-th call,
// in the order in which the model made the calls. Apply is pure, if the
// reducers are.
func Apply(s State, writes [][]Write, slots []Declaration) Outcome {
	outcome := Outcome{State: s}
	rules := map[string]rule{}
	for _, slot := range slices.Concat(FrameworkSlots(), slots) {
		rules[slot.Name()] = slot.rule()
	}
	next, lastWriter := s.clone(), map[string]int{}
	for call, intents := range writes {
		if len(intents) == 0 {
			continue
		}
		changes, failure := applyCall(next, intents, rules)
		if failure != nil {
			failure.Call = call
			outcome.Failures = append(outcome.Failures, *failure)
			continue
		}
		outcome.State, outcome.Changes = next, append(outcome.Changes, changes...)
		for _, write := range intents {
			if earlier, written := lastWriter[write.Key]; written && earlier != call && !rules[write.Key].reduces() {
				outcome.Conflicts = append(outcome.Conflicts, write.Key)
			}
			lastWriter[write.Key] = call
		}
	}
	slices.Sort(outcome.Conflicts)
	outcome.Conflicts = slices.Compact(outcome.Conflicts)
	return outcome
}

// applyCall applies all of one call's writes, or none, to a clone that nobody else has seen.
func applyCall(s State, writes []Write, rules map[string]rule) ([]Change, *Failure) {
	touched := State{map[string]value{}}
	for _, write := range writes {
		if v, present := s.values[write.Key]; present {
			touched.values[write.Key] = v
		}
	}
	var changes []Change
	for _, write := range writes {
		planned, err := rules[write.Key].plan(touched, write)
		if err == nil {
			err = touched.change(planned)
		}
		if err != nil {
			return nil, &Failure{Key: write.Key, Message: err.Error()}
		}
		changes = append(changes, planned...)
	}
	for _, write := range writes {
		delete(s.values, write.Key)
	}
	maps.Copy(s.values, touched.values)
	return changes, nil
}

func (r rule) reduces() bool { return r.op != "" || r.custom != nil }

// plan turns a write into changes that need no user code to replay.
func (r rule) plan(s State, write Write) ([]Change, error) {
	operand, err := write.operand()
	_, present := s.values[write.Key]
	switch {
	case err != nil:
		return nil, err
	case r.err != nil:
		return nil, fmt.Errorf("initial value: %w", r.err)
	case write.Delete:
		return []Change{{Key: write.Key, Op: OpDelete}}, nil
	case r.custom != nil:
		current, _ := s.Lookup(write.Key)
		if !present {
			current = r.initial
		}
		if operand, err = r.custom(current, operand); err == nil {
			operand, err = encode(write.Key, operand)
		}
		return []Change{{write.Key, OpSet, operand}}, err
	case r.op == "":
		return []Change{{write.Key, OpSet, operand}}, nil
	case !present && r.initial != nil:
		return []Change{{write.Key, OpSet, r.initial}, {write.Key, r.op, operand}}, nil
	default:
		return []Change{{write.Key, r.op, operand}}, nil
	}
}
