package process

import (
	"fmt"
	"strings"
)

// Output keeps the first Head and the last Tail bytes written to it.
type Output struct {
	Head, Tail int

	head, tail []byte
	total      int64
}

// Write never fails, so the child is never held up.
func (o *Output) Write(data []byte) (int, error) {
	o.total += int64(len(data))
	fits := min(len(data), o.Head-len(o.head))
	o.head = append(o.head, data[:fits]...)
	o.tail = append(o.tail, data[fits:]...)
	if len(o.tail) > 2*o.Tail {
		o.tail = append(o.tail[:0], o.tail[len(o.tail)-o.Tail:]...)
	}
	return len(data), nil
}

// Cut reports whether anything was left out.
func (o *Output) Cut() bool { return o.total > int64(o.Head)+int64(o.Tail) }

// String returns what was kept, with a notice in place of the rest.
func (o *Output) String() string {
	if !o.Cut() {
		return string(o.head) + string(o.tail)
	}
	kept := o.Head + o.Tail
	return fmt.Sprintf("%s\n[Output cut: %d bytes are left out here. The limit is %d bytes.]\n%s",
		strings.ToValidUTF8(string(o.head), "\ufffd"), o.total-int64(kept), kept,
		strings.ToValidUTF8(string(o.tail[len(o.tail)-o.Tail:]), "\ufffd"))
}
