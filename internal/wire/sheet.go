package wire

import (
	"hash"
	"slices"

	"github.com/heddle/heddle/model"
)

// sheets is the providers' entry in a session's memo, most recently used first.
// It has room for a model, its fallback and one more.
type sheets [3]*sheet

func (all *sheets) find(key string) *sheet {
	i := slices.IndexFunc(all[:], func(s *sheet) bool { return s != nil && s.key == key })
	if i < 0 {
		i = len(all) - 1
		all[i] = &sheet{key: key}
	}
	found := all[i]
	copy(all[1:], all[:i])
	all[0] = found
	return found
}

// sheet is one encoder's work on one session.
//
// net/http may read a body after its response has ended, so nothing that a body
// refers to is ever overwritten: pieces are immutable, and their list is only
// appended to or replaced.
type sheet struct {
	key  string
	head *head

	messages []*model.Message
	expired  []model.ExpiredSnapshot
	cut      imageCut
	turns    []turn
	pieces   [][]byte // one for each turn

	// hash has read the head and the first hashed pieces, hashedSize bytes in all.
	hash       hash.Hash
	hashed     int
	hashedSize int

	ask    Ask
	fields []byte
}

// turn is a message, or several that were merged.
type turn struct {
	end   int // the index after its last message
	mark  int // where in its piece a cache marker fits, or 0
	reply bool
}

func (s *sheet) setHead(h *head) {
	if s.head != nil && !s.head.sharesMessagesWith(h) {
		s.truncate(0)
	}
	s.head, s.hash = h, nil
}

func (s *sheet) hasContent() bool {
	return slices.ContainsFunc(s.pieces, func(piece []byte) bool { return len(piece) > 0 })
}

func (s *sheet) add(messages []*model.Message, piece []byte, mark int, reply bool) {
	s.messages = append(s.messages, messages...)
	s.turns = append(s.turns, turn{end: len(s.messages), mark: mark, reply: reply})
	s.pieces = append(s.pieces, piece)
}

// keepMatching drops the turns from the first that the request would encode differently.
func (s *sheet) keepMatching(messages []*model.Message, expired []model.ExpiredSnapshot, cut imageCut, merging bool) {
	same := commonPrefix(s.messages, messages)
	if cut != s.cut {
		same, s.cut = min(same, cut.message, s.cut.message), cut
	}
	n := commonPrefix(s.expired, expired)
	if n < len(s.expired) {
		same = min(same, s.expired[n].Before)
	}
	if n < len(expired) {
		same = min(same, expired[n].Before)
	}
	s.expired = append(s.expired[:n], expired[n:]...)

	keep := len(s.turns)
	for keep > 0 && s.turns[keep-1].end > same {
		keep--
	}
	if merging && keep > 0 && !s.turns[keep-1].closedBy(messages) {
		keep--
	}
	s.truncate(keep)
}

// closedBy reports whether the other side speaks next, so that nothing more can
// merge into the turn.
func (t turn) closedBy(messages []*model.Message) bool {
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

func (s *sheet) truncate(turns int) {
	if turns == len(s.turns) {
		return
	}
	end := 0
	if turns > 0 {
		end = s.turns[turns-1].end
	}
	clear(s.messages[end:])
	s.messages, s.turns, s.pieces = s.messages[:end], s.turns[:turns], slices.Clone(s.pieces[:turns])
	if s.hashed > turns {
		s.hash = nil
	}
}

// split returns how many pieces go out unchanged, and the others with cache
// markers spliced in. One marker ends the history. Another stands where the last
// step's did, so that its cache entry is found however much this step added.
func (s *sheet) split(marker Marker) (stable int, rest [][]byte) {
	if marker == "" {
		return len(s.turns), make([][]byte, 0, 2)
	}
	last := s.markableBefore(len(s.turns))
	if last < 0 {
		return len(s.turns), nil
	}
	reply := last
	for reply > 0 && !s.turns[reply].reply {
		reply--
	}
	stable = last
	if previous := s.markableBefore(reply); previous >= 0 {
		stable = previous
	}
	for i := stable; i < len(s.turns); i++ {
		if piece, at := s.pieces[i], s.turns[i].mark; i == stable || i == last {
			rest = append(rest, piece[:at], []byte(marker.Member()), piece[at:])
		} else {
			rest = append(rest, piece)
		}
	}
	return stable, rest
}

func (s *sheet) markableBefore(i int) int {
	for i--; i >= 0 && s.turns[i].mark == 0; {
		i--
	}
	return i
}

// hashThrough returns a hash that has read the head and n pieces, and their size.
func (s *sheet) hashThrough(n int) (hash.Hash, int) {
	if s.hash == nil || s.hashed > n {
		s.hash, s.hashed, s.hashedSize = fork(s.head.hash), 0, len(s.head.data)
	}
	for ; s.hashed < n; s.hashed++ {
		s.hash.Write(s.pieces[s.hashed])
		s.hashedSize += len(s.pieces[s.hashed])
	}
	return fork(s.hash), s.hashedSize
}

func fork(h hash.Hash) hash.Hash {
	clone, err := h.(hash.Cloner).Clone()
	if err != nil {
		panic(err) // SHA-256 can always be cloned.
	}
	return clone
}
