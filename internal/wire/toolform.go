package wire

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// toolForm is how far a tool gives way to a server that refuses its schema. The
// arguments are still checked against the declared schema before the tool runs.
// The numbers are stored.
type toolForm int

const (
	asDeclared toolForm = iota
	// safeKeys has aliases for the property names that some APIs refuse.
	safeKeys
	// noPatterns also moves each pattern and format into a description.
	noPatterns
	// basicSchema has one type for each value, properties, items and enums of strings.
	basicSchema
	leftOut
)

// schema returns a declared schema in this form, and the aliases in it.
func (form toolForm) schema(declared []byte) (jsontext.Value, keyAliases, error) {
	value, err := toolSchema(declared)
	if err != nil || form == asDeclared {
		return value, nil, err
	}
	safe := lenientKey
	if form >= basicSchema {
		document, _ := ParseObject(value)
		value, safe = (&reducer{document: document}).reduce(value).JSON(), strictKey
	}
	aliases := keyAliases{}
	root, _ := ParseObject(value)
	value, err = Rewrite(root, func(schema *Object) error {
		aliases.rename(schema, safe)
		if form == noPatterns {
			describePatterns(schema)
		}
		return nil
	})
	return value, aliases, err
}

func describePatterns(schema *Object) {
	if format := schema.Text("format"); format != "" {
		Describe(schema, "Format: "+format+".")
	}
	if pattern := schema.Text("pattern"); pattern != "" {
		Describe(schema, "It must match "+pattern)
	}
	schema.Delete("format", "pattern")
}

// maxInlined bounds how many references one schema has written out, since
// definitions that refer to each other can multiply without end.
const maxInlined = 200

// reducer writes a schema in the [basicSchema] form.
type reducer struct {
	document Object
	// open holds the schemas with references that are being written out.
	open    []string
	inlined int
}

func (r *reducer) reduce(value jsontext.Value) Object {
	schema, _ := ParseObject(value) // A boolean schema says nothing.
	recurs := false
	if combines(schema) && strings.Contains(string(value), `"$ref"`) {
		r.inlined++
		recurs = r.inlined > maxInlined || slices.Contains(r.open, string(value))
		r.open = append(r.open, string(value))
		defer func() { r.open = r.open[:len(r.open)-1] }()
	}
	for depth := 0; depth < maxRootDepth && combines(schema); depth++ {
		schema = r.choose(schema)
	}

	kind := typeOf(schema)
	basic := Object{{"type", Encode(kind)}}
	if text := schema.Text("description"); text != "" {
		Describe(&basic, text)
	}
	if values := allowedValues(schema); len(values) > 0 {
		if kind == "string" && !slices.ContainsFunc(values, func(v jsontext.Value) bool { return Decode[string](v) == "" }) {
			basic.Set("enum", Encode(values))
		} else {
			Describe(&basic, "One of "+string(Encode(values))+".")
		}
	}
	switch {
	case kind == "array" && recurs:
		basic.SetRaw("items", `{"type":"object"}`)
	case kind == "array":
		basic.Set("items", r.reduce(itemsOf(schema)).JSON())
	case kind == "object" && !recurs:
		properties := schema.Child("properties")
		for i, property := range properties {
			properties[i].Value = r.reduce(property.Value).JSON()
		}
		basic.Set("properties", properties.JSON())
		required := slices.DeleteFunc(Decode[[]string](schema.Get("required")), func(name string) bool { return properties.Get(name) == nil })
		if len(required) > 0 {
			basic.Set("required", Encode(required))
		}
	}
	return basic
}

var combinators = []string{"$ref", "allOf", "anyOf", "oneOf"}

func combines(schema Object) bool {
	return slices.ContainsFunc(schema, func(member Member) bool { return slices.Contains(combinators, member.Name) })
}

// choose replaces a schema's reference or alternatives with one schema: the
// union of objects or of listed values, or else the first that is not null.
func (r *reducer) choose(schema Object) Object {
	target, _ := resolve(r.document, schema.Text("$ref"))
	if schema.Text("$ref") == "#" {
		target = r.document
	}
	if target == nil {
		if flat, err := flatten(slices.Clone(schema), r.document, 0); err == nil && len(flat.Child("properties")) > 0 {
			return flat
		}
	}
	var values []jsontext.Value
	for _, keyword := range combinators {
		for _, value := range Decode[[]jsontext.Value](schema.Get(keyword)) {
			branch, _ := ParseObject(value)
			values = append(values, allowedValues(branch)...)
			if target == nil && branch.Text("type") != "null" {
				target = branch
			}
		}
	}
	schema.Delete(combinators...)
	if len(values) > 0 && len(allowedValues(target)) > 0 {
		schema.Set("enum", Encode(values))
	}
	for _, member := range target {
		if schema.Get(member.Name) == nil {
			schema.Set(member.Name, member.Value)
		}
	}
	return schema
}

// allowedValues returns a schema's enum or const, without null.
func allowedValues(schema Object) []jsontext.Value {
	values := Decode[[]jsontext.Value](schema.Get("enum"))
	if value := schema.Get("const"); value != nil && values == nil {
		values = []jsontext.Value{value}
	}
	return slices.DeleteFunc(values, func(value jsontext.Value) bool { return value.Kind() == 'n' })
}

// typeOf returns one type that a schema allows.
func typeOf(schema Object) string {
	for _, name := range append(Decode[[]string](schema.Get("type")), schema.Text("type")) {
		if slices.Contains([]string{"string", "number", "integer", "boolean", "array", "object"}, name) {
			return name
		}
	}
	switch values := allowedValues(schema); {
	case schema.Get("properties") != nil:
		return "object"
	case itemsOf(schema) != nil:
		return "array"
	case len(values) > 0:
		kinds := map[jsontext.Kind]string{'0': "number", 't': "boolean", 'f': "boolean", '[': "array", '{': "object"}
		return cmp.Or(kinds[values[0].Kind()], "string")
	}
	return "string"
}

// itemsOf returns the schema of an array's elements, or of a tuple's first.
func itemsOf(schema Object) jsontext.Value {
	for _, keyword := range []string{"prefixItems", "items"} {
		if tuple := Decode[[]jsontext.Value](schema.Get(keyword)); len(tuple) > 0 {
			return tuple[0]
		}
	}
	return schema.Get("items")
}
