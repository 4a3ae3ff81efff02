package schema

import (
	"encoding/json"
	"strings"
	"testing"
)

const booking = `{"type":"object","additionalProperties":false,"properties":{
	"room":{"type":"string"}, "nights":{"type":"integer","minimum":1}, "price":{"type":"number"}, "pets":{"type":"boolean"},
	"floor":{"enum":[1,2]}, "note":{"type":["string","null"]}, "key":{"type":["string","integer"]},
	"guests":{"type":"array","items":{"$ref":"#/$defs/guest"}},
	"host":{"anyOf":[{"$ref":"#/$defs/guest"},{"type":"null"}]},
	"counts":{"type":"object","additionalProperties":{"type":"integer"}},
	"pay":{"oneOf":[
		{"type":"object","properties":{"by":{"const":"card"},"number":{"type":"string"}},"required":["by","number"]},
		{"type":"object","properties":{"by":{"const":"cash"},"number":{"type":"integer"},"tip":{"type":"integer"}},"required":["by"]}]},
	"either":{"anyOf":[{"properties":{"a":{"type":"integer"}}},{"properties":{"b":{"type":"integer"}}}]}},
	"$defs":{"guest":{"type":"object","properties":{"age":{"type":"integer"},"name":{"type":"string"}},"required":["name"]}}}`

const birch = `{"room": "Birch"}`

var wrapped = []string{
	`{}` + birch, birch + `{}`, birch + birch, birch + "\n" + birch + birch, `""` + birch, `null` + birch,
	`"{\"room\": \"Birch\"}"`, `"\"{\\\"room\\\": \\\"Birch\\\"}\""`, `"{}{\"room\": \"Birch\"}"`,
	"```json\n" + birch + "\n```", "```" + birch + "```", birch + "<|call|>", birch + "\n</tool_call>",
	birch + "<｜tool▁call▁end｜>", "<|message|>" + birch, birch + "}",
}

func TestRepairUnwraps(t *testing.T) {
	for _, s := range []*Schema{nil, mustCompile(t, booking)} {
		for _, arguments := range wrapped {
			if got := s.Repair(arguments); got != birch {
				t.Errorf("%s became %s", arguments, got)
			}
		}
	}
}

var loose = map[string]string{
	`null`: `{}`,
	`{"pets":true,"room":"a"}{"room": "a","pets":true}`:                            `{"pets":true,"room":"a"}`,
	`{"room":"3","nights":"3","price":"1.50","pets":"True"}`:                       `{"room":"3","nights":3,"price":1.50,"pets":true}`,
	`{"nights":"3.0","floor":"2","key":"7"}`:                                       `{"nights":3,"floor":2,"key":"7"}`,
	`{"nights":"12345678901234567890123","price":0.10000000000000000001}`:          `{"nights":12345678901234567890123,"price":0.10000000000000000001}`,
	`{"nights":null,"note":null,"guests":null}`:                                    `{"note":null}`,
	`{"guests":"[{\"name\":\"1\",\"age\":\"30\"},{\"name\":\"b\",\"age\":null}]"}`: `{"guests":[{"name":"1","age":30},{"name":"b"}]}`,
	`{"host":"{\"name\":\"a\",\"age\":\"3\"}"}`:                                    `{"host":{"name":"a","age":3}}`,
	`{"host":"null","counts":{"a":"1"}}`:                                           `{"host":null,"counts":{"a":1}}`,
	`{"pay":{"by":"cash","number":"4"}}`:                                           `{"pay":{"by":"cash","number":4}}`,
	`{}{"nights":"0"}`:                                                             `{"nights":0}`,
	`{"nights":"2","pets":"maybe"}`:                                                `{"nights":2,"pets":"maybe"}`,
}

func TestRepairConverts(t *testing.T) {
	s := mustCompile(t, booking)
	for arguments, want := range loose {
		if got := s.Repair(arguments); got != want {
			t.Errorf("%s\n got %s\nwant %s", arguments, got, want)
		}
	}
}

func TestRepairLeavesAlone(t *testing.T) {
	s := mustCompile(t, booking)
	for _, arguments := range []string{
		` { "room" : "\u0042<|call|>", "nights": 3.0 } `, `{"room":"{\"a\":1}"}`, // valid
		``, `{"room": "Bir`, `{"room": "Birch"`, `{}{"room":`, birch + `{"room"`, `"{\"room\": \"Bir"`, `{"guests":"[{\"name\":\"a\"}"}`, // cut short
		birch + `{"room":"Oak"}`, birch + `{"nights":1}`, `{"price":0.1}{"price":0.10000000000000000001}`, birch + ` or not`, birch + `},"nights":2}`,
		`{"nights":"3.5"}`, `{"nights":"007"}`, `{"nights":"1,000"}`, `{"nights":""}`, `{"price":"1e999"}`, `{"price":"NaN"}`,
		`{"pets":"yes"}`, `{"pets":1}`, `{"room":3}`, `{"guests":[null]}`, `{"guests":[{"name":null}]}`, `{"counts":{"a":null}}`,
		`{"nights":1,"nights":null}`, `{"either":{"a":"1","b":"2"}}`, `[` + birch + `,` + birch + `]`,
		`{}` + strings.Repeat(`{"a":`, 5000) + `1` + strings.Repeat(`}`, 5000),
	} {
		if got := s.Repair(arguments); got != arguments {
			t.Errorf("%.80s became %.80s", arguments, got)
		}
	}
}

func FuzzRepair(f *testing.F) {
	for _, arguments := range wrapped {
		f.Add(arguments)
	}
	for arguments := range loose {
		f.Add(arguments)
	}
	s := mustCompile(f, booking)
	f.Fuzz(func(t *testing.T, arguments string) {
		repaired := s.Repair(arguments)
		if repaired != arguments && (s.Validate([]byte(arguments)) == nil || !json.Valid([]byte(repaired))) {
			t.Errorf("it became %s", repaired)
		}
		if again := s.Repair(repaired); again != repaired {
			t.Errorf("%s became %s", repaired, again)
		}
		if err := s.Validate([]byte(arguments)); err != nil && strings.HasSuffix(err.Error(), report(nil)) {
			t.Errorf("the validator's refusal is not explained")
		}
	})
}

func BenchmarkValidArguments(b *testing.B) {
	s := mustCompile(b, booking)
	const arguments = `{"room":"Birch","nights":3,"guests":[{"name":"a"}]}`
	b.Run("Repair", func(b *testing.B) {
		for b.Loop() {
			s.Repair(arguments)
		}
	})
	b.Run("Validate", func(b *testing.B) {
		for b.Loop() {
			_ = s.Validate([]byte(arguments))
		}
	})
}
