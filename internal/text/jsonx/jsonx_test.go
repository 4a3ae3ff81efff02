package jsonx

import (
	"bytes"
	"encoding/json"
	"errors"
	"reflect"
	"strconv"
	"strings"
	"testing"
)

func nested(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }

var canonicalForms = map[string]string{
	` { "b" : [1.0, 1e2], "a" : null } `:       `{"a":null,"b":[1,100]}`,
	`123456789012345678901234567890`:           `123456789012345678901234567890`,
	`"\u003c\u597d\/"`:                         `"<好/"`,
	"\"\xff\"":                                 "\"\ufffd\"",
	`[-0,-0.0]`:                                `[0,0]`,
	`[{"a":2,"b":0,"a":1}]`:                    `[{"a":1,"b":0}]`,
	`{"a":{"x":1},"a":{"y":9007199254740993}}`: `{"a":{"y":9007199254740993}}`,
	nested(MaxDepth):                           nested(MaxDepth),
}

var invalid = []string{``, ` `, `{`, `[1,]`, `{"a"}`, `1 2`, `{} x`, `{}}`, `"open`, `nul`, `NaN`, nested(MaxDepth + 1)}

func TestCanonical(t *testing.T) {
	for text, want := range canonicalForms {
		data := []byte(text)
		if got, err := Canonical(data); err != nil || string(got) != want || string(data) != text {
			t.Errorf("%q: got %q, %v, want %q", text, got, err, want)
		}
	}
	for _, text := range invalid {
		if got, err := Canonical([]byte(text)); err == nil || Check([]byte(text)) == nil {
			t.Errorf("%q passes as %q", text, got)
		}
	}
}

func TestCanonicalRefusesANumberThatItWouldChange(t *testing.T) {
	for _, text := range []string{`1e999`, `[0,-1.8E308]`, `{"a":0,"a":1e999}`} {
		if got, err := Canonical([]byte(text)); !errors.Is(err, strconv.ErrRange) {
			t.Errorf("%s gives %s, %v", text, got, err)
		}
	}
	fits := `[1.7976931348623157e+308,"1e999",` + strings.Repeat("9", 400) + "]"
	if got, err := Canonical([]byte(fits)); err != nil || string(got) != fits {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestMarshalSortsKeysAndMendsText(t *testing.T) {
	got, err := Marshal(map[string]string{"c": "<", "a": "\xff", "b": ""})
	if want := "{\"a\":\"\ufffd\",\"b\":\"\",\"c\":\"<\"}"; err != nil || string(got) != want {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestUnmarshalIsLenientButCaseSensitive(t *testing.T) {
	var got struct{ A, B string }
	if err := Unmarshal([]byte("{\"A\":\"first\",\"A\":\"\xff\",\"b\":\"x\"}"), &got); err != nil || got.A != "\ufffd" || got.B != "" {
		t.Errorf("got %+v, %v", got, err)
	}
}

// FuzzCanonical takes encoding/json as the judge of what is valid and what it means.
func FuzzCanonical(f *testing.F) {
	for text := range canonicalForms {
		f.Add([]byte(text))
	}
	for _, text := range invalid {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		canonical, err := Canonical(data)
		mayBeDeep := bytes.Count(data, []byte("["))+bytes.Count(data, []byte("{")) > MaxDepth
		if valid := json.Valid(data); err == nil && !valid || err != nil && valid && !mayBeDeep && !errors.Is(err, strconv.ErrRange) {
			t.Fatalf("valid is %v, but got %v", valid, err)
		}
		var want, got any
		if err != nil || json.Unmarshal(data, &want) != nil {
			return
		}
		if err := json.Unmarshal(canonical, &got); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("the meaning changed in %q: %v", canonical, err)
		}
		if again, err := Canonical(canonical); err != nil || !bytes.Equal(again, canonical) {
			t.Fatalf("%q became %q, %v", canonical, again, err)
		}
		if _, object := want.(map[string]any); IsObject(data) != object {
			t.Fatalf("IsObject is not %v", object)
		}
	})
}

func TestASyntaxErrorNamesNoLibrary(t *testing.T) {
	if err := Check([]byte(`{"path":"a`)); err == nil || !strings.HasPrefix(err.Error(), "unexpected EOF") {
		t.Errorf("got %v", err)
	}
}
