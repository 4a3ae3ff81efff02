package process

import (
	"fmt"
	"testing"
)

func TestOutputKeepsBothEndsHoweverItIsWritten(t *testing.T) {
	for text, want := range map[string]string{
		"abcde":            "abcde",
		"ab世界世":            "ab\ufffd\n[Output cut: 6 bytes are left out here. The limit is 5 bytes.]\n\ufffd",
		"abcdefghijklmnop": "abc\n[Output cut: 11 bytes are left out here. The limit is 5 bytes.]\nop",
	} {
		for size := 1; size <= len(text); size++ {
			output := &Output{Head: 3, Tail: 2}
			for at := 0; at < len(text); at += size {
				fmt.Fprint(output, text[at:min(at+size, len(text))])
			}
			if got := output.String(); got != want {
				t.Errorf("writes of %d: got %q, want %q", size, got, want)
			}
		}
	}
}
