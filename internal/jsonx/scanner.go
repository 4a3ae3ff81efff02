package jsonx

import (
	"bytes"
	"iter"
	"slices"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	// scanDepth is the deepest value that a scanner skips or builds.
	scanDepth = 8
	// scanMembers is the most members of one object, since each name is compared with those before it.
	scanMembers = 16
)

// Scanner reads plain JSON in place, several times faster than [Unmarshal]. It
// gives up on whatever is invalid or unusual, such as a fraction or a repeated name, and
// its caller then turns to Unmarshal, which also words the errors. Null reads as a zero value.
type Scanner struct {
	rest   []byte
	gaveUp bool
}

// Scan returns a scanner at the start of data.
func Scan(data []byte) Scanner { return Scanner{rest: data} }

// Done reports whether all the data was read, without giving up.
func (s *Scanner) Done() bool { return s.peek() == 0 && len(s.rest) == 0 && !s.gaveUp }

// GiveUp ends the scan. What is read afterwards is zero.
func (s *Scanner) GiveUp() { s.rest, s.gaveUp = nil, true }

// peek passes spaces and returns the next byte, or 0.
func (s *Scanner) peek() byte {
	for ; len(s.rest) > 0; s.rest = s.rest[1:] {
		if s.rest[0] != ' ' {
			return s.rest[0]
		}
	}
	return 0
}

func (s *Scanner) take(mark byte) bool {
	if s.peek() != mark {
		return false
	}
	s.rest = s.rest[1:]
	return true
}

func (s *Scanner) expect(mark byte) bool {
	if !s.take(mark) {
		s.GiveUp()
	}
	return !s.gaveUp
}

func (s *Scanner) word(word string) (found bool) {
	if found = s.peek() == word[0] && len(s.rest) >= len(word) && string(s.rest[:len(word)]) == word; found {
		s.rest = s.rest[len(word):]
	}
	return found
}

// Null reads a null, if that comes next.
func (s *Scanner) Null() bool { return s.word("null") }

// Members yields an object's names. The caller reads or skips each value.
func (s *Scanner) Members() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		names := make([][]byte, 0, scanMembers)
		for more := s.open('{', '}'); more; more = s.next('}') {
			name := s.quoted()
			if len(names) == scanMembers || slices.ContainsFunc(names, func(earlier []byte) bool { return bytes.Equal(earlier, name) }) {
				s.GiveUp()
			}
			if names = append(names, name); !s.expect(':') || !yield(name) {
				return
			}
		}
	}
}

// Elements yields once for each element of an array, which the caller reads or skips.
func (s *Scanner) Elements() func(yield func() bool) {
	return func(yield func() bool) {
		for more := s.open('[', ']'); more && yield(); {
			more = s.next(']')
		}
	}
}

func (s *Scanner) open(start, end byte) (more bool) {
	return !s.Null() && s.expect(start) && !s.take(end)
}

func (s *Scanner) next(end byte) (more bool) { return !s.take(end) && s.expect(',') }

// Text reads a string. The result may share the scanner's data.
func (s *Scanner) Text() []byte {
	if s.Null() {
		return nil
	}
	return s.quoted()
}

func (s *Scanner) quoted() []byte {
	if s.peek() != '"' {
		s.GiveUp()
		return nil
	}
	data, plain := s.rest, true
	for i := 1; i < len(data); i++ {
		switch c := data[i]; {
		case c == '"':
			if s.rest = data[i+1:]; plain {
				return data[1:i]
			}
			return s.unquote(data[:i+1])
		case c == '\\':
			i, plain = i+1, false
		case c < ' ' || c >= utf8.RuneSelf:
			plain = false
		}
	}
	s.GiveUp()
	return nil
}

func (s *Scanner) unquote(quoted []byte) []byte {
	text, err := jsontext.AppendUnquote(nil, quoted)
	if err != nil {
		s.GiveUp()
	}
	return text
}

// Count reads a whole number that is not negative and has at most nine digits.
func (s *Scanner) Count() (n int) {
	if s.Null() {
		return 0
	}
	digits := s.digits()
	if len(digits) > 9 {
		s.GiveUp()
	}
	for _, digit := range digits {
		n = 10*n + int(digit-'0')
	}
	return n
}

func (s *Scanner) digits() []byte {
	n := 0
	for n < len(s.rest) && '0' <= s.rest[n] && s.rest[n] <= '9' {
		n++
	}
	digits := s.rest[:n]
	if s.rest = s.rest[n:]; n == 0 || n > 1 && digits[0] == '0' {
		s.GiveUp()
	}
	return digits
}

// Skip passes over a value.
func (s *Scanner) Skip() { s.skip(scanDepth) }

func (s *Scanner) skip(depth int) {
	switch next := s.peek(); {
	case next == '"':
		s.quoted()
	case next == '{' && depth > 0:
		for range s.Members() {
			s.skip(depth - 1)
		}
	case next == '[' && depth > 0:
		for range s.Elements() {
			s.skip(depth - 1)
		}
	case !s.Null() && !s.word("true") && !s.word("false"):
		s.digits()
	}
}

// value reads what [Unmarshal] would put in an interface.
func (s *Scanner) value(depth int) any {
	switch next := s.peek(); {
	case next == '"':
		return string(s.quoted())
	case next == '{' && depth > 0:
		object := map[string]any{}
		for name := range s.Members() {
			object[string(name)] = s.value(depth - 1)
		}
		return object
	case next == '[' && depth > 0:
		list := []any{}
		for range s.Elements() {
			list = append(list, s.value(depth-1))
		}
		return list
	case s.Null():
		return nil
	case s.word("true"), s.word("false"):
		return next == 't'
	default:
		return float64(s.Count())
	}
}
