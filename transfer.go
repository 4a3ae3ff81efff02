package heddle

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"time"

	"github.com/heddle/heddle/internal/event"
	"github.com/heddle/heddle/internal/fold"
	"github.com/heddle/heddle/internal/jsonx"
	"github.com/heddle/heddle/journal"
)

// ForkOptions says what [Session.Fork] makes.
type ForkOptions struct {
	// ID is the new session's. Without one, it gets a new one.
	ID string `json:"id,omitzero"`
	// Steps is how many of the first steps to keep. Zero means all that are finished.
	Steps int `json:"steps,omitzero"`
}

// Fork copies the session's events, up to the end of a step, into a new session
// with an empty inbox. A run that is unfinished there ends as cancelled in the copy.
// The copy of a child has the same parent, and so no more permissions.
func (s *Session) Fork(ctx context.Context, opts ForkOptions) (*Session, error) {
	head, err := s.head(ctx)
	if err != nil {
		return nil, err
	}
	if err := s.agent.checkNotAncestor(ctx, opts.ID, head.Parent); err != nil {
		return nil, err
	}
	var (
		events   []*event.Event
		folded   fold.Session
		boundary int            // how many events reach the last boundary
		open     *event.Outcome // the run that is unfinished there
		steps    int
	)
	for e, err := range event.Read(ctx, s.agent.store, s.id, 0) {
		if err == nil && opts.Steps > 0 && folded.Steps == opts.Steps && (e.Step != nil || e.RunStarted != nil) {
			break
		}
		if err == nil {
			err = folded.Apply(e)
		}
		if err != nil {
			return nil, s.describe(err)
		}
		events = append(events, e)
		if folded.Run == nil {
			boundary, open, steps = len(events), nil, folded.Steps
		} else if folded.Run.Batch == nil && (e.Reply != nil || e.Merged != nil) {
			boundary, open, steps = len(events), folded.Outcome(), folded.Steps
		}
	}
	if opts.Steps != 0 && steps != opts.Steps {
		return nil, errorf(CodeInvalid, "cannot keep %d steps: session %q has %d that are finished", opts.Steps, s.ID(), steps)
	}
	events = events[:boundary]
	if open != nil {
		open.Reason, open.Code, open.Message = string(StopCancelled), string(CodeCancelled), "the session was forked here"
		events = append(events, &event.Event{Seq: int64(boundary) + 1, At: now(), Run: events[boundary-1].Run, Ended: open})
	}
	return s.agent.create(ctx, opts.ID, journal.Head{Parent: head.Parent}, events)
}

// exportHeader is the first line of an export. Each event follows on a line of its own.
type exportHeader struct {
	Format   int             `json:"heddle_format"`
	ID       string          `json:"id"`
	Parent   journal.ID      `json:"parent,omitzero"`
	Created  time.Time       `json:"created_at"`
	Archived bool            `json:"archived,omitzero"`
	Events   int64           `json:"events"`
	Inbox    []exportedEntry `json:"inbox,omitempty"`
}

type exportedEntry struct {
	Key   string          `json:"key,omitzero"`
	Entry json.RawMessage `json:"entry"`
}

// Export writes the session's journal and inbox as JSON Lines, for [Sessions.Import].
func (s *Session) Export(ctx context.Context, to io.Writer) error {
	head, inbox, err := s.agent.store.Inbox(ctx, s.id)
	if err != nil {
		return s.describe(err)
	}
	header := exportHeader{
		Format: event.Format, ID: s.ID(), Parent: head.Parent, Created: head.CreatedAt, Archived: head.Archived, Events: head.Seq,
	}
	for _, entry := range inbox {
		header.Inbox = append(header.Inbox, exportedEntry{entry.Key, entry.Data})
	}
	line, err := jsonx.Marshal(header)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(to) // it keeps the first error for Flush
	_, _ = out.Write(append(line, '\n'))
	for after := int64(0); after < head.Seq; {
		records, err := s.agent.store.Read(ctx, s.id, after, int(min(head.Seq-after, maxPageSize)))
		if err != nil || len(records) == 0 {
			return s.describe(cmp.Or(err, journal.ErrNotFound))
		}
		for _, record := range records {
			_, _ = out.Write(record.Data)
			_ = out.WriteByte('\n')
		}
		after += int64(len(records))
	}
	return out.Flush()
}

// Import stores an exported session under id or, if that is empty, its own. It
// checks the whole export first, and starts no run. A child stays bound to its
// parent: until that is imported too, the child can be read, and its calls are denied.
func (s *Sessions) Import(ctx context.Context, from io.Reader, id string) (*Session, error) {
	header, events, err := readExport(bufio.NewReader(from))
	if err != nil {
		return nil, err
	}
	a := s.agent
	id = cmp.Or(id, header.ID)
	if err := a.checkNotAncestor(ctx, id, header.Parent); err != nil {
		return nil, err
	}
	session, err := a.create(ctx, id, journal.Head{Parent: header.Parent, CreatedAt: header.Created, Archived: header.Archived}, events)
	for i := 0; err == nil && i < len(header.Inbox); i++ {
		queued := header.Inbox[i]
		_, err = a.store.Submit(ctx, session.id, queued.Key, func(journal.Head, []journal.Entry) ([]byte, error) { return queued.Entry, nil })
	}
	return session, err
}

func readExport(in *bufio.Reader) (header exportHeader, events []*event.Event, err error) {
	for number, more := 1, true; more; number++ {
		line, err := in.ReadBytes('\n')
		if more = err == nil; !more && !errors.Is(err, io.EOF) {
			return header, nil, err
		}
		switch line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\uFEFF"))); {
		case len(line) == 0:
		case header.Format == 0:
			if jsonx.Unmarshal(line, &header) != nil || header.Format < 1 {
				return header, nil, errorf(CodeInvalid, "line %d is not the header of an exported session", number)
			}
			if header.Format > event.Format {
				return header, nil, errorf(CodeInvalid, "the export has format %d, and this version of Heddle reads up to %d", header.Format, event.Format)
			}
		default:
			e, err := event.Decode(journal.Record{Seq: int64(len(events)) + 1, Data: line})
			if err != nil {
				return header, nil, errorf(CodeInvalid, "line %d: %w", number, err)
			}
			events = append(events, e)
		}
	}
	if len(events) == 0 || int64(len(events)) != header.Events {
		return header, nil, errorf(CodeInvalid, "the export is not whole: it has %d events, and its header promises %d", len(events), header.Events)
	}
	if header.Archived && len(header.Inbox) > 0 {
		return header, nil, errorf(CodeInvalid, "the export is damaged: an archived session has no queued input")
	}
	return header, events, nil
}
