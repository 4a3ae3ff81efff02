package redact

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	maxCardDigits = 19
	// maxGap is how many characters may lie between two groups of digits, as in " - ".
	maxGap = 3
	// digestLength is that of the shortest hash or UUID, whose digits are no card's.
	digestLength = 32
	// hexIDLength is that of the shortest id in hex, such as the server adds to the name of a user's session.
	hexIDLength = 20
	hexLetters  = "abcdefABCDEF"
)

// issuers lists the ranges of the first two digits that card networks use, with the lengths of their numbers.
var issuers = []struct {
	from, to string
	lengths  []int
}{
	{"22", "27", []int{16}},             // Mir, Mastercard
	{"30", "30", []int{14, 16}},         // Diners Club
	{"34", "34", []int{15}},             // American Express
	{"35", "35", []int{16, 17, 18, 19}}, // JCB
	{"36", "36", []int{14, 16}},         // Diners Club
	{"37", "37", []int{15}},             // American Express
	{"38", "39", []int{14, 16}},         // Diners Club
	{"40", "49", []int{13, 16, 19}},     // Visa
	{"50", "69", []int{16, 17, 18, 19}}, // Mastercard, Maestro, Discover, UnionPay
	{"81", "82", []int{16}},             // RuPay, UnionPay
}

// findCards returns each run of whole groups of digits that is a card's number. They may overlap.
func findCards(text string) (found []span) {
	for at := 0; ; {
		i := strings.IndexFunc(text[at:], unicode.IsDigit)
		if i < 0 {
			return found
		}
		start := at + i
		at = endOf(text, start, unicode.IsDigit)
		if card := (span{start, cardAt(text, start)}); card.end > 0 && !isFraction(text, span{start, at}) && !isInDigest(text, card) && !isInHexID(text, card) {
			found = append(found, card)
		}
	}
}

// cardAt returns the end of the longest card number that begins at start, or 0. Its
// first group has four digits or more, and any other but the last has three or more.
func cardAt(text string, start int) (end int) {
	digits := make([]byte, 0, maxCardDigits)
	groups, dots := 0, 0
	for at := start; ; {
		before, groupEnd := len(digits), endOf(text, at, unicode.IsDigit)
		for _, r := range text[at:groupEnd] {
			if len(digits) == maxCardDigits {
				return end
			}
			digits = append(digits, asciiDigit(r))
		}
		// With fewer dots than these, it is one or more decimal numbers.
		if groups++; (dots == 0 || dots == groups-1 && dots > 1) && isCard(digits) {
			end = groupEnd
		}
		if len(digits) < 4 || len(digits)-before < 3 {
			return end
		}
		at = endOf(text, groupEnd, isSeparator)
		gap := text[groupEnd:at]
		if next, _ := utf8.DecodeRuneInString(text[at:]); !unicode.IsDigit(next) || utf8.RuneCountInString(gap) > maxGap {
			return end
		}
		if strings.Contains(gap, ".") {
			dots++
		}
	}
}

// endOf returns where the run of characters ends that begins at start.
func endOf(text string, start int, belongs func(rune) bool) int {
	return len(text) - len(strings.TrimLeftFunc(text[start:], belongs))
}

func isSeparator(r rune) bool {
	return r == '.' || r == '_' || unicode.In(r, unicode.White_Space, unicode.Dash, unicode.Cf)
}

// asciiDigit converts a digit of any script. Unicode keeps each script's ten together, from zero up.
func asciiDigit(r rune) byte {
	first := r
	for unicode.IsDigit(first - 1) {
		first--
	}
	return '0' + byte((r-first)%10)
}

func isCard(digits []byte) bool {
	for _, issuer := range issuers {
		if slices.Contains(issuer.lengths, len(digits)) && issuer.from <= string(digits[:2]) && string(digits[:2]) <= issuer.to {
			return passesLuhn(digits)
		}
	}
	return false
}

func passesLuhn(digits []byte) bool {
	sum := 0
	for i, digit := range digits {
		n := int(digit - '0')
		if (len(digits)-i)%2 == 0 {
			n = 2*n/10 + 2*n%10
		}
		sum += n
	}
	return sum%10 == 0
}

// isFraction reports whether a long group of digits follows a decimal point.
func isFraction(text string, group span) bool {
	whole, found := strings.CutSuffix(text[:group.start], ".")
	last, _ := utf8.DecodeLastRuneInString(whole)
	return found && unicode.IsDigit(last) && group.end-group.start > 4
}

// isInDigest reports whether digits are a part of a hash or a UUID.
func isInDigest(text string, digits span) bool {
	const hex = "0123456789-" + hexLetters
	before, after := text[max(0, digits.start-digestLength):digits.start], text[digits.end:min(len(text), digits.end+digestLength)]
	word := text[digits.start-len(before)+len(strings.TrimRight(before, hex)) : digits.end+len(after)-len(strings.TrimLeft(after, hex))]
	return len(word) >= digestLength && strings.Trim(word, hex) == "" && strings.ContainsAny(word, hexLetters)
}

// isInHexID reports whether digits lie within a long word that is all hex.
func isInHexID(text string, digits span) bool {
	inWord := func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }
	near := text[max(0, digits.start-digestLength):min(len(text), digits.end+digestLength)]
	start := min(digits.start, digestLength)
	word := near[len(strings.TrimRightFunc(near[:start], inWord)):endOf(near, start+digits.end-digits.start, inWord)]
	return len(word) >= hexIDLength && strings.Trim(word, "0123456789"+hexLetters) == "" && strings.ContainsAny(word, hexLetters)
}
