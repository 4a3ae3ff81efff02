package mcp

import (
	"bytes"
	"slices"
	"testing"
)

func FuzzMessagesPassHoweverTheyAreSplit(f *testing.F) {
	f.Add([]byte("banner {\n  {\"id\": 1}\r\n\n{}\n"), uint8(1))
	f.Add([]byte("\ufeff{}\n"), uint8(0))
	f.Fuzz(func(t *testing.T, output []byte, size uint8) {
		var got, want bytes.Buffer
		for line := range bytes.Lines(output) {
			if line = trimBlanks(line); bytes.HasPrefix(line, []byte("{")) {
				want.Write(line)
			}
		}
		filter := messageFilter{to: &got}
		for piece := range slices.Chunk(output, 1+int(size)) {
			_, _ = filter.Write(piece)
		}
		if !bytes.Equal(got.Bytes(), want.Bytes()) {
			t.Fatalf("got %q, want %q", &got, &want)
		}
	})
}
