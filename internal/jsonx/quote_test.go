package jsonx

import (
	"strings"
	"testing"
)

func checkQuote(t *testing.T, text string) {
	want, err := Marshal(text)
	if got := AppendQuote([]byte("x"), text); err != nil || string(got) != "x"+string(want) {
		t.Errorf("%q: got %s, want x%s, %v", text, got, want, err)
	}
}

func TestQuoteOfEachByteAtEachPlace(t *testing.T) {
	const length = 19
	for c := range 256 {
		for at := range length {
			checkQuote(t, strings.Repeat("a", at)+string([]byte{byte(c)})+strings.Repeat(" ", length-1-at))
		}
	}
}

func FuzzQuote(f *testing.F) {
	for _, seed := range []string{"", `say "hi" \ then` + "\n\tgo", "a line\r\nof 世界 <\u2028> \xe4\xb8 \"end\""} {
		f.Add(seed)
	}
	f.Fuzz(checkQuote)
}
