package wire

import (
	"strings"
	"testing"
)

func TestAReleasedBufferIsNotLarge(t *testing.T) {
	text := strings.Repeat("a", 4<<20)
	b := new(Buffer).Raw(text)
	if b.release(); cap(b.data) >= len(text) {
		t.Errorf("the pool holds %d bytes", cap(b.data))
	}
}
