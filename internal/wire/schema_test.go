package wire

import (
	"regexp"
	"strings"
	"testing"
)

// adapted maps a schema to what is sent, or to a part of the error.
var adapted = map[string]string{
	``: `{"type":"object","properties":{}}`,
	`{"$schema":"x", "type":["null","object"], "properties":{"z":{"maximum":12345678901234567890},"a":{"type":"array"}}}`: `{"type":"object","properties":{"z":{"maximum":12345678901234567890},"a":{"type":"array","items":{}}}}`,
	`{"$ref":"#/$defs/a","$defs":{"a":{"properties":{"x":true},"required":["x"]}}}`:                                       `{"$defs":{"a":{"properties":{"x":true},"required":["x"]}},"properties":{"x":true},"required":["x"],"type":"object"}`,
	`{"allOf":[{"properties":{"a":{}},"required":["a"]},{"properties":{"b":{}},"required":["b"]}]}`:                       `{"properties":{"a":{},"b":{}},"required":["a","b"],"type":"object"}`,
	`{"oneOf":[{"properties":{"op":{"const":1},"a":{}},"required":["op","a"]},{"properties":{"op":{"const":2}},"required":["op"]},{"type":"null"}]}`: `{"properties":{"op":{"anyOf":[{"const":1},{"const":2}]},"a":{}},"required":["op"],` +
		`"description":"Give one of these sets of properties: (op, a) or (op).","type":"object"}`,
	`{"anyOf":[{"type":"string"}]}`:                           "must describe an object",
	`{"$ref":"https://example.com/schema"}`:                   "not in the schema",
	`{"$ref":"#/$defs/a","$defs":{"a":{"$ref":"#/$defs/a"}}}`: "refers to itself",
	`[]`: "not a JSON object",
}

func TestToolSchema(t *testing.T) {
	for schema, want := range adapted {
		got, err := toolSchema([]byte(schema))
		if string(got) != want && (err == nil || !strings.Contains(err.Error(), want)) {
			t.Errorf("%s\n got %s, error %v\nwant %s", schema, got, err, want)
		}
	}
}

func FuzzToolSchema(f *testing.F) {
	for schema := range adapted {
		f.Add([]byte(schema))
	}
	f.Fuzz(func(t *testing.T, schema []byte) {
		got, err := toolSchema(schema)
		if err != nil {
			return
		}
		if root, err := ParseObject(got); err != nil || root.Text("type") != "object" || root.Get("oneOf") != nil {
			t.Errorf("got %s, error %v", got, err)
		}
	})
}

func FuzzAlias(f *testing.F) {
	f.Add("a.b", "a/b")
	f.Add("读", "写")
	f.Add("", "-")
	f.Add(strings.Repeat("a", 70)+"1", strings.Repeat("a", 70)+"2")
	safe := regexp.MustCompile(`^[a-zA-Z_][a-zA-Z0-9_-]{0,63}$`)
	f.Fuzz(func(t *testing.T, a, b string) {
		if alias := Alias(a); !safe.MatchString(alias) || safe.MatchString(a) != (alias == a) || a != b && !safe.MatchString(a) && !safe.MatchString(b) && alias == Alias(b) {
			t.Errorf("%q is sent as %q, and %q as %q", a, alias, b, Alias(b))
		}
	})
}
