package schema

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"
)

func TestValidateExplains(t *testing.T) {
	const closed = `{"properties":{"a":{"type":"integer"},"b":{"enum":["x","y"]}},"required":["a","b"],"additionalProperties":false}`
	for _, c := range []struct{ schema, data, want string }{
		{booking, `{"nights":null,"pets":"no"}`, `nights must be an integer, but got null; pets must be a boolean, but got the string "no"`},
		{booking, `{"nights":0,"floor":3}`, `nights must be at least 1, but got 0; floor must be 1 or 2, but got 3`},
		{booking, `{"guests":[{"name":"a"},{"age":1.5}]}`, `guests[1].name is required, but missing (a string); guests[1].age must be an integer, but got 1.5`},
		{booking, `{"counts":{"a.b":[]}}`, `counts["a.b"] must be an integer, but got an array`},
		{booking, `{"host":7}`, `host must be an object or null, but got 7`},
		{booking, `{"host":{"name":7}}`, `host.name must be a string, but got 7`},
		{booking, `{"pay":{"by":"card"}}`, `pay.number is required, but missing (a string)`},
		{booking, `{"pay":{"by":"gold"}}`, `pay.by must be "card" or "cash", but got the string "gold"`},
		{booking, `{"either":{"a":"1","b":"2"}}`, `either fits none of its forms: either a must be an integer, but got the string "1", or b must be an integer, but got the string "2"`},
		{booking, `[]`, `the value must be an object, but got an array`},
		{booking, `{"price":1e999}`, `price is too large a number: 1e999`},
		{booking, `{"room":"Bir`, `not valid JSON: it ends before it is complete`},
		{booking, `{} x`, `not valid JSON: more follows the value that ends at offset 2`},
		{booking, `{room:1}`, `not valid JSON: invalid character 'r' at start of value, after 1 byte`},
		{closed, `{"c":1}`, `a is required, but missing (an integer); b is required, but missing ("x" or "y"); c is not a known field (known: "a" and "b")`},
		{`{"maxLength":1,"pattern":"^a"}`, `"éé"`, `the value must have at most 1 character, but has 2; the value must match the pattern ^a, but got the string "éé"`},
		{`{"minItems":3,"uniqueItems":true}`, `[1,1.0]`, `the value must have at least 3 items, but has 2; the value must have no two equal items`},
		{`{"contains":{"const":1}}`, `[2]`, `the value must have at least 1 item matching {"const":1}`},
		{`{"contains":{"const":1},"maxContains":1}`, `[1,1]`, `the value must have at most 1 item matching {"const":1}`},
		{`{"exclusiveMaximum":1,"multipleOf":0.5}`, `1.2`, `the value must be less than 1, but got 1.2; the value must be a multiple of 0.5, but got 1.2`},
		{`{"patternProperties":{"^n":{"type":"null"}},"maxProperties":1}`, `{"a":1,"no":1}`, `the value must have at most 1 field, but has 2; no must be null, but got 1`},
		{`{"dependencies":{"a":["b"]}}`, `{"a":1}`, `b is required with "a", but missing`},
		{`{"if":{"required":["a"]},"then":{"required":["b"]}}`, `{"a":1}`, `b is required, but missing`},
		{`{"propertyNames":{"maxLength":1}}`, `{"ab":1}`, `ab has a name that must have at most 1 character, but has 2`},
		{`{"oneOf":[{},{}]}`, `1`, `the value must fit exactly one of the forms [{},{}], but fits 2`},
		{`{"not":{"const":1}}`, `1`, `the value must not match {"const":1}, but got 1`},
	} {
		if got := fmt.Sprint(mustCompile(t, c.schema).Validate([]byte(c.data))); got != c.want {
			t.Errorf("%s\n got %s\nwant %s", c.data, got, c.want)
		}
	}
}

func TestAnErrorStaysShort(t *testing.T) {
	items := strings.Repeat(`"`+strings.Repeat("é", 1000)+`",`, 1000)
	got := fmt.Sprint(mustCompile(t, `{"items":{"type":"integer"}}`).Validate([]byte("[" + items + "1]")))
	if len(got) > 2000 || strings.Count(got, "must be an integer") != maxShown || !strings.HasSuffix(got, "more problems") {
		t.Errorf("the error has %d bytes: %.2000s", len(got), got)
	}
}

var errColour = errors.New("no such colour")

type colour int

func (*colour) UnmarshalText([]byte) error { return errColour }

func TestDecodeExplains(t *testing.T) {
	type input struct {
		N      int64
		Small  []uint8 `json:"small"`
		Rows   []struct{ At *time.Time }
		Ratio  float32
		Wait   time.Duration
		Colour colour
		Host   netip.Addr
		Tags   map[string]bool
	}
	for data, want := range map[string]string{
		`{"n":3e2}`:                   `n must be an integer written in digits alone, but got 3e2`,
		`{"n":1e30}`:                  `n must be an integer from -9223372036854775808 to 9223372036854775807, but got 1e30`,
		`{"small":[1,256]}`:           `small[1] must be an integer from 0 to 255, but got 256`,
		`{"rows":[{},{"at":"noon"}]}`: `rows[1].at must be a date and time such as "2026-01-31T09:30:00Z", but got the string "noon"`,
		`{"ratio":1e100}`:             `ratio must be a number nearer to zero, but got 1e100`,
		`{"wait":"1s"}`:               `wait must be an integer, but got the string "1s"`,
		`{"colour":"mud"}`:            `colour cannot be the string "mud": no such colour`,
		`{"host":1}`:                  `host must be a string, but got 1`,
		`{"tags":{"a":1}}`:            `tags.a must be a boolean, but got 1`,
		`{"rows":{}}`:                 `rows must be an array, but got an object`,
		`{"n":`:                       `not valid JSON: it ends before it is complete`,
	} {
		if _, err := Decode[input]([]byte(data)); fmt.Sprint(err) != want {
			t.Errorf("%s\n got %v\nwant %s", data, err, want)
		}
	}
	if _, err := Decode[input]([]byte(`{"colour":"mud"}`)); !errors.Is(err, errColour) {
		t.Errorf("%v hides the type's own error", err)
	}
	if _, err := Decode[input]([]byte(`{"n":true}`)); !errors.As(err, new(*json.UnmarshalTypeError)) {
		t.Errorf("%v hides the error of encoding/json", err)
	}
}

func TestDecodeTakesAWholeNumberWithAPoint(t *testing.T) {
	got, err := Decode[map[string][]int64]([]byte(`{"a":[3.0,9007199254740993.00,10]}`))
	if want := "map[a:[3 9007199254740993 10]]"; err != nil || fmt.Sprint(got) != want {
		t.Errorf("got %v, %v", got, err)
	}
}
