package wire

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

// firstBuffer is the size at which a stream's buffer starts. It doubles when a
// line outgrows it, and up to busyBuffer while reads fill it.
const (
	firstBuffer = 2 << 10
	busyBuffer  = 16 << 10
)

var errTooLarge = errors.New("event too large")

// eventReader reads server-sent events.
type eventReader struct {
	source io.Reader
	limit  int
	// buffer[start:] is unread. err is what the source returned last.
	buffer []byte
	start  int
	err    error
	data   []byte
}

var eventReaders = sync.Pool{New: func() any { return new(eventReader) }}

// newEventReader returns a reader of events of up to limit bytes, which lasts until it is released.
func newEventReader(source io.Reader, limit int) *eventReader {
	r := eventReaders.Get().(*eventReader)
	r.source, r.limit = source, limit
	return r
}

// release passes the reader's buffers on to another stream, unless a large event has grown them.
func (r *eventReader) release() {
	if max(cap(r.buffer), cap(r.data)) <= 2*busyBuffer {
		*r = eventReader{buffer: r.buffer[:0], data: r.data[:0]}
		eventReaders.Put(r)
	}
}

// event is valid until the next is read.
type event struct {
	data []byte
	// failure is set if the event's name, not its data, says that it is an error.
	failure bool
	// cut is set if the stream ended before the event did.
	cut bool
}

func (r *eventReader) fill() {
	filled := len(r.buffer) == cap(r.buffer)
	if r.start > 0 {
		r.buffer, r.start = r.buffer[:copy(r.buffer, r.buffer[r.start:])], 0
	}
	if size := cap(r.buffer); len(r.buffer) == size || filled && size < busyBuffer {
		r.buffer = slices.Grow(r.buffer, max(2*size, firstBuffer)-len(r.buffer))
	}
	n, err := r.source.Read(r.buffer[len(r.buffer):cap(r.buffer)])
	r.buffer, r.err = r.buffer[:len(r.buffer)+n], err
}

// isJSON skips a byte order mark and white space, and reports whether a JSON
// body follows in place of events.
func (r *eventReader) isJSON() bool {
	const byteOrderMark = "\uFEFF"
	for len(r.buffer) < len(byteOrderMark) && r.err == nil {
		r.fill()
	}
	if bytes.HasPrefix(r.buffer, []byte(byteOrderMark)) {
		r.start = len(byteOrderMark)
	}
	for {
		rest := bytes.TrimLeft(r.buffer[r.start:], " \t\r\n")
		r.start = len(r.buffer) - len(rest)
		if len(rest) > 0 || r.err != nil {
			return len(rest) > 0 && (rest[0] == '{' || rest[0] == '[')
		}
		r.fill()
	}
}

// all returns the rest of the stream.
func (r *eventReader) all() ([]byte, error) {
	for r.err == nil && len(r.buffer)-r.start <= r.limit {
		r.fill()
	}
	if len(r.buffer)-r.start > r.limit {
		return nil, errTooLarge
	}
	if !errors.Is(r.err, io.EOF) {
		return nil, r.err
	}
	return r.buffer[r.start:], nil
}

// line returns the next line without its ending, which the last may lack.
func (r *eventReader) line() ([]byte, error) {
	for searched := 0; ; r.fill() {
		rest := r.buffer[r.start:]
		if i := bytes.IndexByte(rest[searched:], '\n'); i >= 0 {
			r.start += searched + i + 1
			return bytes.TrimSuffix(rest[:searched+i], []byte("\r")), nil
		}
		switch searched = len(rest); {
		case searched > r.limit+len("data: \r"):
			return nil, errTooLarge
		case r.err != nil && searched > 0:
			r.start += searched
			return bytes.TrimSuffix(rest, []byte("\r")), nil
		case r.err != nil:
			return nil, r.err
		}
	}
}

// next returns the next event that has data, or the error that ended the stream.
func (r *eventReader) next() (event, error) {
	r.data = r.data[:0]
	failure, plain := false, false
	for {
		line, err := r.line()
		if len(line) == 0 {
			if len(r.data) > 0 && !errors.Is(err, errTooLarge) {
				return event{data: r.data, failure: failure, cut: err != nil}, nil
			} else if err != nil {
				return event{}, err
			}
			failure = false
			continue
		}
		field, value, _ := bytes.Cut(line, []byte(":"))
		value = bytes.TrimPrefix(value, []byte(" "))
		// Gemini and others break a stream off with a plain JSON body, on one line or indented.
		if plain = plain || len(r.data) == 0 && line[0] == '{'; plain {
			field, value = []byte("data"), line
		}
		switch string(field) {
		case "event":
			failure = string(value) == "error"
		case "error": // Older llama.cpp servers use this in place of data.
			failure = true
			fallthrough
		case "data":
			if len(r.data) > 0 {
				r.data = append(r.data, '\n')
			}
			if r.data = append(r.data, value...); len(r.data) > r.limit {
				return event{}, errTooLarge
			}
		}
		if plain && (line[0] == '{' || line[0] == '}') && line[len(line)-1] == '}' {
			return event{data: r.data, failure: failure}, nil
		}
	}
}

// decode feeds a response to a decoder, until the draft ends or is abandoned.
// It returns nil if the reply is whole.
func (r *eventReader) decode(decoder Decoder, draft *Draft) error {
	if r.isJSON() {
		data, err := r.all()
		if err != nil {
			return err
		}
		if !jsontext.Value(data).IsValid(lenient...) {
			data = withoutNonFinite(data)
		}
		if err := decoder.Whole(data); err != nil {
			return malformed(err)
		}
		if draft.Finish == "" {
			return io.ErrUnexpectedEOF
		}
		return draft.checkSize()
	}
	for !draft.Ended && !draft.abandoned {
		event, err := r.next()
		if err != nil {
			if draft.Finish != "" && !errors.Is(err, errTooLarge) {
				return nil // At most the usage is lost.
			}
			return err
		}
		if event.failure {
			return Classify(0, event.data)
		}
		err = decoder.Event(event.data)
		if _, notJSON := errors.AsType[*jsontext.SyntacticError](err); notJSON {
			err = decoder.Event(withoutNonFinite(event.data))
		}
		if err != nil && (!event.cut || isFailure(err)) {
			return malformed(err)
		}
		if err := draft.checkSize(); err != nil {
			return err
		}
	}
	return nil
}
