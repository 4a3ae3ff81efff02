package wire

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"
)

const maxToolName = 64

// Alias returns a tool's name in a form that every API takes. It depends on the
// name alone, so past calls keep their bytes when the set of tools changes.
func Alias(name string) string {
	if name != "" && !isLetter(rune(name[0])) {
		return withHash("_"+name, name, maxToolName)
	}
	return SafeID(name, maxToolName)
}

// SafeID returns id if it has at most limit letters, digits, '_' and '-', and
// otherwise such a string that stands for it.
func SafeID(id string, limit int) string {
	if id != "" && len(id) <= limit && !strings.ContainsFunc(id, isUnsafe) {
		return id
	}
	return withHash(id, id, limit)
}

// ShortID is like [SafeID], but allows any character.
func ShortID(id string, limit int) string {
	if len(id) <= limit {
		return id
	}
	return withHash(id, id, limit)
}

func withHash(readable, original string, limit int) string {
	sum := sha256.Sum256([]byte(original))
	suffix := "_" + hex.EncodeToString(sum[:5])
	readable = strings.Map(func(r rune) rune {
		if isUnsafe(r) {
			return '_'
		}
		return r
	}, readable)
	return readable[:min(len(readable), limit-len(suffix))] + suffix
}

func isLetter(r rune) bool { return r == '_' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' }

func isUnsafe(r rune) bool { return !isLetter(r) && r != '-' && (r < '0' || r > '9') }
