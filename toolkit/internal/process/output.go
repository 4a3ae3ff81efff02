package process

import (
	"fmt"
	"strings"
	"unicode/utf8"
	"unsafe"
)

const (
	// growth is the factor by which the head's buffer grows. It is large, since each
	// outgrown buffer is garbage, while room that is never written takes no memory.
	growth = 8
	// noticeBytes is room for the notice of a cut.
	noticeBytes = 128
)

// Output keeps the first Head and the last Tail bytes written to it.
type Output struct {
	Head, Tail int

	head, tail []byte
	total      int64
	text       string
}

// Write never fails, so the child is never held up.
func (o *Output) Write(data []byte) (int, error) {
	o.total += int64(len(data))
	fits := min(len(data), o.Head-len(o.head))
	o.reserve(len(o.head) + fits)
	o.head = append(o.head, data[:fits]...)
	o.tail = append(o.tail, data[fits:]...)
	if len(o.tail) > 2*o.Tail {
		o.tail = append(o.tail[:0], o.tail[len(o.tail)-o.Tail:]...)
	}
	return len(data), nil
}

// reserve makes room for size bytes of head, in steps that end exactly at the limit.
func (o *Output) reserve(size int) {
	if size <= cap(o.head) {
		return
	}
	room := o.Head
	for room/growth >= size {
		room /= growth
	}
	o.head = append(make([]byte, 0, room+noticeBytes), o.head...)
}

// Cut reports whether anything was left out.
func (o *Output) Cut() bool { return o.total > int64(o.Head)+int64(o.Tail) }

// String returns what was kept, with a notice in place of the rest. It hands over
// the buffer, so nothing may be written afterwards.
func (o *Output) String() string {
	if o.text != "" {
		return o.text
	}
	all := o.head
	if o.Cut() {
		kept := o.Head + o.Tail
		all = fmt.Appendf(endWhole(all), "\n[Output cut: %d bytes are left out here. The limit is %d bytes.]\n", o.total-int64(kept), kept)
		o.tail = []byte(strings.ToValidUTF8(string(o.tail[len(o.tail)-o.Tail:]), "\ufffd"))
	}
	if all = append(all, o.tail...); len(all) < cap(all)/2 {
		o.text = string(all)
	} else {
		o.text = unsafe.String(unsafe.SliceData(all), len(all)) // as in strings.Builder, which cannot shorten its text
	}
	o.head, o.tail = nil, nil
	return o.text
}

// endWhole replaces a character that was cut in two at the end of text.
func endWhole(text []byte) []byte {
	for i := len(text) - 1; i >= max(0, len(text)-utf8.UTFMax); i-- {
		if utf8.RuneStart(text[i]) && !utf8.FullRune(text[i:]) {
			return utf8.AppendRune(text[:i], utf8.RuneError)
		}
	}
	return text
}
