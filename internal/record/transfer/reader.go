package transfer

import (
	"bufio"
	"bytes"
	"errors"
	"io"

	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/internal/text/jsonx"
	"github.com/heddle/heddle/journal"
)

// Reader reads an export's sessions, each by [Reader.Header] and then [Reader.Events].
// If the text is no whole export, the error is an [InvalidError].
type Reader struct {
	in *bufio.Reader
	// number is that of the last line read.
	number int
	// sessions counts the headers so far, and promised is how many the first says that there are.
	sessions, promised int
}

// NewReader returns a reader at the start of an export.
func NewReader(from io.Reader) *Reader { return &Reader{in: bufio.NewReader(from), promised: 1} }

// More reports whether the export promises another session.
func (r *Reader) More() bool { return r.sessions < r.promised }

// line returns the next line that is not blank, or nil at the end.
func (r *Reader) line() ([]byte, error) {
	for r.in != nil {
		line, err := r.in.ReadBytes('\n')
		if r.number++; errors.Is(err, io.EOF) {
			r.in = nil // a terminal would wait for more
		} else if err != nil {
			return nil, err
		}
		if line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\uFEFF"))); len(line) > 0 {
			return line, nil
		}
	}
	return nil, nil
}

// Header returns that of the next session.
func (r *Reader) Header() (header Header, _ error) {
	line, err := r.line()
	switch {
	case err != nil:
		return header, err
	case line == nil:
		return header, invalidf("the export is not whole: it has %d of %d sessions", r.sessions, r.promised)
	case jsonx.Unmarshal(line, &header) != nil || header.Format < event.FirstFormat:
		if r.sessions == 0 && header.Format == 0 {
			return header, invalidf("line %d is not the header of an exported session; a history from another system needs its format named", r.number)
		}
		return header, invalidf("line %d is not the header of an exported session", r.number)
	case header.Format > event.Format:
		return header, invalidf("the export has format %d, and this version of Heddle reads up to %d", header.Format, event.Format)
	case header.Archived && len(header.Inbox) > 0:
		return header, invalidf("the export is damaged: an archived session has no queued input")
	}
	if r.sessions++; r.sessions == 1 {
		r.promised += header.Descendants
	}
	return header, nil
}

// Events adds the events that follow a header to an empty draft.
func (r *Reader) Events(header Header, to *Draft) error {
	var events int64
	for events < header.Events || !r.More() {
		line, err := r.line()
		if err != nil {
			return err
		}
		if line == nil {
			break
		}
		e, err := event.Decode(journal.Record{Seq: events + 1, Data: line})
		if err != nil {
			return invalidf("line %d: %w", r.number, err)
		}
		if err := to.Add(e); err != nil {
			return err
		}
		events++
	}
	if events == 0 || events != header.Events {
		return invalidf("the export is not whole: it has %d events, and its header promises %d", events, header.Events)
	}
	return nil
}
