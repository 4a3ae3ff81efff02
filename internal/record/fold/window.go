package fold

import (
	"cmp"
	"slices"

	"github.com/heddle/heddle/internal/budget/tokens"
	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/internal/text/clip"
	"github.com/heddle/heddle/model"
)

// Window is the history as the model sees it.
type Window struct {
	// Summary replaces the messages that are no longer in Entries.
	Summary       *model.Message `json:",omitzero"`
	SummaryTokens int
	// From is the number of the first message after the summary. Entries before it are pinned.
	From    int
	Entries []Entry `json:",omitzero"`
	// Tokens is the estimated size of Entries, of which Reasoning is a part.
	Tokens, Reasoning int
	// Sent is the number of the first message that the last request did not
	// hold. It is zero from a summary until the next request.
	Sent int
	// Snapshots holds the text of the entries' snapshots, by hash.
	Snapshots map[string]string `json:",omitzero"`
}

// Entry is one message of a window.
type Entry struct {
	// N is the message's number in the session.
	N       int
	Message *model.Message
	Tokens  int
	// Origin and Run are set for messages in the user's role.
	Origin event.Origin `json:",omitzero"`
	Run    string       `json:",omitzero"`
	// Snapshot is the hash of the snapshot that led to a reply.
	Snapshot        string `json:",omitzero"`
	SnapshotTrusted bool   `json:",omitzero"`
	// Cut lists the parts that are trimmed, and so never change again.
	Cut []int `json:",omitzero"`
	// Refused lists the parts in Cut whose originals the provider refused.
	Refused []int `json:",omitzero"`
	// Whole gives the length of each result that was too long to show, by part.
	Whole map[int]int `json:",omitzero"`
}

func (w *Window) add(entry Entry) {
	entry.Tokens = tokens.Message(entry.Message)
	w.keep(entry)
}

func (w *Window) keep(entry Entry) {
	w.Entries = append(w.Entries, entry)
	w.Tokens += entry.Tokens
	for _, part := range entry.Message.Parts {
		if part.Kind == model.KindReasoning {
			w.Reasoning += tokens.Text(part.Text)
		}
	}
}

// search returns the position of message n, or that which it would have.
func (w *Window) search(n int) (at int, found bool) {
	return slices.BinarySearchFunc(w.Entries, n, func(e Entry, n int) int { return cmp.Compare(e.N, n) })
}

func (w *Window) keepSnapshot(blob event.Blob) {
	if blob.Text == "" {
		return
	}
	if w.Snapshots == nil {
		w.Snapshots = map[string]string{}
	}
	w.Snapshots[blob.Hash] = blob.Text
}

// Trimmed returns the window as it would be after cuts that were planned on it.
func (w Window) Trimmed(cuts []event.Cut) Window {
	if len(cuts) > 0 {
		w.Entries = slices.Clone(w.Entries)
		_ = w.cut(cuts) // they name its own parts
	}
	return w
}

// Preview shortens the oversized results of the last message. Unlike a cut, a
// preview may be trimmed later.
func (w *Window) Preview(cuts []event.Cut) error {
	if len(cuts) == 0 {
		return nil
	}
	last := &w.Entries[len(w.Entries)-1]
	whole := last.Message.Parts
	if slices.ContainsFunc(cuts, func(c event.Cut) bool { return c.Message != last.N }) || w.cut(cuts) != nil {
		return errUnexpectedEvent
	}
	last.Cut, last.Whole = nil, map[int]int{}
	for _, cut := range cuts {
		last.Whole[cut.Part] = clip.Length(whole[cut.Part].Result.Content)
	}
	return nil
}

// cut edits copies of the messages, since requests in flight and providers' caches share them.
func (w *Window) cut(cuts []event.Cut) error {
	for _, cut := range cuts {
		at, found := w.search(cut.Message)
		if !found || cut.Part < 0 || cut.Part >= len(w.Entries[at].Message.Parts) {
			return errUnexpectedEvent
		}
		entry := &w.Entries[at]
		parts := slices.Clone(entry.Message.Parts)
		switch part := &parts[cut.Part]; {
		case cut.Opaque:
			part.Opaque = nil
		case cut.Said:
			*part = model.TextPart(cut.Text)
		case part.Result != nil:
			result := *part.Result
			result.Content = []model.Part{model.TextPart(cut.Text)}
			part.Result = &result
		case part.Call != nil:
			call := *part.Call
			call.Arguments = cut.Text
			part.Call = &call
		}
		entry.Message = &model.Message{Role: entry.Message.Role, Parts: parts}
		if !cut.Opaque {
			entry.Cut = append(slices.Clip(entry.Cut), cut.Part)
		}
		if cut.Refused {
			entry.Refused = append(slices.Clip(entry.Refused), cut.Part)
		}
		size := tokens.Message(entry.Message)
		w.Tokens, entry.Tokens = w.Tokens+size-entry.Tokens, size
	}
	return nil
}

// Summarised returns the window after a summary.
func (w Window) Summarised(c *event.Compacted) Window {
	next := Window{From: c.Until, Summary: UserMessage(c.Text)}
	next.SummaryTokens = tokens.Message(next.Summary)
	for _, entry := range w.Entries {
		if entry.N >= c.Until || slices.Contains(c.Pinned, entry.N) {
			next.keep(entry)
			next.keepSnapshot(event.Blob{Hash: entry.Snapshot, Text: w.Snapshots[entry.Snapshot]})
		}
	}
	return next
}

// Fill puts the history into a request: memory, if it is not nil, then the
// summary and the entries numbered below until.
func (w *Window) Fill(req *model.Request, memory *model.Message, until int) {
	req.Messages = make([]*model.Message, 0, len(w.Entries)+3)
	for _, lead := range [...]*model.Message{memory, w.Summary} {
		if lead != nil {
			req.Messages = append(req.Messages, lead)
		}
	}
	for i := 0; i < len(w.Entries) && w.Entries[i].N < until; i++ {
		entry := &w.Entries[i]
		if entry.Snapshot != "" && w.Snapshots[entry.Snapshot] != "" {
			req.Expired = append(req.Expired, model.ExpiredSnapshot{Before: len(req.Messages), Text: w.Snapshots[entry.Snapshot], Trusted: entry.SnapshotTrusted})
		}
		req.Messages = append(req.Messages, entry.Message)
	}
}

// UserMessage returns a message of text in the user's role, or nil if text is empty.
func UserMessage(text string) *model.Message {
	if text == "" {
		return nil
	}
	return &model.Message{Role: model.RoleUser, Parts: []model.Part{model.TextPart(text)}}
}
