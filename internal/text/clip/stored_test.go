package clip

import (
	"math"
	"testing"

	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/internal/text/jsonx"
)

func TestStorableAgreesWithTheEncoder(t *testing.T) {
	texts := []string{"é世😀\u2028", "a\xffb"}
	for c := range rune(128) {
		texts = append(texts, string(c))
	}
	for _, text := range texts {
		_, stored := Storable(text, math.MaxInt)
		expect.Equal(t, stored, len(jsonx.AppendQuote(nil, Clean(text)))-len(`""`), text)
	}
	start, _ := Storable("a\x00\x01世", 12)
	expect.Equal(t, start, "a\x00\x01")
	expect.Equal(t, StoredLimit(math.MaxInt), math.MaxInt)
}
