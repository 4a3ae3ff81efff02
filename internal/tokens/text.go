package tokens

import "unicode/utf8"

// Text estimates the tokens of a text from its counts of characters.
func Text(text string) int {
	wide := (len(text) - utf8.RuneCountInString(text)) / 2
	return (len(text)-3*wide+3)*10/38 + wide
}
