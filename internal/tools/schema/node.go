package schema

import (
	"math"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/heddle/heddle/internal/text/jsonx"
)

// node is a JSON value that keeps the order of its members and the digits of
// its numbers. The methods that read it take nil for a value that is absent.
type node struct {
	kind    jsontext.Kind
	text    string // a string's content, or a number as it was written
	members []member
	items   []*node
}

type member struct {
	name  string
	value *node
}

const (
	kindNull   jsontext.Kind = 'n'
	kindFalse  jsontext.Kind = 'f'
	kindTrue   jsontext.Kind = 't'
	kindString jsontext.Kind = '"'
	kindNumber jsontext.Kind = '0'
	kindObject jsontext.Kind = '{'
	kindArray  jsontext.Kind = '['
)

func newString(text string) *node       { return &node{kind: kindString, text: text} }
func newArray(items ...*node) *node     { return &node{kind: kindArray, items: items} }
func newObject(members ...member) *node { return &node{kind: kindObject, members: members} }

// parse reads one JSON value that is not nested too deeply.
func parse(data []byte) (*node, error) {
	if err := jsonx.Check(data); err != nil {
		return nil, err
	}
	n := new(node)
	return n, jsonx.Unmarshal(data, n)
}

func (n *node) UnmarshalJSONFrom(in *jsontext.Decoder) error {
	token, err := in.ReadToken()
	if err != nil {
		return err
	}
	if n.kind = token.Kind(); n.kind != kindObject && n.kind != kindArray {
		n.text = token.String()
		return nil
	}
	for in.PeekKind() != '}' && in.PeekKind() != ']' {
		child := new(node)
		if n.kind == kindArray {
			n.items = append(n.items, child)
		} else {
			name, err := in.ReadToken()
			if err != nil {
				return err
			}
			n.members = append(n.members, member{name.String(), child})
		}
		if err := child.UnmarshalJSONFrom(in); err != nil {
			return err
		}
	}
	_, err = in.ReadToken()
	return err
}

func (n *node) MarshalJSONTo(out *jsontext.Encoder) error {
	switch n.kind {
	case kindString:
		return out.WriteToken(jsontext.String(n.text))
	case kindArray:
		return writeAll(out, jsontext.BeginArray, n.items, jsontext.EndArray)
	case kindObject:
		flat := make([]*node, 0, 2*len(n.members))
		for _, m := range n.members {
			flat = append(flat, newString(m.name), m.value)
		}
		return writeAll(out, jsontext.BeginObject, flat, jsontext.EndObject)
	default:
		return out.WriteValue(jsontext.Value(n.text))
	}
}

func writeAll(out *jsontext.Encoder, begin jsontext.Token, nodes []*node, end jsontext.Token) error {
	if err := out.WriteToken(begin); err != nil {
		return err
	}
	for _, n := range nodes {
		if err := n.MarshalJSONTo(out); err != nil {
			return err
		}
	}
	return out.WriteToken(end)
}

// String returns compact JSON.
func (n *node) String() string {
	data, _ := jsonx.Marshal(n) // every node holds valid JSON
	return string(data)
}

// canonical returns text that equal values share.
func (n *node) canonical() string {
	text := n.String()
	if data, err := jsonx.Canonical([]byte(text)); err == nil {
		return string(data)
	}
	return text
}

func (n *node) is(kinds ...jsontext.Kind) bool { return n != nil && slices.Contains(kinds, n.kind) }

// isEmpty reports whether n is {} or [].
func (n *node) isEmpty() bool {
	return n.is(kindObject, kindArray) && len(n.members)+len(n.items) == 0
}

// number returns the value of a number that a float64 has room for.
func (n *node) number() (float64, bool) {
	if !n.is(kindNumber) {
		return 0, false
	}
	f, err := strconv.ParseFloat(n.text, 64)
	return f, err == nil
}

// get returns an object's member. Of two with one name, the last counts.
func (n *node) get(name string) *node {
	for _, m := range slices.Backward(n.fields()) {
		if m.name == name {
			return m.value
		}
	}
	return nil
}

func (n *node) fields() []member {
	if n == nil {
		return nil
	}
	return n.members
}

func (n *node) elements() []*node {
	if n == nil {
		return nil
	}
	return n.items
}

// strings returns a string as a list of one, or the strings in an array.
func (n *node) strings() (all []string) {
	if n.is(kindString) {
		return []string{n.text}
	}
	for _, item := range n.elements() {
		if item.is(kindString) {
			all = append(all, item.text)
		}
	}
	return all
}

// set replaces a member where it stands, or adds it at the end.
func (n *node) set(name string, value *node) {
	for i, m := range slices.Backward(n.members) {
		if m.name == name {
			n.members[i].value = value
			return
		}
	}
	n.members = append(n.members, member{name, value})
}

func (n *node) remove(names ...string) {
	n.members = slices.DeleteFunc(n.members, func(m member) bool { return slices.Contains(names, m.name) })
}

// rename gives a member a new name in its old place, and drops any that had that name.
func (n *node) rename(from, to string) {
	if n.get(from) == nil {
		return
	}
	n.remove(to)
	for i, m := range n.members {
		if m.name == from {
			n.members[i].name = to
		}
	}
}

// ensure returns a member, which it first sets to empty if it is absent.
func (n *node) ensure(name string, empty *node) *node {
	if n.get(name) == nil {
		n.set(name, empty)
	}
	return n.get(name)
}

// hasType reports whether v is of one of the types. With none, any value is.
func hasType(v *node, types []string) bool {
	name := typeOf(v)
	return len(types) == 0 || slices.Contains(types, name) || name == "integer" && slices.Contains(types, "number")
}

func typeOf(v *node) string {
	switch v.kind {
	case kindNull:
		return "null"
	case kindTrue, kindFalse:
		return "boolean"
	case kindString:
		return "string"
	case kindArray:
		return "array"
	case kindObject:
		return "object"
	}
	if f, ok := v.number(); ok && f == math.Trunc(f) {
		return "integer"
	}
	return "number"
}

func isAmong(v *node, values []*node) bool {
	return slices.ContainsFunc(values, func(other *node) bool {
		if v.kind != other.kind {
			return false
		}
		return v.is(kindString) && v.text == other.text || !v.is(kindString) && v.canonical() == other.canonical()
	})
}
