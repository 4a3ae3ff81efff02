package tokens

// event is the role of a character in its piece, or its script.
type event uint8

const (
	free event = iota
	whole
	double
	nextSpace
	nextTab
	nextNewline
	mixedBlank
	wideAfterSpace
	lowerInForeignWord

	latin
	cyrillic
	arabic
	otherAlphabet
	thai
	syllabary
	han
	kana
	hangul
	sign
	emoji
	rareScript

	// From here on, a character may continue the token of those before it.
	nextLetter
	nextCapital
	secondMark
	thirdMark
	laterMark
	eventCount
)

const (
	oneToken = 100
	// A word that goes on for longWord letters after its firstMiss is several words
	// run together. Each further letter costs at least longWordCost.
	longWord     = 12
	longWordCost = 30
)

// costs gives hundredths of a token, by event and [grade]. The fractions
// are a least-squares fit to o200k's counts of source code, documentation, JSON,
// encoded data and translated program messages. No agent transcript was in it.
var costs = [eventCount][gradeCount]int32{
	free:               {0},
	whole:              {100},
	double:             {200},
	nextSpace:          {1},
	nextTab:            {6},
	nextNewline:        {10},
	mixedBlank:         {40},
	wideAfterSpace:     {-51},
	lowerInForeignWord: {32},
	latin:              {201, 0, 0, 0},
	cyrillic:           {200, 17, 17, 17},
	arabic:             {200, 17, 17, 17},
	otherAlphabet:      {200, 25, 25, 25},
	thai:               {200, 37, 37, 37},
	syllabary:          {205, 24, 24, 24},
	han:                {210, 102, 52, 1},
	kana:               {200, 85, 40, 6},
	hangul:             {234, 66, 49, 0},
	sign:               {213, 98, 50, 11},
	emoji:              {227, 100, 100, 100},
	rareScript:         {350, 100, 100, 100},
	nextLetter:         {0, 101, 66, 37, 15, 15},
	nextCapital:        {0, 121, 69, 30, 22, 9},
	secondMark:         {0, 128, 70, 40, 25, 15},
	thirdMark:          {15, 109, 75, 40, 25, 15},
	laterMark:          {6, 88, 55, 30, 22, 2},
}
