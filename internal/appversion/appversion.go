// Package appversion orders the versions that an application gives its deploys.
package appversion

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

var pieces = regexp.MustCompile(`[0-9]+|[^0-9]+`)

// Newer reports whether version a is newer than b. Runs of digits compare as
// numbers and the rest as text, so that 1.10 follows 1.9. The empty version is the oldest.
func Newer(a, b string) bool {
	return a != b && slices.CompareFunc(split(a), split(b), compare) > 0
}

func split(version string) []string {
	return pieces.FindAllString(strings.TrimPrefix(version, "v"), -1)
}

func compare(a, b string) int {
	if isNumber(a) && isNumber(b) {
		a, b = strings.TrimLeft(a, "0"), strings.TrimLeft(b, "0")
		return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
	}
	return cmp.Compare(a, b)
}

func isNumber(piece string) bool { return '0' <= piece[0] && piece[0] <= '9' }
