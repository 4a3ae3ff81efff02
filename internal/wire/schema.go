package wire

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/heddle/heddle/internal/text/jsonx"
)

// maxRootDepth bounds the references and alternatives followed from a schema's root.
const maxRootDepth = 8

var errNotObject = errors.New("its root must describe an object")

// toolSchema adapts a tool's schema to what all the APIs demand: a root that is
// a plain object, and items on each array. The result may allow more than the
// original, against which the arguments are still checked before the tool runs.
func toolSchema(schema []byte) (jsontext.Value, error) {
	if len(schema) == 0 || string(schema) == "null" {
		schema = []byte("{}")
	}
	root, err := ParseSchema(schema)
	if err != nil {
		return nil, err
	}
	if root, err = flatten(root, slices.Clone(root), 0); err != nil {
		return nil, err
	}
	root.Delete("not", "enum", "const")
	root.SetRaw("type", `"object"`)
	if root.Child("properties") == nil {
		root.SetRaw("properties", "{}")
	}
	return Rewrite(root, func(schema *Object) error {
		if HasType(*schema, "array") && schema.Get("items") == nil {
			schema.SetRaw("items", "{}")
		}
		return nil
	})
}

// ParseSchema reads a JSON Schema, without the $schema member that some APIs refuse.
func ParseSchema(schema []byte) (Object, error) {
	if err := jsonx.Check(schema); err != nil {
		return nil, err
	}
	root, err := ParseObject(schema)
	root.Delete("$schema")
	return root, err
}

// HasType reports whether the schema's type is, or includes, name.
func HasType(schema Object, name string) bool {
	return schema.Text("type") == name || slices.Contains(Decode[[]string](schema.Get("type")), name)
}

// flatten folds a schema's $ref, allOf, anyOf and oneOf into its own properties.
func flatten(schema, document Object, depth int) (Object, error) {
	if depth > maxRootDepth {
		return nil, errors.New("its root refers to itself or nests too deeply")
	}
	if schema.Get("type") != nil && !HasType(schema, "object") {
		return nil, errNotObject
	}
	for _, keyword := range []string{"$ref", "allOf", "anyOf", "oneOf"} {
		if schema.Get(keyword) == nil {
			continue
		}
		branches, err := branchesOf(schema, document, keyword, depth)
		if err != nil {
			return nil, err
		}
		schema.Delete(keyword)
		mergeBranches(&schema, branches, keyword == "anyOf" || keyword == "oneOf")
	}
	return schema, nil
}

// branchesOf returns the flattened schemas under a keyword. Alternatives that
// are not objects are left out, since arguments are always an object.
func branchesOf(schema, document Object, keyword string, depth int) ([]Object, error) {
	values := Decode[[]jsontext.Value](schema.Get(keyword))
	if keyword == "$ref" {
		target, err := resolve(document, schema.Text(keyword))
		if err != nil {
			return nil, err
		}
		values = []jsontext.Value{target.JSON()}
	}
	var branches []Object
	for _, value := range values {
		branch, _ := ParseObject(value) // A boolean schema adds nothing.
		branch, err := flatten(branch, document, depth+1)
		if errors.Is(err, errNotObject) && keyword != "allOf" {
			continue
		} else if err != nil {
			return nil, err
		}
		branches = append(branches, branch)
	}
	if len(branches) == 0 {
		return nil, errNotObject
	}
	return branches, nil
}

func resolve(document Object, ref string) (Object, error) {
	path, local := strings.CutPrefix(ref, "#/")
	for name := range strings.SplitSeq(path, "/") {
		document = document.Child(strings.NewReplacer("~1", "/", "~0", "~").Replace(name))
	}
	if !local || document == nil {
		return nil, fmt.Errorf("its root refers to %q, which is not in the schema", ref)
	}
	return document, nil
}

// mergeBranches adds the branches' properties to schema. If the branches are
// alternatives, a property is required only if all of them require it, and the
// description lists what each one requires.
func mergeBranches(schema *Object, branches []Object, alternatives bool) {
	properties := schema.Child("properties")
	required := Decode[[]string](schema.Get("required"))
	variants := map[string][]jsontext.Value{}
	requiredBy := map[string]int{}
	var forms []string
	for _, branch := range slices.Concat([]Object{*schema}, branches) {
		for _, property := range branch.Child("properties") {
			known := variants[property.Name]
			if !slices.ContainsFunc(known, func(v jsontext.Value) bool { return bytes.Equal(v, property.Value) }) {
				variants[property.Name] = append(known, property.Value)
			}
			properties.Set(property.Name, combine(variants[property.Name], alternatives))
		}
	}
	for _, branch := range branches {
		names := Decode[[]string](branch.Get("required"))
		forms = append(forms, "("+strings.Join(names, ", ")+")")
		for _, name := range names {
			requiredBy[name]++
			if (!alternatives || requiredBy[name] == len(branches)) && !slices.Contains(required, name) {
				required = append(required, name)
			}
		}
	}
	schema.Set("properties", properties.JSON())
	if len(required) > 0 {
		schema.Set("required", Encode(required))
	}
	if alternatives && len(branches) > 1 && len(requiredBy) > 0 {
		Describe(schema, "Give one of these sets of properties: "+strings.Join(forms, " or ")+".")
	}
}

func combine(schemas []jsontext.Value, alternatives bool) jsontext.Value {
	switch {
	case len(schemas) == 1:
		return schemas[0]
	case alternatives:
		return Object{{"anyOf", Encode(schemas)}}.JSON()
	}
	return Object{{"allOf", Encode(schemas)}}.JSON()
}

// Describe adds a sentence to a schema's description.
func Describe(schema *Object, sentence string) {
	schema.Set("description", Encode(strings.TrimSpace(schema.Text("description")+" "+sentence)))
}

// Rewrite calls edit on a schema and then on each schema inside it.
func Rewrite(schema Object, edit func(schema *Object) error) (jsontext.Value, error) {
	if err := edit(&schema); err != nil {
		return nil, err
	}
	var failed error
	var rewrite func(value jsontext.Value) jsontext.Value
	rewrite = func(value jsontext.Value) jsontext.Value {
		if value.Kind() == '[' {
			list := Decode[[]jsontext.Value](value)
			for i := range list {
				list[i] = rewrite(list[i])
			}
			return Encode(list)
		}
		if child, err := ParseObject(value); err == nil && failed == nil {
			value, failed = Rewrite(child, edit)
		}
		return value
	}
	for i, member := range schema {
		switch member.Name {
		case "items", "prefixItems", "additionalProperties", "allOf", "anyOf", "oneOf":
			schema[i].Value = rewrite(member.Value)
		case "properties", "patternProperties", "$defs", "definitions":
			children := schema.Child(member.Name)
			for j := range children {
				children[j].Value = rewrite(children[j].Value)
			}
			schema[i].Value = children.JSON()
		}
	}
	return schema.JSON(), failed
}
