package transfer

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"time"

	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/internal/scheduler"
	"github.com/heddle/heddle/internal/text/jsonx"
	"github.com/heddle/heddle/journal"
)

// Header is the first line of a session in an export. Each event follows on a line of its own.
type Header struct {
	// Format is the oldest that understands the session and all that comes with it.
	Format   int           `json:"heddle_format"`
	ID       string        `json:"id"`
	Parent   journal.ID    `json:"parent,omitzero"`
	Created  time.Time     `json:"created_at"`
	Archived bool          `json:"archived,omitzero"`
	Events   int64         `json:"events"`
	Inbox    []QueuedEntry `json:"inbox,omitempty"`

	// Descendants, in the first header, counts the sessions that follow, each after its parent. If there are any, all name their Agent.
	Descendants int                  `json:"descendants,omitzero"`
	Agent       string               `json:"agent,omitzero"`
	Jobs        []scheduler.Exported `json:"jobs,omitempty"`
	Data        []PluginItem         `json:"plugin_data,omitempty"`
}

// QueuedEntry is an entry of the exported inbox.
type QueuedEntry struct {
	Key   string          `json:"key,omitzero"`
	Entry json.RawMessage `json:"entry"`
}

// PluginItem is a value that a plugin keeps for a session.
type PluginItem struct {
	Space string          `json:"space"`
	Key   string          `json:"key"`
	Value json.RawMessage `json:"value"`
}

// Include says what an export holds beside a session's journal and inbox.
type Include struct{ Children, Jobs, PluginData bool }

// Export writes a session as JSON Lines.
func Export(ctx context.Context, store journal.Store, id journal.ID, include Include, to io.Writer) error {
	members, err := gather(ctx, store, id, include)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(to) // it keeps its first error
	for _, m := range members {
		if err := write(ctx, store, m.id, m.header, out); err != nil {
			return err
		}
	}
	return out.Flush()
}

// write completes a session's header, and writes that and its events.
func write(ctx context.Context, store journal.Store, id journal.ID, header Header, out *bufio.Writer) error {
	head, stored, err := store.Inbox(ctx, id)
	if err != nil {
		return err
	}
	inbox, err := event.DecodeInbox(head, stored)
	if err != nil {
		return err
	}
	header.Format, header.ID, header.Parent = max(head.Format, event.FirstFormat), id.Session, head.Parent
	header.Created, header.Archived, header.Events = head.CreatedAt, head.Archived, head.Seq
	if header.Descendants+len(header.Jobs)+len(header.Data) > 0 { // which the first format's readers would pass over
		header.Format = max(header.Format, 2)
	}
	for i, entry := range stored {
		header.Format, header.Inbox = max(header.Format, inbox[i].Format), append(header.Inbox, QueuedEntry{entry.Key, entry.Data})
	}
	line, err := jsonx.Marshal(header)
	if err != nil {
		return err
	}
	_, _ = out.Write(append(line, '\n'))
	for record, err := range event.Records(ctx, store, id, 0) {
		if err != nil {
			return err
		}
		_, _ = out.Write(record.Data)
		if err := out.WriteByte('\n'); err != nil || record.Seq == head.Seq {
			return err
		}
	}
	return journal.ErrNotFound // It was deleted and made anew.
}
