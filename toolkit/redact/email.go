package redact

import (
	"regexp"
	"strings"
)

// Only alphabets count as letters, since in a script without spaces an address would take in its sentence.
const (
	letter       = `\p{Latin}\p{Greek}\p{Cyrillic}\p{Mn}`
	alphanumeric = letter + `0-9`
)

var (
	email = regexp.MustCompile(`[` + alphanumeric + `_][` + alphanumeric + `._%+'-]*[@＠](?:[` + alphanumeric + `-]+\.)+[` + letter + `]{2,}`)
	// escape is what follows a backslash in JSON, and is no part of an address that comes next.
	escape = regexp.MustCompile(`^(?:[nrt]|u[[:xdigit:]]{4})[[:alnum:]]`)
)

func findEmails(text string) []span {
	if !strings.Contains(text, "@") && !strings.Contains(text, "＠") {
		return nil
	}
	found := matches(email, text)
	for i, at := range found {
		if strings.HasSuffix(text[:at.start], `\`) {
			found[i].start += max(len(escape.FindString(text[at.start:at.end]))-1, 0)
		}
	}
	return found
}
