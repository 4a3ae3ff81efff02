package wire

import (
	"strings"
	"testing"
)

func TestAReleasedBufferIsNotLarge(t *testing.T) {
	text := strings.Repeat("a", 4<<20)
	new(Buffer).Raw(text).release()
	if b := buffers.Get().(*Buffer); cap(b.data) >= len(text) {
		t.Errorf("the pool holds %d bytes", cap(b.data))
	}
}
