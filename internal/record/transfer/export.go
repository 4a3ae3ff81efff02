package transfer

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"time"

	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/internal/text/jsonx"
	"github.com/heddle/heddle/journal"
)

// Header is the first line of an export. Each event follows on a line of its own.
type Header struct {
	// Format is the session's, so that the oldest version that understands it can import it.
	Format   int           `json:"heddle_format"`
	ID       string        `json:"id"`
	Parent   journal.ID    `json:"parent,omitzero"`
	Created  time.Time     `json:"created_at"`
	Archived bool          `json:"archived,omitzero"`
	Events   int64         `json:"events"`
	Inbox    []QueuedEntry `json:"inbox,omitempty"`
}

// QueuedEntry is an entry of the exported inbox.
type QueuedEntry struct {
	Key   string          `json:"key,omitzero"`
	Entry json.RawMessage `json:"entry"`
}

// Export writes a session's journal and inbox as JSON Lines.
func Export(ctx context.Context, store journal.Store, id journal.ID, to io.Writer) error {
	head, stored, err := store.Inbox(ctx, id)
	if err != nil {
		return err
	}
	inbox, err := event.DecodeInbox(head, stored)
	if err != nil {
		return err
	}
	header := Header{
		Format: max(head.Format, event.FirstFormat), ID: id.Session, Parent: head.Parent,
		Created: head.CreatedAt, Archived: head.Archived, Events: head.Seq,
	}
	for i, entry := range stored {
		header.Format, header.Inbox = max(header.Format, inbox[i].Format), append(header.Inbox, QueuedEntry{entry.Key, entry.Data})
	}
	line, err := jsonx.Marshal(header)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(to) // it keeps its first error
	_, _ = out.Write(append(line, '\n'))
	for record, err := range event.Records(ctx, store, id, 0) {
		if err != nil {
			return err
		}
		_, _ = out.Write(record.Data)
		if err := out.WriteByte('\n'); err != nil || record.Seq == head.Seq {
			return cmp.Or(err, out.Flush())
		}
	}
	return journal.ErrNotFound // It was deleted and made anew.
}

// Read adds the events of a whole export to an empty draft. If it is none, the error is an [InvalidError].
func Read(from io.Reader, to *Draft) (header Header, err error) {
	var events int64
	in := bufio.NewReader(from)
	for number, more := 1, true; more; number++ {
		line, err := in.ReadBytes('\n')
		if more = err == nil; !more && !errors.Is(err, io.EOF) {
			return header, err
		}
		switch line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\uFEFF"))); {
		case len(line) == 0:
		case header.Format == 0:
			if jsonx.Unmarshal(line, &header) != nil || header.Format < event.FirstFormat {
				return header, invalidf("line %d is not the header of an exported session", number)
			}
			if header.Format > event.Format {
				return header, invalidf("the export has format %d, and this version of Heddle reads up to %d", header.Format, event.Format)
			}
		default:
			e, err := event.Decode(journal.Record{Seq: events + 1, Data: line})
			if err != nil {
				return header, invalidf("line %d: %w", number, err)
			}
			if err := to.Add(e); err != nil {
				return header, err
			}
			events++
		}
	}
	if events == 0 || events != header.Events {
		return header, invalidf("the export is not whole: it has %d events, and its header promises %d", events, header.Events)
	}
	if header.Archived && len(header.Inbox) > 0 {
		return header, invalidf("the export is damaged: an archived session has no queued input")
	}
	return header, nil
}
