package tokens

// o200k first cuts text into pieces, which no token crosses: a word with the
// one space or mark before it, up to three digits, marks with the space before
// and the line ends after them, and white space. This file has those rules as
// a state machine.

// class is the kind of a character.
type class uint8

const (
	control class = iota
	lower
	upper
	digit
	mark
	space
	tab
	newline
	letter    // beyond ASCII, in a script with spaces
	ideograph // in a script without them
	symbol    // any other character beyond ASCII
	classCount
)

// state describes what the current piece holds so far.
type state uint8

const (
	outside state = iota
	oneSpace
	spaces
	oneTab
	tabs
	newlines
	oneDigit
	twoDigits
	oneMark    // which a word may join
	spacedMark // after its space, which leaves a word on its own
	twoMarks
	manyMarks
	oneCapital
	capitals
	lowerWord
	foreignWord
	ideographs
	stateCount

	// stateLimit is a power of two, which makes an index cheap to bound.
	stateLimit = 32
)

// transition is the effect of one character.
type transition struct {
	to    state
	event event
	// keep is continues, or 0 if the character starts a piece.
	keep int8
	// cost is the event's cost for the grade [inPrefix].
	cost uint8
}

const (
	continues = -1
	wide      = 128
)

// machine has a transition for each ASCII character and, from index wide on, for each class.
type machine [stateLimit][256]transition

func (m *machine) build() {
	for at := range stateCount {
		for b := range byte(wide) {
			m[at][b] = at.transition(classOfASCII(b))
		}
		for c := range classCount {
			m[at][wide+c] = at.transition(c)
		}
	}
}

func (at state) transition(c class) (m transition) {
	m.to, m.event = at.next(c)
	m.cost = uint8(max(costs[m.event][inPrefix], 0))
	takesSpace := (at == oneSpace || at == spaces) && (c == lower || c == upper || c == mark)
	if takesSpace || m.event >= nextLetter {
		m.keep = continues
	}
	return m
}

func classOfASCII(b byte) class {
	switch {
	case 'a' <= b && b <= 'z':
		return lower
	case 'A' <= b && b <= 'Z':
		return upper
	case '0' <= b && b <= '9':
		return digit
	case b == ' ':
		return space
	case b == '\t':
		return tab
	case b == '\n' || b == '\r':
		return newline
	case '!' <= b && b <= '~':
		return mark
	default:
		return control
	}
}

func (at state) next(c class) (state, event) {
	switch c {
	case lower:
		return at.nextLower()
	case upper:
		return at.nextUpper()
	case digit:
		return at.nextDigit()
	case mark:
		return at.nextMark()
	case space, tab, newline:
		return at.nextBlank(c)
	case letter:
		if at >= oneCapital {
			return foreignWord, free
		}
		return foreignWord, at.opening(free, whole)
	case ideograph:
		return ideographs, at.opening(wideAfterSpace, free)
	case symbol:
		return spacedMark, at.opening(wideAfterSpace, free)
	default:
		return outside, whole
	}
}

// opening picks the event for a character that may take one space before it.
// Several blanks before it make two tokens, of which one is already counted.
func (at state) opening(afterSpace, otherwise event) event {
	switch at {
	case oneSpace:
		return afterSpace
	case spaces, tabs:
		return whole
	default:
		return otherwise
	}
}

func (at state) nextLower() (state, event) {
	switch at {
	case oneCapital, capitals, lowerWord, oneMark, oneTab:
		return lowerWord, nextLetter
	case foreignWord:
		return foreignWord, lowerInForeignWord
	default:
		return lowerWord, at.opening(free, whole)
	}
}

func (at state) nextUpper() (state, event) {
	switch at {
	case oneCapital, capitals:
		return capitals, nextCapital
	case oneMark, oneTab:
		return oneCapital, nextLetter
	default:
		return oneCapital, at.opening(free, whole)
	}
}

func (at state) nextDigit() (state, event) {
	switch at {
	case oneDigit:
		return twoDigits, free
	case twoDigits:
		return outside, free
	case spaces, tabs:
		return oneDigit, double
	default:
		return oneDigit, whole
	}
}

func (at state) nextMark() (state, event) {
	switch at {
	case oneMark, spacedMark:
		return twoMarks, secondMark
	case twoMarks:
		return manyMarks, thirdMark
	case manyMarks:
		return manyMarks, laterMark
	case oneSpace, spaces:
		return spacedMark, at.opening(free, whole)
	case tabs:
		return oneMark, double
	default:
		return oneMark, whole
	}
}

func (at state) nextBlank(c class) (state, event) {
	afterSpace, afterTab := at == oneSpace || at == spaces, at == oneTab || at == tabs
	switch {
	case c == space && afterSpace:
		return spaces, nextSpace
	case c == tab && afterTab:
		return tabs, nextTab
	case c == space && afterTab:
		return spaces, mixedBlank
	case c == tab && afterSpace:
		return tabs, mixedBlank
	case c == space:
		return oneSpace, whole
	case c == tab:
		return oneTab, whole
	case at == newlines:
		return newlines, nextNewline
	case afterSpace || afterTab || oneMark <= at && at <= manyMarks:
		return newlines, free
	default:
		return newlines, whole
	}
}

// classify sorts a character beyond ASCII by its Unicode block.
func classify(r rune) (class, event) {
	switch {
	case 0x4e00 <= r && r < 0xa000:
		return ideograph, han
	case r < 0xc0:
		return symbol, sign
	case r < 0x370 || 0x1e00 <= r && r < 0x1f00:
		return letter, latin
	case 0x400 <= r && r < 0x530:
		return letter, cyrillic
	case 0x600 <= r && r < 0x700:
		return letter, arabic
	case r < 0x800:
		return letter, otherAlphabet
	case 0xe00 <= r && r < 0xe80:
		return letter, thai
	case r < 0x2000:
		return letter, syllabary
	case 0x3040 <= r && r < 0x3100:
		return ideograph, kana
	case 0xac00 <= r && r < 0xd800:
		return ideograph, hangul
	case 0x3400 <= r && r < 0x4e00:
		return ideograph, rareScript
	case r < 0x10000:
		return symbol, sign
	case 0x1f000 <= r && r < 0x1fb00:
		return symbol, emoji
	default:
		return ideograph, rareScript
	}
}
