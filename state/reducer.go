package state

import (
	"encoding/json"
	"fmt"
)

// Reducer combines a slot's value with one that is written to it. The zero
// value is [Replace].
type Reducer[T any] struct {
	op     Op
	custom func(current, written json.RawMessage) (json.RawMessage, error)
}

// Replace keeps the last value written. Two writers in one batch are a conflict.
func Replace[T any]() Reducer[T] { return Reducer[T]{} }

// Append adds the written elements to the end of a list.
func Append[E any]() Reducer[[]E] { return Reducer[[]E]{op: OpAppend} }

// Union adds the written elements that a list does not have yet.
func Union[E any]() Reducer[[]E] { return Reducer[[]E]{op: OpUnion} }

// Sum adds numbers. Integers are exact at any size.
func Sum[N ~int | ~int32 | ~int64 | ~uint | ~uint32 | ~uint64 | ~float32 | ~float64]() Reducer[N] {
	return Reducer[N]{op: OpSum}
}

// Merge sets the written members of an object and keeps the others.
func Merge[V any]() Reducer[map[string]V] { return Reducer[map[string]V]{op: OpMerge} }

// Builtin returns the untyped reducer named "append", "union", "sum" or
// "merge". To append and union, a value that is not a list is one element.
func Builtin(name string) (Reducer[json.RawMessage], error) {
	switch op := Op(name); op {
	case OpAppend, OpUnion, OpSum, OpMerge:
		return Reducer[json.RawMessage]{op: op}, nil
	default:
		return Reducer[json.RawMessage]{}, fmt.Errorf("unknown reducer %q: use append, sum, union or merge", name)
	}
}

// Func makes a reducer of a function. Its results are recorded, so it is not
// called again when a session is reopened.
func Func[T any](reduce func(current, written T) (T, error)) Reducer[T] {
	return Reducer[T]{custom: func(currentJSON, writtenJSON json.RawMessage) (_ json.RawMessage, err error) {
		defer func() {
			if p := recover(); p != nil {
				err = fmt.Errorf("the reducer panicked: %v", p)
			}
		}()
		var current, written T
		if currentJSON != nil {
			if err := json.Unmarshal(currentJSON, &current); err != nil {
				return nil, err
			}
		}
		if err := json.Unmarshal(writtenJSON, &written); err != nil {
			return nil, err
		}
		next, err := reduce(current, written)
		if err != nil {
			return nil, err
		}
		return json.Marshal(next)
	}}
}
