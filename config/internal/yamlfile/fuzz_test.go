package yamlfile

import (
	"encoding/json"
	"testing"
)

func FuzzDecode(f *testing.F) {
	type item struct {
		Name string  `key:"name,required,short"`
		Size float64 `key:"size" default:"1" above:"0"`
	}
	f.Add("x-a: &a {name: n, size: '2'}\nitems: [*a, b, {<<: *a}]\nflags: {p: yes}\ncount: 1_0\n")
	f.Add("---\nfree:\n  - {a: 0x1F, b: .5, c: !!int 7, d: ~}\n  - |\n    text\n...\n")
	f.Fuzz(func(t *testing.T, text string) {
		var keys struct {
			Items []item          `key:"items"`
			Flags map[string]bool `key:"flags"`
			Count *int            `key:"count" min:"1"`
			Free  *Value          `key:"free"`
		}
		file, ok := Parse("f", text, 1<<16)
		if !ok && len(file.Problems()) == 0 {
			t.Fatal("refused with no problem")
		}
		file.Decode(&keys)
		if len(file.Problems()) == 0 && keys.Count != nil && *keys.Count < 1 {
			t.Errorf("count is %d", *keys.Count)
		}
		file.root.Content()
		if encoded := file.JSON("", file.root, true); !json.Valid(encoded) {
			t.Errorf("not JSON: %s", encoded)
		}
	})
}
