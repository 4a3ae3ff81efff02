package schema

import (
	"strings"
	"testing"
)

func mustCompile(t testing.TB, source string) *Schema {
	t.Helper()
	s, err := Compile([]byte(source))
	if err != nil {
		t.Fatalf("%s: %v", source, err)
	}
	return s
}

// oldForms and slips map a schema to its repaired form.
var oldForms = map[string]string{
	`{"minimum":0,"exclusiveMinimum":true,"maximum":9,"exclusiveMaximum":false}`: `{"exclusiveMinimum":0,"maximum":9}`,
	`{"items":[{"type":"string"}],"additionalItems":false}`:                      `{"prefixItems":[{"type":"string"}],"items":false}`,
	`{"$schema":"http://json-schema.org/draft-07/schema#","properties":{"q":{"items":[{"type":"object"}],"additionalItems":{"$ref":"#/properties/q/items/0","type":"string","title":"t"}}}}`: `{"properties":{"q":{"prefixItems":[{"type":"object"}],"items":{"$ref":"#/properties/q/prefixItems/0","title":"t"}}}}`,
	`{"id":"http://x.test/a#","properties":{"id":{"id":"urn:b","type":"string"},"c":{"$ref":"urn:b"}}}`:                                                                                      `{"properties":{"id":{"type":"string"},"c":{"$ref":"#/properties/id"}}}`,
	`{"$id":"Args","definitions":{"a b":{"$id":"#a"}},"items":{"$ref":"#a"}}`:                                                                                                                `{"definitions":{"a b":{}},"items":{"$ref":"#/definitions/a%20b"}}`,
	`{"dependencies":{"a":["b"],"c":{"required":["d"]},"e":"f"}}`:                                                                                                                            `{"dependentRequired":{"a":["b"],"e":["f"]},"dependentSchemas":{"c":{"required":["d"]}}}`,
	`{"items":{"type":"string","enum":["a"],"nullable":true}}`:                                                                                                                               `{"items":{"type":["string","null"],"enum":["a",null]}}`,
	`{"items":{"$ref":"#/$defs/a","nullable":true},"$defs":{"a":{"nullable":false}}}`:                                                                                                        `{"items":{"anyOf":[{"$ref":"#/$defs/a"},{"type":"null"}]},"$defs":{"a":{}}}`,
	`{"$defs":{"a":{}},"definitions":{"a":{"type":"null"}},"items":{"$ref":"#/definitions/a"}}`:                                                                                              `{"$defs":{"a":{},"a_":{"type":"null"}},"items":{"$ref":"#/$defs/a_"}}`,
	`{"items":{"$defs":{"a":{}},"items":{"$ref":"#/$defs/a"}}}`:                                                                                                                              `{"items":{"$defs":{"a":{}},"items":{"$ref":"#/items/$defs/a"}}}`,
	`{"$defs":{"a":{}},"items":{"$ref":"#/components/schemas/a"}}`:                                                                                                                           `{"$defs":{"a":{}},"items":{"$ref":"#/$defs/a"}}`,
}

var slips = map[string]string{
	`{"properties":{"z":{"required":true},"y":{"required":false},"x":{"required":"true"}},"required":["x","x"]}`: `{"properties":{"z":{},"y":{},"x":{}},"required":["x","z"]}`,
	`{"properties":{"a":{"required":true,"properties":{"b":{"required":true}}}}}`:                                `{"properties":{"a":{"properties":{"b":{}},"required":["b"]}},"required":["a"]}`,
	`{"properties":{"a":{},"required":["a"]}}`:                                                                   `{"properties":{"a":{}},"required":["a"]}`,
	`{"required":"a"}`: `{"required":["a"]}`,
	`{"type":"object","properties":[],"required":null,"description":null,"anyOf":[]}`:                                             `{"type":"object","properties":{}}`,
	`{"required":{},"title":7,"items":[],"examples":"a"}`:                                                                         `{"items":{},"examples":["a"]}`,
	`{"properties":{"a":"str","b":[],"c":null},"additionalProperties":"false"}`:                                                   `{"properties":{"a":{"type":"string"},"b":{},"c":{}},"additionalProperties":false}`,
	`{"anyOf":[{"type":"int"},{"type":"STRING"},{"type":"any"},{"type":["float",null,"double"]},{"type":"bool | None"}]}`:         `{"anyOf":[{"type":"integer"},{"type":"string"},{},{"type":["number","null"]},{"type":["boolean","null"]}]}`,
	`{"type":["string","string[]"]}`:                                                                                              `{"type":["string","array"],"items":{"type":"string"}}`,
	`{"minimum":"1.5","maxLength":"10","uniqueItems":"true","maximum":18446744073709551615}`:                                      `{"minimum":1.5,"maxLength":10,"uniqueItems":true,"maximum":18446744073709551615}`,
	`{"type":"int","default":"5","enum":["5",6]}`:                                                                                 `{"type":"integer","default":5,"enum":[5,6]}`,
	`{"type":"list","default":"none"}`:                                                                                            `{"type":"array"}`,
	`{"properties":{"pattern":{"pattern":"^(?!\\.)a"},"b":{"pattern":"(?<=a)b"},"c":{"pattern":"(a)\\1"},"d":{"pattern":"^a$"}}}`: `{"properties":{"pattern":{},"b":{},"c":{},"d":{"pattern":"^a$"}}}`,
	`{"patternProperties":{"^(?!x)":{}},"additionalProperties":false}`:                                                            `{"patternProperties":{}}`,
	`{"not":{"pattern":"(?=a)"},"oneOf":[{"pattern":"(?=b)"},{"pattern":"c"}]}`:                                                   `{"anyOf":[{},{"pattern":"c"}]}`,
	`{"components":{"schemas":{"a":{"type":"int"}}},"items":{"$ref":"#/components/schemas/a"}}`:                                   `{"items":{"$ref":"#/$defs/a"},"$defs":{"a":{"type":"integer"}}}`,
}

func TestRepairs(t *testing.T) {
	for _, table := range []map[string]string{oldForms, slips} {
		for source, want := range table {
			if got := string(mustCompile(t, source).JSON); got != want {
				t.Errorf("%s\n got %s\nwant %s", source, got, want)
			}
		}
	}
}

func TestCheckTakesOldFormsAndRefusesSlips(t *testing.T) {
	for source := range oldForms {
		if err := Check([]byte(source)); err != nil {
			t.Errorf("%s: %v", source, err)
		}
	}
	for source := range slips {
		if Check([]byte(source)) == nil {
			t.Errorf("%s passes", source)
		}
	}
}

func TestNormalizeDropsABrokenPattern(t *testing.T) {
	got, err := Normalize([]byte(`{"type":"dict","properties":{"a":{"pattern":"*.txt"},"b":{"pattern":"[^]"},"c":{"pattern":"c"}}}`))
	if want := `{"type":"object","properties":{"a":{},"b":{},"c":{"pattern":"c"}}}`; string(got) != want {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestASoundSchemaKeepsItsBytes(t *testing.T) {
	for _, source := range []string{
		`{"$schema":"http://json-schema.org/draft-07/schema#","definitions":{"a":{"type":["string"]}},"items":{"$ref":"#/definitions/a"},"required":[]}`,
		`{"type":"number","default":1.50,"description":"<é>","x-note":null,"const":null,"maximum":1e3}`,
		`{"properties":{"id":{},"required":{"type":"boolean"},"nullable":true,"dependencies":{"type":"string","default":null}}}`,
		`{"enum":[{"type":"int","required":true}],"examples":[{"id":"a"}]}`,
		`{"$id":"https://x.test/a","$defs":{"b":{"$id":"b","$defs":{"c":{"$anchor":"c"}},"items":{"$ref":"#/$defs/c"}}},"items":{"$ref":"b#c"}}`,
	} {
		if got := string(mustCompile(t, source).JSON); got != source {
			t.Errorf("%s became %s", source, got)
		}
	}
}

func TestAnUnclearSchemaIsRefused(t *testing.T) {
	for source, want := range map[string]string{
		`{"type":"strnig"}`:                 `"strnig"`,
		`{"type":7}`:                        "type",
		`{"minimum":"low"}`:                 "minimum",
		`{"pattern":"("}`:                   "missing closing )",
		`{"properties":{"a":"the name"}}`:   "invalid schema",
		`{"items":{"$ref":"#/$defs/gone"}}`: "gone",
		`{"$ref":"#/$defs/a","items":{"$defs":{"a":{}}},"not":{"$defs":{"a":{}}}}`: "invalid schema",
		`{"$ref":"#"}`: "refers to itself",
		`{"$defs":{"a":{"anyOf":[{"$ref":"#/$defs/a"}]}}}`: "refers to itself",
	} {
		if _, err := Compile([]byte(source)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v", source, err)
		}
	}
}

func FuzzCompile(f *testing.F) {
	for _, table := range []map[string]string{oldForms, slips} {
		for source := range table {
			f.Add(source, `{"a":["1",null],"q":[{}]}`)
		}
	}
	f.Fuzz(func(t *testing.T, source, arguments string) {
		s, err := Compile([]byte(source))
		if err != nil {
			return
		}
		// A stored schema is compiled again.
		mustCompile(t, string(s.JSON))
		valid := strings.HasPrefix(arguments, "{") && s.Validate([]byte(arguments)) == nil
		if repaired := s.Repair(arguments); valid && repaired != arguments {
			t.Errorf("valid arguments became %s", repaired)
		}
	})
}
