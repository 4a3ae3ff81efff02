package jsonx

import (
	"bytes"
	"cmp"
	"strconv"
	"sync"
	"time"
)

// Writer writes what [Marshal] would, for the few types that cannot afford
// reflection. It adds the commas, and leaves the nesting to its caller.
type Writer struct {
	data []byte
	err  error
}

// Recycle empties a buffer for a pool, or drops one so large that a busy pool would hold it for good.
func Recycle(buffer []byte) []byte {
	const pooledBytes = 256 << 10
	if cap(buffer) > pooledBytes {
		return nil
	}
	return buffer[:0]
}

var writers = sync.Pool{New: func() any { return new(Writer) }}

// NewWriter returns an empty writer, which lasts until [Writer.Finish].
func NewWriter() *Writer { return writers.Get().(*Writer) }

// Finish returns what was written, or the first error.
func (w *Writer) Finish() ([]byte, error) {
	data, err := bytes.Clone(w.data), w.err
	w.data, w.err = Recycle(w.data), nil
	writers.Put(w)
	return data, err
}

// next returns the data so far, with a comma if one is due.
func (w *Writer) next() []byte {
	if n := len(w.data); n > 0 && w.data[n-1] != '{' && w.data[n-1] != '[' && w.data[n-1] != ':' {
		return append(w.data, ',')
	}
	return w.data
}

func (w *Writer) set(data []byte) *Writer {
	w.data = data
	return w
}

// Open starts an object.
func (w *Writer) Open() *Writer { return w.set(append(w.next(), '{')) }

// Close ends an object.
func (w *Writer) Close() *Writer { return w.set(append(w.data, '}')) }

// OpenList starts an array.
func (w *Writer) OpenList() *Writer { return w.set(append(w.next(), '[')) }

// CloseList ends an array.
func (w *Writer) CloseList() *Writer { return w.set(append(w.data, ']')) }

// Name starts a member. The name must need no escaping.
func (w *Writer) Name(name string) *Writer {
	return w.set(append(append(append(w.next(), '"'), name...), `":`...))
}

// Int writes a number.
func (w *Writer) Int(n int) *Writer { return w.set(strconv.AppendInt(w.next(), int64(n), 10)) }

// String writes a string, with invalid UTF-8 replaced.
func (w *Writer) String(text string) *Writer { return w.set(AppendQuote(w.next(), text)) }

// Time writes a time as RFC 3339 has it.
func (w *Writer) Time(t time.Time) *Writer {
	data, err := t.AppendText(append(w.next(), '"'))
	w.err = cmp.Or(w.err, err)
	return w.set(append(data, '"'))
}

// Value writes anything, by reflection.
func (w *Writer) Value(v any) *Writer {
	data, err := Marshal(v)
	w.err = cmp.Or(w.err, err)
	return w.set(append(w.next(), data...))
}

// OptionalString writes a member unless it is empty.
func (w *Writer) OptionalString(name, text string) {
	if text != "" {
		w.Name(name).String(text)
	}
}

// OptionalInt writes a member unless it is 0.
func (w *Writer) OptionalInt(name string, n int) {
	if n != 0 {
		w.Name(name).Int(n)
	}
}

// Flag writes a member if it is true.
func (w *Writer) Flag(name string, set bool) {
	if set {
		w.data = append(w.Name(name).data, "true"...)
	}
}

// Optional writes a member by reflection, unless it is nil.
func Optional[T any](w *Writer, name string, value *T) {
	if value != nil {
		w.Name(name).Value(value)
	}
}

// OptionalList writes a member by reflection, unless it is empty.
func OptionalList[T any](w *Writer, name string, list []T) {
	if len(list) > 0 {
		w.Name(name).Value(list)
	}
}
