package fold

import (
	"math"
	"slices"
	"sort"
)

// Junction is a rewind. It leads from event To to event Seq, and from message Last to message First.
type Junction struct {
	Seq, To     int64
	First, Last int
}

// Tree is a session's rewinds, in order. They cut its journal into segments, each of
// which continues an earlier one. A branch is the way from the start to one event.
type Tree []Junction

// Stretch is the part of one segment that lies on a branch. Both ranges include their ends.
type Stretch struct {
	Events   [2]int64
	Messages [2]int
}

// Path is a branch, from its start.
type Path []Stretch

// Path returns the branch that ends with an event, after which last was the last message.
func (t Tree) Path(seq int64, last int) (path Path) {
	for {
		t = t[:sort.Search(len(t), func(i int) bool { return t[i].Seq > seq })]
		if len(t) == 0 {
			path = append(path, Stretch{[2]int64{1, seq}, [2]int{0, last}})
			slices.Reverse(path)
			return path
		}
		start := t[len(t)-1]
		path = append(path, Stretch{[2]int64{start.Seq, seq}, [2]int{start.First, last}})
		seq, last = start.To, start.Last
	}
}

// Current returns the branch that the session is on, with all that it will gain.
func (t Tree) Current() Path { return t.Path(math.MaxInt64, math.MaxInt) }

// HasEvent reports whether an event is on the path.
func (p Path) HasEvent(seq int64) bool {
	i := sort.Search(len(p), func(i int) bool { return p[i].Events[1] >= seq })
	return i < len(p) && p[i].Events[0] <= seq
}

// Beyond returns the ranges of the path's events that follow the last that it shares with another, but for the rewinds.
func (p Path) Beyond(other Path) (ranges [][2]int64) {
	for i, stretch := range p {
		own := [2]int64{stretch.Events[0] + 1, stretch.Events[1]}
		if i < len(other) && other[i].Events[0] == stretch.Events[0] {
			own[0] = other[i].Events[1] + 1
		}
		if own[0] <= own[1] {
			ranges = append(ranges, own)
		}
	}
	return ranges
}

// Numbers returns the ranges of the path's messages, with none empty.
func (p Path) Numbers() (ranges [][2]int) {
	for _, stretch := range p {
		if stretch.Messages[0] <= stretch.Messages[1] {
			ranges = append(ranges, stretch.Messages)
		}
	}
	return ranges
}

// Tip is the end of a branch: its last message, and the last event before the session left it.
type Tip struct {
	Message int
	Seq     int64
}

// LastMessage numbers the last message of the current branch, or is -1.
func (s *Session) LastMessage() int { return s.Tree.lastBefore(s.Messages) }

// lastBefore numbers the last message of the branch that the tree ends on, when next is the next number.
func (t Tree) lastBefore(next int) int {
	if len(t) > 0 && t[len(t)-1].First == next {
		return t[len(t)-1].Last
	}
	return next - 1
}

// Tips returns the ends of the branches that no message continues, the oldest first, and that of the current one.
func (s *Session) Tips() (tips []Tip) {
	left, continued := map[int]int64{}, map[int]bool{}
	next := s.Messages
	for i, junction := range slices.Backward(s.Tree) {
		if junction.First < next {
			continued[junction.Last] = true
		}
		next = junction.First
		if last := s.Tree[:i].lastBefore(next); left[last] == 0 && (i == 0 || last >= s.Tree[i-1].First || isEnd(s.Tree[:i], last)) {
			left[last] = junction.Seq - 1
		}
	}
	current := s.LastMessage()
	left[current], continued[current], continued[-1] = s.Seq, false, true
	for message, seq := range left {
		if !continued[message] {
			tips = append(tips, Tip{message, seq})
		}
	}
	slices.SortFunc(tips, func(a, b Tip) int { return a.Message - b.Message })
	return tips
}

// isEnd reports whether a message is the last of its segment, which is one of those that the tree has closed.
func isEnd(t Tree, message int) bool {
	_, found := slices.BinarySearchFunc(t, message+1, func(j Junction, first int) int { return j.First - first })
	return found
}
