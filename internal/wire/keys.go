package wire

import (
	"net/url"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

const maxKey = 64

// The property names that Anthropic takes, and those that every API does.
var (
	lenientKey = regexp.MustCompile(`^[\w.-]{1,64}$`)
	strictKey  = regexp.MustCompile(`^[a-zA-Z_]\w{0,63}$`)
)

// keyAliases maps the property names in one tool's schema to what is sent for them.
type keyAliases map[string]string

// add returns what is sent for a name.
func (a keyAliases) add(name string, safe *regexp.Regexp) string {
	if safe.MatchString(name) {
		return name
	}
	readable := strings.ReplaceAll(name, "-", "_")
	if name != "" && '0' <= name[0] && name[0] <= '9' {
		readable = "_" + readable
	}
	a[name] = withHash(readable, name, maxKey)
	return a[name]
}

// rename gives aliases to a schema's own properties, wherever it names them.
func (a keyAliases) rename(schema *Object, safe *regexp.Regexp) {
	if properties := schema.Child("properties"); properties != nil {
		for i, property := range properties {
			properties[i].Name = a.add(property.Name, safe)
			if child, err := ParseObject(property.Value); err == nil && properties[i].Name != property.Name {
				Describe(&child, "(This stands for "+property.Name+".)")
				properties[i].Value = child.JSON()
			}
		}
		schema.Set("properties", properties.JSON())
	}
	if required := Decode[[]string](schema.Get("required")); required != nil {
		for i, name := range required {
			required[i] = a.add(name, safe)
		}
		schema.Set("required", Encode(required))
	}
	if path := strings.Split(schema.Text("$ref"), "/"); len(path) > 2 {
		for i := 2; i < len(path); i++ {
			name, err := url.PathUnescape(strings.NewReplacer("~1", "/", "~0", "~").Replace(path[i]))
			if err == nil && path[i-1] == "properties" {
				path[i] = a.add(name, safe)
			}
		}
		schema.Set("$ref", Encode(strings.Join(path, "/")))
	}
}

// apply returns a call's arguments with the aliases as keys, at any depth.
func (a keyAliases) apply(value jsontext.Value) jsontext.Value {
	if list := Decode[[]jsontext.Value](value); len(list) > 0 {
		for i := range list {
			list[i] = a.apply(list[i])
		}
		return Encode(list)
	}
	object, err := ParseObject(value)
	if err != nil {
		return value
	}
	for i, member := range object {
		if alias, ok := a[member.Name]; ok {
			object[i].Name = alias
		}
		object[i].Value = a.apply(member.Value)
	}
	return object.JSON()
}

// restore returns arguments with the real names. The model's text need not be
// valid JSON yet, and an alias ends in a hash, so it is replaced as text.
func (a keyAliases) restore(arguments string) string {
	for name, alias := range a {
		quoted := Encode(name)
		arguments = strings.ReplaceAll(arguments, alias, string(quoted[1:len(quoted)-1]))
	}
	return arguments
}
