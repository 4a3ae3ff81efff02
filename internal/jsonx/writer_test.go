package jsonx

import (
	"strings"
	"testing"
)

func TestAFinishedWriterKeepsNoLargeBuffer(t *testing.T) {
	text := strings.Repeat("a", 4<<20)
	w := NewWriter()
	if data, err := w.String(text).Finish(); err != nil || len(data) != len(text)+2 {
		t.Fatalf("got %d bytes, %v", len(data), err)
	}
	if cap(w.data) >= len(text) {
		t.Errorf("the pool holds %d bytes", cap(w.data))
	}
}
