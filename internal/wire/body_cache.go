package wire

import (
	"hash"
	"slices"

	"github.com/heddle/heddle/model"
)

// bodyCaches holds a session's caches in its memo, most recently used first. It has
// room for three encoders, such as a model's, its fallback's and one more.
type bodyCaches [3]*bodyCache

// find returns the cache for an encoder's key, in place of the oldest if it is new.
func (all *bodyCaches) find(key string) *bodyCache {
	i := slices.IndexFunc(all[:], func(c *bodyCache) bool { return c != nil && c.key == key })
	if i < 0 {
		i = len(all) - 1
		all[i] = &bodyCache{key: key}
	}
	found := all[i]
	copy(all[1:], all[:i])
	all[0] = found
	return found
}

// bodyCache holds what one encoder has encoded of one session, so that each step
// encodes and hashes only its new messages.
//
// net/http may read a body after its response has ended, so nothing that a body
// refers to is ever overwritten: pieces are immutable, and their list is only
// appended to or replaced.
type bodyCache struct {
	key  string
	head *head

	// The turns were encoded from these messages, snapshots and image cut.
	messages []*model.Message
	expired  []model.ExpiredSnapshot
	cut      imageCut

	turns  []turn
	pieces [][]byte // the bytes of each turn

	// hash has read the head and the first hashed pieces, hashedSize bytes in all.
	hash       hash.Hash
	hashed     int
	hashedSize int

	// fields is the end of the body, as encoded for settings.
	settings Settings
	fields   []byte
}

// turn is a message, or several that were merged.
type turn struct {
	end   int // the index after its last message
	mark  int // where in its piece a cache marker fits, or 0
	reply bool
}

func (c *bodyCache) setHead(h *head) {
	if c.head != nil && !c.head.sharesMessagesWith(h) {
		c.truncate(0)
	}
	c.head, c.hash = h, nil
}

func (c *bodyCache) hasContent() bool {
	return slices.ContainsFunc(c.pieces, func(piece []byte) bool { return len(piece) > 0 })
}

func (c *bodyCache) add(messages []*model.Message, piece []byte, mark int, reply bool) {
	c.messages = append(c.messages, messages...)
	c.turns = append(c.turns, turn{end: len(c.messages), mark: mark, reply: reply})
	c.pieces = append(c.pieces, piece)
}

// dropChanged drops the first turn that the request encodes differently, and all after it.
func (c *bodyCache) dropChanged(messages []*model.Message, expired []model.ExpiredSnapshot, cut imageCut, merging bool) {
	same := commonPrefix(c.messages, messages)
	if cut != c.cut {
		same, c.cut = min(same, cut.message, c.cut.message), cut
	}
	n := commonPrefix(c.expired, expired)
	if n < len(c.expired) {
		same = min(same, c.expired[n].Before)
	}
	if n < len(expired) {
		same = min(same, expired[n].Before)
	}
	c.expired = append(c.expired[:n], expired[n:]...)

	keep := len(c.turns)
	for keep > 0 && c.turns[keep-1].end > same {
		keep--
	}
	if merging && keep > 0 && !c.turns[keep-1].isComplete(messages) {
		keep--
	}
	c.truncate(keep)
}

// isComplete reports whether no later message can merge into the turn, because
// the next one comes from the other side.
func (t turn) isComplete(messages []*model.Message) bool {
	if t.end == len(messages) {
		return t.reply
	}
	next := messages[t.end]
	return next != nil && !saysNothing(next.Parts) && isReply(next) != t.reply
}

func commonPrefix[T comparable](a, b []T) int {
	n := 0
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	return n
}

// truncate keeps only the first turns.
func (c *bodyCache) truncate(turns int) {
	if turns == len(c.turns) {
		return
	}
	end := 0
	if turns > 0 {
		end = c.turns[turns-1].end
	}
	clear(c.messages[end:])
	c.messages, c.turns, c.pieces = c.messages[:end], c.turns[:turns], slices.Clone(c.pieces[:turns])
	if c.hashed > turns {
		c.hash = nil
	}
}

// split returns the number of pieces that are sent unchanged, and the remaining
// pieces with prompt cache markers inserted. One marker goes at the end of the
// history. Another goes where the previous step put its own, so that the server
// finds that step's cache entry however many messages were added since.
func (c *bodyCache) split(marker Marker) (stable int, rest [][]byte) {
	if marker == "" {
		return len(c.turns), make([][]byte, 0, 2)
	}
	last := c.lastMarkable(len(c.turns))
	if last < 0 {
		return len(c.turns), nil
	}
	reply := last
	for reply > 0 && !c.turns[reply].reply {
		reply--
	}
	stable = last
	if previous := c.lastMarkable(reply); previous >= 0 {
		stable = previous
	}
	for i := stable; i < len(c.turns); i++ {
		if piece, at := c.pieces[i], c.turns[i].mark; i == stable || i == last {
			rest = append(rest, piece[:at], []byte(marker.Member()), piece[at:])
		} else {
			rest = append(rest, piece)
		}
	}
	return stable, rest
}

// lastMarkable returns the last turn before i that can hold a marker, or -1.
func (c *bodyCache) lastMarkable(i int) int {
	for i--; i >= 0 && c.turns[i].mark == 0; {
		i--
	}
	return i
}

// hashThrough returns a hash that has read the head and n pieces, and their size.
func (c *bodyCache) hashThrough(n int) (hash.Hash, int) {
	if c.hash == nil || c.hashed > n {
		c.hash, c.hashed, c.hashedSize = cloneHash(c.head.hash), 0, len(c.head.data)
	}
	for ; c.hashed < n; c.hashed++ {
		c.hash.Write(c.pieces[c.hashed])
		c.hashedSize += len(c.pieces[c.hashed])
	}
	return cloneHash(c.hash), c.hashedSize
}

func cloneHash(h hash.Hash) hash.Hash {
	clone, err := h.(hash.Cloner).Clone()
	if err != nil {
		panic(err) // SHA-256 can always be cloned.
	}
	return clone
}
