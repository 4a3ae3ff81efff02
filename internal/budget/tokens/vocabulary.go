package tokens

import (
	_ "embed"
	"strings"
	"sync"
	"unicode/utf8"
)

// grade is how well o200k's vocabulary knows a character after those before it.
type grade uint8

// The grades of an ASCII character.
const (
	inPrefix  grade = iota // some token begins with its piece so far
	firstMiss              // it is the first character for which none does
	// Later characters are graded by how common their trigram is.
	unknown
	rare
	usual
	common
	gradeCount
)

// The grades of any other character.
const (
	split   grade = iota // it takes several tokens
	single               // it is a token
	chained              // it makes a token with the one before, which is already paired
	paired               // it makes a token with the one before
)

const (
	// alphabet gives the codes in a trigram. Case is ignored, and 0 stands for anything else.
	alphabet = " abcdefghijklmnopqrstuvwxyz!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~"
	codeBits = 6
	// setBits sizes the hashed sets, which have some false positives.
	setBits = 20
	// firstPaired is where known pairs begin: in the alphabets below it, nearly
	// any two letters make a token.
	firstPaired = 0x2000
)

// TestTablesMatchVocabulary writes both files.
var (
	// prefixSet is the hashed set of the prefixes of ASCII tokens.
	//go:embed o200k.bits
	prefixSet string
	// digest has lines of three fields: a grade, the characters before, and
	// those that have the grade after them.
	//go:embed o200k.txt
	digest string
)

type vocabulary struct {
	transitions machine
	prefixes    [1 << setBits / 8]byte
	trigrams    [1 << (3 * codeBits)]grade
	// pairs holds tokens of two wide characters, and those of one as if after 0.
	pairs [1 << setBits / 8]byte
}

var loadVocabulary = sync.OnceValue(func() *vocabulary {
	v := new(vocabulary)
	v.transitions.build()
	copy(v.prefixes[:], prefixSet)
	for i := range v.trigrams {
		v.trigrams[i] = unknown
	}
	for line := range strings.Lines(digest) {
		if fields := strings.Split(strings.TrimRight(line, "\r\n"), "\t"); len(fields) == 3 {
			v.learn(grade(fields[0][0]-'0'), fields[1], fields[2])
		}
	}
	return v
})

func (v *vocabulary) learn(g grade, before, followers string) {
	var last rune
	if before != "" {
		last, _ = utf8.DecodeRuneInString(before)
	}
	for _, r := range followers {
		if r < utf8.RuneSelf {
			v.trigrams[trigram(before+string(r))] = g
		} else {
			index, bit := pairSlot(last, r)
			v.pairs[index] |= 1 << bit
		}
	}
}

// gradeWide grades r after the character before, which had the grade last.
func (v *vocabulary) gradeWide(before, r rune, last grade) grade {
	switch {
	case before >= firstPaired && v.hasPair(before, r):
		if last >= chained && before != r {
			return chained
		}
		return paired
	case v.hasPair(0, r):
		return single
	default:
		return split
	}
}

func (v *vocabulary) hasPair(before, r rune) bool {
	index, bit := pairSlot(before, r)
	return v.pairs[index]>>bit&1 != 0
}

func pairSlot(before, r rune) (index, bit uint64) {
	hash := (uint64(before)<<21 | uint64(r)) * 0x9e3779b97f4a7c15 >> (64 - setBits)
	return hash / 8, hash % 8
}

var codes = func() (codes [256]uint8) {
	for b := range utf8.RuneSelf {
		codes[b] = uint8(max(0, strings.Index(alphabet, strings.ToLower(string(rune(b))))))
	}
	return codes
}()

// trigram packs the codes of the first three bytes of text.
func trigram(text string) uint32 {
	return (uint32(codes[text[0]])<<codeBits|uint32(codes[text[1]]))<<codeBits | uint32(codes[text[2]])
}

// prefixHash is the hash of the ASCII text of a piece so far.
type prefixHash uint32

// add appends b to the piece, or starts a new one if keep is 0.
func (h prefixHash) add(b byte, keep int8) prefixHash {
	return (h&prefixHash(keep) ^ prefixHash(b)) * 0x9e3779b1
}

func (h prefixHash) slot() (index, bit uint32) {
	top := uint32(h) >> (32 - setBits)
	return top / 8, top % 8
}
