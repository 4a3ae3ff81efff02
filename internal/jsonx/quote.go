package jsonx

import (
	"math/bits"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// AppendQuote appends text as [Marshal] would write it, with invalid UTF-8
// replaced. It passes over ASCII eight bytes at a time, and leaves the text
// from the first rarer character on to the library.
func AppendQuote(data []byte, text string) []byte {
	data = append(slices.Grow(data, len(text)+len(`""`)), '"')
	for {
		plain := plainPrefix(text)
		if data, text = append(data, text[:plain]...), text[plain:]; text == "" {
			return append(data, '"')
		}
		switch text[0] {
		case '"', '\\':
			data = append(data, '\\', text[0])
		case '\n':
			data = append(data, `\n`...)
		case '\t':
			data = append(data, `\t`...)
		default:
			opening := len(data)
			data, _ = jsontext.AppendQuote(data, text) // the only error reports that replacement
			return slices.Delete(data, opening, opening+1)
		}
		text = text[1:]
	}
}

// plainPrefix counts the leading bytes that are ASCII and need no escape.
func plainPrefix(text string) (n int) {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	for ; n+8 <= len(text); n += 8 {
		s := text[n : n+8]
		word := uint64(s[0]) | uint64(s[1])<<8 | uint64(s[2])<<16 | uint64(s[3])<<24 |
			uint64(s[4])<<32 | uint64(s[5])<<40 | uint64(s[6])<<48 | uint64(s[7])<<56
		// A subtraction sets the high bit of a byte that was too small. It may spoil later bytes, but no earlier one.
		if marks := (word | (word - ones*' ') | ((word ^ ones*'"') - ones) | ((word ^ ones*'\\') - ones)) & highs; marks != 0 {
			return n + bits.TrailingZeros64(marks)/8
		}
	}
	for n < len(text) && ' ' <= text[n] && text[n] < 0x80 && text[n] != '"' && text[n] != '\\' {
		n++
	}
	return n
}
