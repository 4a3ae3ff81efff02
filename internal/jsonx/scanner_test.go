package jsonx

import (
	"cmp"
	"reflect"
	"strings"
	"testing"
)

// FuzzDecode checks the scanner against the library.
func FuzzDecode(f *testing.F) {
	for _, seed := range []string{
		`{"a": [1, 0, true, false, null, {}, []], "b\n": "é\u4e16\"\\"}`, `{"a":{"b":1},"a":{"c":2}}`, `[-1, 2.5, 1e3, 12345678901]`,
		`[1,]`, `{"a":1,}`, `{"a"}`, `{null:1}`, `01`, `1 1`, `nul`, `truefalse`, `"\ud800"`, `"\x"`, `"a\`, "\"\xff\"", "\"\t\"", "1\x00", ``,
		strings.Repeat("[", MaxDepth) + strings.Repeat("]", MaxDepth), strings.Repeat("[", MaxDepth+1) + strings.Repeat("]", MaxDepth+1),
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var want any
		wantErr := cmp.Or(Check(data), Unmarshal(data, &want))
		got, err := Decode(data)
		if (err == nil) != (wantErr == nil) || err == nil && !reflect.DeepEqual(got, want) {
			t.Errorf("%q: got %#v, %v, want %#v, %v", data, got, err, want, wantErr)
		}
		skipping := Scan(data)
		if skipping.Skip(); skipping.Done() && Check(data) != nil {
			t.Errorf("skipped %q, which is not valid", data)
		}
	})
}
