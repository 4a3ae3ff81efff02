package terminal

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestSafeSpellsOutWhatWouldSteer(t *testing.T) {
	for text, want := range map[string]string{
		"plain\n\t中文 👩‍🔧 שלום":     "plain\n\t中文 👩‍🔧 שלום",
		"\x1b]52;c;aGk=\a":         `\x1b]52;c;aGk=\x07`,
		"\u009b2J\x7f":             `\u009b2J\x7f`,
		"a\u202eb\u2066c":          `a\u202eb\u2066c`,
		"rm -rf /\rls\b":           `rm -rf /\x0dls\x08`,
		"one\r\ntwo\r":             "one\ntwo",
		"a bare \x9b is not UTF-8": "a bare \ufffd is not UTF-8",
	} {
		if got := Safe(text); got != want {
			t.Errorf("Safe(%q) = %q, want %q", text, got, want)
		}
	}
}

func FuzzOutputIsSafeAndJSONKeepsItsValue(f *testing.F) {
	f.Add("\x1b[2J\u009b\u202e\x7f\r<&>\\")
	f.Fuzz(func(t *testing.T, text string) {
		var line strings.Builder
		if err := WriteJSON(&line, text); err != nil {
			t.Fatal(err)
		}
		for _, shown := range []string{Safe(text), Line(text, 20), line.String()} {
			if strings.ContainsFunc(shown, isControl) || !utf8.ValidString(shown) {
				t.Errorf("%q is not safe", shown)
			}
		}
		var back string
		if err := json.Unmarshal([]byte(line.String()), &back); err != nil || utf8.ValidString(text) && back != text {
			t.Errorf("%q came back as %q, %v", text, back, err)
		}
	})
}
