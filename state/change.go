package state

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/big"
	"strconv"

	"github.com/heddle/heddle/internal/text/jsonx"
)

// Op is a built-in operation on one key.
type Op string

// The operations. A custom reducer's result is recorded as [OpSet].
const (
	OpSet    Op = "set"
	OpDelete Op = "delete"
	OpAppend Op = "append"
	OpUnion  Op = "union"
	OpSum    Op = "sum"
	OpMerge  Op = "merge"

	opMergeTwoLevels Op = "merge2"
)

// Change is an operation that was applied to the state.
type Change struct {
	Key   string          `json:"key"`
	Op    Op              `json:"op"`
	Value json.RawMessage `json:"value,omitzero"`
}

// Replay returns the state after the changes. It lets a reader of events keep
// its own copy of a run's state.
func (s State) Replay(changes []Change) (State, error) {
	if len(changes) == 0 {
		return s, nil
	}
	next := s.clone()
	if err := next.change(changes); err != nil {
		return s, err
	}
	return next, nil
}

// change works in place, on a clone that nobody else has seen.
func (s State) change(changes []Change) error {
	for _, change := range changes {
		if change.Op == OpDelete {
			delete(s.values, change.Key)
			continue
		}
		current, present := s.values[change.Key]
		if !present {
			current = value{base: "null"}
		}
		operand, err := jsonx.Canonical(change.Value)
		if err == nil {
			s.values[change.Key], err = current.apply(change.Op, string(operand))
		}
		if err != nil {
			return fmt.Errorf("cannot %s %q: %w", change.Op, change.Key, err)
		}
	}
	return nil
}

func add(current, operand string) (string, error) {
	if current == "null" {
		current = "0"
	}
	if a, ok := new(big.Int).SetString(current, 10); ok {
		if b, ok := new(big.Int).SetString(operand, 10); ok {
			return a.Add(a, b).String(), nil
		}
	}
	a, errA := strconv.ParseFloat(current, 64)
	b, errB := strconv.ParseFloat(operand, 64)
	switch {
	case errA != nil:
		return "", errors.New("its value is not a number")
	case errB != nil:
		return "", errors.New("the written value is not a number")
	case math.IsInf(a+b, 0):
		return "", errors.New("the sum is too large")
	}
	return canonical(a + b)
}

func canonical(value any) (string, error) {
	data, err := jsonx.Marshal(value)
	if err == nil {
		data, err = jsonx.Canonical(data)
	}
	return string(data), err
}
