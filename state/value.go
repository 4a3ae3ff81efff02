package state

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/heddle/heddle/internal/text/jsonx"
)

// value is what a key holds. Rewriting a long list or object for every write would
// take quadratic time, so writes are kept beside it until they are as long as it is.
// Reading combines them. Like a [State], a value never changes.
type value struct {
	base  string // canonical JSON
	added *addition
}

// addition is an operand that waits to be combined with a list or an object, after the earlier ones.
type addition struct {
	op      Op
	operand string // canonical JSON, of the same kind as the base
	earlier *addition
	// size is the length of this operand and the earlier ones.
	size int
}

// smallValue is the length below which a value is rewritten at once.
const smallValue = 4 << 10

// apply returns the value after an operation. The operand is canonical JSON, and a value of null is empty.
func (v value) apply(op Op, operand string) (value, error) {
	switch op {
	case OpSet:
		return value{base: operand}, nil
	case OpSum:
		sum, err := add(v.base, operand)
		return value{base: sum}, err
	case OpAppend, OpUnion:
		if v.base = orEmpty(v.base, "[]"); v.base[0] != '[' {
			return v, errors.New("its value is not a list")
		}
		if operand = orEmpty(operand, "[]"); operand[0] != '[' {
			operand = "[" + operand + "]"
		}
	case OpMerge, opMergeTwoLevels:
		if v.base = orEmpty(v.base, "{}"); v.base[0] != '{' {
			return v, errors.New("its value is not an object")
		}
		if operand = orEmpty(operand, "{}"); operand[0] != '{' {
			return v, errors.New("the written value is not an object")
		}
	default:
		return v, errors.New("unknown operation")
	}
	next := &addition{op: op, operand: operand, size: len(operand)}
	if v.added != nil && v.added.op == op {
		next.earlier, next.size = v.added, next.size+v.added.size
	} else {
		v.base = v.json()
	}
	if v.added = next; len(v.base) < smallValue || next.size > len(v.base) {
		return value{base: v.json()}, nil
	}
	return v, nil
}

func orEmpty(raw, empty string) string {
	if raw == "null" {
		return empty
	}
	return raw
}

// json returns the value as canonical JSON.
func (v value) json() string {
	if v.added == nil {
		return v.base
	}
	var operands []string
	for a := v.added; a != nil; a = a.earlier {
		operands = append(operands, a.operand)
	}
	slices.Reverse(operands)
	switch v.added.op {
	case OpAppend:
		return concat(v.base, operands)
	case OpUnion:
		return union(v.base, operands)
	case OpMerge:
		return merge(v.base, operands, 1)
	default:
		return merge(v.base, operands, 2)
	}
}

// The functions below take canonical JSON of the right kind, so decoding and encoding cannot fail.

func concat(list string, more []string) string {
	var elements []string
	for _, each := range append([]string{list}, more...) {
		if each != "[]" {
			elements = append(elements, each[1:len(each)-1])
		}
	}
	return "[" + strings.Join(elements, ",") + "]"
}

func union(list string, more []string) string {
	var elements, written []json.RawMessage
	_ = jsonx.Unmarshal([]byte(list), &elements)
	_ = jsonx.Unmarshal([]byte(concat("[]", more)), &written)
	seen := map[string]bool{}
	for _, element := range elements {
		seen[string(element)] = true
	}
	for _, element := range written {
		if !seen[string(element)] {
			elements, seen[string(element)] = append(elements, element), true
		}
	}
	united, _ := canonical(elements)
	return united
}

// merge sets the members of more in object. Down to the given level, an object is merged into an object.
func merge(object string, more []string, levels int) string {
	members := map[string]json.RawMessage{}
	_ = jsonx.Unmarshal([]byte(object), &members)
	inner := map[string][]string{}
	for _, each := range more {
		var written map[string]json.RawMessage
		_ = jsonx.Unmarshal([]byte(each), &written)
		for name, member := range written {
			if levels > 1 && jsonx.IsObject(members[name]) && jsonx.IsObject(member) {
				inner[name] = append(inner[name], string(member))
			} else {
				members[name] = member
				delete(inner, name)
			}
		}
	}
	for name, objects := range inner {
		members[name] = json.RawMessage(merge(string(members[name]), objects, levels-1))
	}
	merged, _ := canonical(members)
	return merged
}
