package wire

import (
	"bytes"
	"errors"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/heddle/heddle/internal/text/jsonx"
)

// Object is a JSON object that keeps its members' order and its numbers' digits.
// Order matters in a schema: a model writes properties in the order it is shown.
type Object []Member

// Member is one name and value of an [Object].
type Member struct {
	Name  string
	Value jsontext.Value
}

var lenient = []jsontext.Options{jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)}

// compact returns data without spaces and with strings in their shortest form,
// so that the bytes do not depend on how a store wrote the value.
func compact(data []byte) (jsontext.Value, error) {
	value := jsontext.Value(bytes.Clone(data))
	err := value.Format(lenient...)
	return value, err
}

// ParseObject reads a JSON object.
func ParseObject(data []byte) (Object, error) {
	value, err := compact(data)
	if err != nil {
		return nil, err
	}
	if value.Kind() != '{' {
		return nil, errors.New("not a JSON object")
	}
	decoder := jsontext.NewDecoder(bytes.NewBuffer(value), lenient...)
	if _, err := decoder.ReadToken(); err != nil {
		return nil, err
	}
	object := Object{}
	for decoder.PeekKind() == '"' {
		token, err := decoder.ReadToken()
		if err != nil {
			return nil, err
		}
		name := token.String()
		value, err := decoder.ReadValue()
		if err != nil {
			return nil, err
		}
		object = append(object, Member{name, value.Clone()})
	}
	return object, nil
}

// Get returns a member's value, or nil.
func (o Object) Get(name string) jsontext.Value {
	for _, member := range o {
		if member.Name == name {
			return member.Value
		}
	}
	return nil
}

// Text returns a member that is a string, or "".
func (o Object) Text(name string) string { return Decode[string](o.Get(name)) }

// Child returns a member that is an object, or nil.
func (o Object) Child(name string) Object {
	child, _ := ParseObject(o.Get(name))
	return child
}

// Set adds or replaces a member.
func (o *Object) Set(name string, value jsontext.Value) {
	for i, member := range *o {
		if member.Name == name {
			(*o)[i].Value = value
			return
		}
	}
	*o = append(*o, Member{name, value})
}

// SetRaw sets a member to JSON text.
func (o *Object) SetRaw(name, text string) { o.Set(name, jsontext.Value(text)) }

// Delete removes the named members.
func (o *Object) Delete(names ...string) {
	*o = slices.DeleteFunc(*o, func(member Member) bool { return slices.Contains(names, member.Name) })
}

// Patch applies a JSON merge patch: objects merge, null removes and all else replaces.
func (o *Object) Patch(patch []byte) {
	members, _ := ParseObject(patch)
	for _, member := range members {
		switch child := o.Child(member.Name); {
		case member.Value.Kind() == 'n':
			o.Delete(member.Name)
		case member.Value.Kind() == '{' && child != nil:
			child.Patch(member.Value)
			o.Set(member.Name, child.JSON())
		default:
			o.Set(member.Name, member.Value)
		}
	}
}

// JSON encodes the object.
func (o Object) JSON() jsontext.Value {
	var b Buffer
	b.Raw("{")
	for i, member := range o {
		if i > 0 {
			b.Raw(",")
		}
		b.Quote(member.Name).Raw(":")
		b.data = append(b.data, member.Value...)
	}
	return b.Raw("}").data
}

// Encode returns a value as JSON. A number must be finite.
func Encode[T string | int | float64 | bool | []string | []jsontext.Value](value T) jsontext.Value {
	data, _ := jsonx.Marshal(value) // These types always encode.
	return data
}

// Decode returns JSON as a T, or the zero T if it is absent or of another type.
func Decode[T any](data []byte) T {
	var value, zero T
	if len(data) == 0 || jsonx.Unmarshal(data, &value) != nil {
		return zero
	}
	return value
}
