package tokens

import "unicode/utf8"

// Text estimates the tokens of a text in one pass, without allocating.
//
// Each character adds the chance that a token starts at it. That depends on
// its event (such as the first letter of a word, a second space) and on its
// grade: how well o200k's vocabulary knows it after the characters before it.
func Text(text string) int {
	known := loadVocabulary()
	var total int64
	var at state
	for text != "" {
		ascii, rest, next := known.priceASCII(text, at)
		other, rest, next := known.priceWide(rest, next)
		total, text, at = total+ascii+other, rest, next
	}
	return int((total + oneToken - 1) / oneToken)
}

// priceASCII prices the ASCII characters that text begins with.
func (v *vocabulary) priceASCII(text string, at state) (cost int64, rest string, _ state) {
	for {
		head, n, next := v.pricePrefix(text, at)
		if n == len(text) || text[n] >= utf8.RuneSelf {
			return cost + head, text[n:], next
		}
		tail, rest, next := v.priceAfterMiss(text, n, next)
		cost, text, at = cost+head+tail, rest, next
	}
}

// pricePrefix is the hot loop. It prices n bytes, up to the first that is not [inPrefix].
func (v *vocabulary) pricePrefix(text string, at state) (cost int64, n int, _ state) {
	var hash prefixHash
	for ; n < len(text) && text[n] < utf8.RuneSelf; n++ {
		t := &v.transitions[at%stateLimit][text[n]]
		hash = hash.add(text[n], t.keep)
		if index, bit := hash.slot(); v.prefixes[index]>>bit&1 == 0 {
			break
		}
		cost, at = cost+int64(t.cost), t.to
	}
	return cost, n, at
}

// priceAfterMiss prices the rest of a piece from text[start], which is its [firstMiss].
func (v *vocabulary) priceAfterMiss(text string, start int, at state) (cost int64, rest string, _ state) {
	for i := start; i < len(text); i++ {
		t := &v.transitions[at][text[i]]
		switch {
		case i == start:
			cost += int64(costs[t.event][firstMiss])
		case text[i] >= utf8.RuneSelf || t.keep == 0:
			return cost, text[i:], at
		case i-start > longWord && t.to == lowerWord:
			cost += int64(max(costs[t.event][v.trigrams[trigram(text[i-2:])]], longWordCost))
		default:
			cost += int64(costs[t.event][v.trigrams[trigram(text[i-2:])]])
		}
		at = t.to
	}
	return cost, "", at
}

// priceWide prices the characters beyond ASCII that text begins with.
func (v *vocabulary) priceWide(text string, at state) (cost int64, rest string, _ state) {
	var last rune
	var seen grade
	for i, r := range text {
		if r < utf8.RuneSelf {
			return cost, text[i:], at
		}
		class, script := classify(r)
		t := &v.transitions[at][wide+class]
		seen = v.gradeWide(last, r, seen)
		cost += int64(costs[t.event][0] + costs[script][seen])
		at, last = t.to, r
	}
	return cost, "", at
}
