package tokens

import "unicode/utf8"

// Text estimates the tokens of a text in one pass, without allocating.
//
// Each character adds the chance that a token starts at it. That depends on
// the event that it is (the first letter of a word, a second space) and on its
// grade: how well o200k's vocabulary knows it after the characters before it.
func Text(text string) int {
	known := loadVocabulary()
	var total int64
	var at place
	for text != "" {
		ascii, rest, next := known.priceASCII(text, at)
		other, rest, next := known.priceWide(rest, next)
		total, text, at = total+ascii+other, rest, next
	}
	return int((total + oneToken - 1) / oneToken)
}

// priceASCII prices the ASCII characters that text begins with.
func (v *vocabulary) priceASCII(text string, at place) (cost int64, rest string, _ place) {
	for {
		head, n, next := v.priceOnTrack(text, at)
		if n == len(text) || text[n] >= utf8.RuneSelf {
			return cost + head, text[n:], next
		}
		tail, rest, next := v.priceStray(text, n, next)
		cost, text, at = cost+head+tail, rest, next
	}
}

// priceOnTrack is the hot loop. It prices n bytes, up to the first that is not [onTrack].
func (v *vocabulary) priceOnTrack(text string, at place) (cost int64, n int, _ place) {
	var hash prefixHash
	for ; n < len(text) && text[n] < utf8.RuneSelf; n++ {
		move := &v.moves[at%placeLimit][text[n]]
		hash = hash.add(text[n], move.keep)
		if index, bit := hash.slot(); v.prefixes[index]>>bit&1 == 0 {
			break
		}
		cost, at = cost+int64(move.cost), move.to
	}
	return cost, n, at
}

// priceStray prices the rest of a piece from text[start], which is [straying].
func (v *vocabulary) priceStray(text string, start int, at place) (cost int64, rest string, _ place) {
	for i := start; i < len(text); i++ {
		move := &v.moves[at][text[i]]
		switch {
		case i == start:
			cost += int64(costs[move.event][straying])
		case text[i] >= utf8.RuneSelf || move.keep == 0:
			return cost, text[i:], at
		case i-start > longWord && move.to == lowerWord:
			cost += int64(max(costs[move.event][v.trigrams[trigram(text[i-2:])]], longWordCost))
		default:
			cost += int64(costs[move.event][v.trigrams[trigram(text[i-2:])]])
		}
		at = move.to
	}
	return cost, "", at
}

// priceWide prices the characters beyond ASCII that text begins with.
func (v *vocabulary) priceWide(text string, at place) (cost int64, rest string, _ place) {
	var last rune
	var seen grade
	for i, r := range text {
		if r < utf8.RuneSelf {
			return cost, text[i:], at
		}
		class, script := classify(r)
		move := &v.moves[at][wide+class]
		seen = v.gradeWide(last, r, seen)
		cost += int64(costs[move.event][0] + costs[script][seen])
		at, last = move.to, r
	}
	return cost, "", at
}
