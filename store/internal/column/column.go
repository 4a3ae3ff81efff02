// Package column converts between the journal's values and the columns of the SQL stores.
package column

import (
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/heddle/heddle/internal/storage/listing"
	"github.com/heddle/heddle/journal"
)

// Bytes turns nil into an empty slice, since drivers store nil as NULL.
func Bytes(data []byte) []byte {
	if data == nil {
		return []byte{}
	}
	return data
}

// Pairs returns meta as sorted name=value pairs, escaped as in a URL's query.
func Pairs(meta map[string]string) []string {
	pairs := make([]string, 0, len(meta))
	for name, value := range meta {
		pairs = append(pairs, url.QueryEscape(name)+"="+url.QueryEscape(value))
	}
	slices.Sort(pairs)
	return pairs
}

// Meta is the inverse of [Pairs].
func Meta(pairs []string) (map[string]string, error) {
	if len(pairs) == 0 {
		return nil, nil
	}
	meta := make(map[string]string, len(pairs))
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		name, err := url.QueryUnescape(name)
		if err == nil {
			meta[name], err = url.QueryUnescape(value)
		}
		if err != nil {
			return nil, fmt.Errorf("damaged session meta: %w", err)
		}
	}
	return meta, nil
}

// Search returns the column that a list's text filter searches: the id and title, with their case folded.
func Search(session, title string) []byte {
	// Folded text has no capitals, so nothing matches across the separator.
	return []byte(listing.Fold(session) + "X" + listing.Fold(title))
}

// PageStart checks a query and returns the position that its page starts after.
func PageStart(query journal.Query) (listing.Position, error) {
	if query.Limit <= 0 {
		return listing.Position{}, fmt.Errorf("list limit must be positive, not %d", query.Limit)
	}
	below, ok := listing.Parse(query.Cursor)
	if !ok {
		return below, journal.ErrCursor
	}
	return below, nil
}

// Row is a session's head and its position in a list.
type Row struct {
	journal.Head
	listing.Position
}

// Page returns the heads of the first limit rows, and the next page's cursor if there are more rows.
func Page(rows []Row, limit int) (heads []journal.Head, next string) {
	if len(rows) > limit {
		rows, next = rows[:limit], rows[limit-1].Cursor()
	}
	for _, row := range rows {
		heads = append(heads, row.Head)
	}
	return heads, next
}

// OnlyBusy reports whether a query matches only sessions that run, have unread input or have a WakeAt.
func OnlyBusy(query journal.Query) bool {
	return query.Unfinished || query.Phase == journal.Active || query.Phase == journal.Waiting
}

// IndexedPair returns the one of a query's [Pairs] whose index it should read, if any.
func IndexedPair(query journal.Query) (pair string, ok bool) {
	name, ok := listing.IndexedMeta(query.Meta, OnlyBusy(query))
	return Pairs(map[string]string{name: query.Meta[name]})[0], ok
}

// KeyRange returns the half-open range of keys that a query selects. A nil to means that it has no end.
func KeyRange(query journal.ItemQuery) (from, to []byte) {
	low := max(query.Key, query.Prefix)
	if query.After != "" {
		low = max(low, query.After+"\x00")
	}
	for i := len(query.Prefix) - 1; i >= 0 && to == nil; i-- {
		if last := query.Prefix[i]; last != 0xff {
			to = append([]byte(query.Prefix[:i]), last+1)
		}
	}
	if next := query.Key + "\x00"; query.Key != "" && (to == nil || next < string(to)) {
		to = []byte(next)
	}
	return Bytes([]byte(low)), to
}

// Continues reports whether records are numbered from seq+1 without gaps.
func Continues(seq int64, records []journal.Record) bool {
	for i, record := range records {
		if record.Seq != seq+int64(i)+1 {
			return false
		}
	}
	return true
}

// EntryWithKey returns the receipt for a key that an entry already has, if any does.
func EntryWithKey(entries []journal.Entry, key string) journal.Receipt {
	for _, entry := range entries {
		if key != "" && entry.Key == key {
			return journal.Receipt{Entry: entry, Duplicate: true}
		}
	}
	return journal.Receipt{}
}
