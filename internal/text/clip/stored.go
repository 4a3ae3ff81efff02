package clip

import (
	"math"
	"unicode/utf8"
)

// StoredLimit returns how many bytes text that is limited to maxBytes may take
// once it is stored. It leaves room for the escapes of ordinary text, and for any
// text at all under a limit of up to 2 MiB.
func StoredLimit(maxBytes int) int {
	const least = 12 << 20
	return max(maxBytes+min(maxBytes/8, math.MaxInt-maxBytes), least)
}

// Storable returns the longest start of text that takes at most room bytes when it is
// cleaned and written as a JSON string, and about how many it takes.
func Storable(text string, room int) (start string, stored int) {
	for i, r := range text {
		size := storedSize(r)
		if size > room-stored {
			return text[:i], stored
		}
		stored += size
	}
	return text, stored
}

func storedSize(r rune) int {
	switch r {
	case 0:
		return utf8.RuneLen(utf8.RuneError)
	case '"', '\\', '\b', '\f', '\n', '\r', '\t':
		return len(`\n`)
	}
	if r < ' ' {
		return len(`\u0001`)
	}
	return utf8.RuneLen(r)
}
