// Package listing makes every store list sessions in the same way. It defines
// their order, the cursor of a page, the matching of text, and the index to read.
package listing

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"
)

// Position is a session's place in a list, which runs from high to low.
type Position struct {
	// Created is in microseconds since 1970.
	Created int64
	// Serial grows with each session that a store adds, and breaks ties.
	Serial int64
}

// Compare orders positions from low to high.
func (p Position) Compare(other Position) int {
	return cmp.Or(cmp.Compare(p.Created, other.Created), cmp.Compare(p.Serial, other.Serial))
}

// Cursor returns the cursor of the page that follows p.
func (p Position) Cursor() string {
	return fmt.Sprintf("%x_%x", p.Created, p.Serial)
}

// Parse returns the position that a cursor's page starts after. An empty cursor is the first page.
func Parse(cursor string) (p Position, ok bool) {
	if cursor == "" {
		return Position{math.MaxInt64, math.MaxInt64}, true
	}
	_, err := fmt.Sscanf(cursor, "%x_%x", &p.Created, &p.Serial)
	return p, err == nil && p.Cursor() == cursor
}

// UpdatedBetween reports whether the later of a session's two times lies strictly between two bounds. A zero bound is none.
func UpdatedBetween(created, updated, after, before time.Time) bool {
	if updated.Before(created) {
		updated = created
	}
	return (after.IsZero() || updated.After(after)) && (before.IsZero() || updated.Before(before))
}

// Fold maps text to a form in which the cases of a letter are equal, in any script.
func Fold(text string) string {
	return strings.ToLower(strings.ToUpper(text))
}

// Matches reports whether folded, a result of [Fold], occurs in a session's id or title.
func Matches(folded, session, title string) bool {
	return folded == "" || strings.Contains(Fold(session), folded) || strings.Contains(Fold(title), folded)
}

// IndexedMeta picks the key of a list's meta filter whose index should hold the fewest
// sessions: the user first, and the tenant last. It reports false if there is none, or if
// the list is of busy sessions, which are likely to be fewer than any but one user's.
func IndexedMeta(meta map[string]string, onlyBusy bool) (name string, ok bool) {
	if _, ok := meta["user"]; ok {
		return "user", true
	}
	if len(meta) == 0 || onlyBusy {
		return "", false
	}
	names := slices.Sorted(maps.Keys(meta))
	if names[0] == "tenant" && len(names) > 1 {
		return names[1], true
	}
	return names[0], true
}
