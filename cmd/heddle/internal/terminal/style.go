package terminal

import (
	"os"

	"golang.org/x/term"
)

// Is reports whether file is a terminal.
func Is(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

// Style colours text. The zero value leaves it plain.
type Style struct{ colour bool }

// StyleOf returns the style for file: coloured on a terminal, unless NO_COLOR is set.
func StyleOf(file *os.File) Style {
	return Style{Is(file) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb" && enableColour(file)}
}

func (s Style) Bold(text string) string   { return s.wrap("1", text) }
func (s Style) Dim(text string) string    { return s.wrap("2", text) }
func (s Style) Red(text string) string    { return s.wrap("31", text) }
func (s Style) Green(text string) string  { return s.wrap("32", text) }
func (s Style) Yellow(text string) string { return s.wrap("33", text) }
func (s Style) Cyan(text string) string   { return s.wrap("36", text) }

func (s Style) wrap(code, text string) string {
	if !s.colour || text == "" {
		return text
	}
	return "\x1b[" + code + "m" + text + "\x1b[0m"
}
