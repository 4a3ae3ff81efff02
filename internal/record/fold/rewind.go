package fold

import (
	"bytes"
	"cmp"
	"maps"
	"slices"

	"github.com/heddle/heddle/internal/budget/tokens"
	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/internal/text/jsonx"
)

// RewindTo returns the event, but for its effects, that puts the conversation back as an earlier fold has it.
func (s *Session) RewindTo(then *Session) *event.Rewound {
	return &event.Rewound{
		To: then.Seq, Last: then.LastMessage(), Earlier: len(s.Tree), Messages: s.Messages, Window: s.Window.differenceTo(&then.Window),
		State: then.State, Lasting: then.Lasting, Revealed: then.Revealed, Approved: then.Approved, Prompted: then.Prompted,
		Specialist: then.Specialist,
	}
}

// CanRewind reports whether a rewind was made for the session as it is.
func (s *Session) CanRewind(r *event.Rewound) bool {
	return s.Run == nil && r.Earlier == len(s.Tree) && r.Messages == s.Messages && r.To >= 1 && r.To <= s.Seq && r.Last >= -1 && r.Last < s.Messages
}

// Epoch changes whenever the window does anything but grow, or have parts cut.
func (s *Session) Epoch() int { return s.Summaries + len(s.Tree) }

func (s *Session) rewind(e *event.Event) (err error) {
	r := e.Rewound
	s.Tree = append(s.Tree, Junction{Seq: e.Seq, To: r.To, First: s.Messages, Last: r.Last})
	s.State, s.Lasting, s.Revealed, s.Approved, s.Prompted = r.State, r.Lasting, maps.Clone(r.Revealed), slices.Clip(r.Approved), r.Prompted
	s.Specialist, s.Abandoned = r.Specialist, Abandoned{Effects: r.Effects, Others: r.Others, Untold: len(r.Effects) > 0}
	s.Failed, s.Refused, s.FailedSummaries, s.Calibration = nil, false, 0, s.Calibration.AfterSummary()
	s.Window, err = s.Window.restored(&r.Window, r.Last)
	return err
}

// Abandoned is what ran on other branches than the current one.
type Abandoned struct {
	Effects []event.Effect `json:",omitempty"`
	Others  int            `json:",omitzero"`
	// Untold holds from a rewind until the model has been told of them.
	Untold bool `json:",omitzero"`
}

func (w *Window) summaryText() string {
	if w.Summary == nil {
		return ""
	}
	return w.Summary.Text()
}

func (w *Window) differenceTo(then *Window) event.RestoredWindow {
	d := event.RestoredWindow{From: then.From, Sent: then.Sent, Snapshots: map[string]string{}}
	if summary := then.summaryText(); summary != w.summaryText() {
		d.Summary = &summary
	}
	lastKept := -2
	for _, entry := range then.Entries {
		if text := then.Snapshots[entry.Snapshot]; text != w.Snapshots[entry.Snapshot] && text != "" {
			d.Snapshots[entry.Snapshot] = text
		}
		switch at, found := w.search(entry.N); {
		case !found || !isSame(entry.stored(), w.Entries[at].stored()):
			d.Entries = append(d.Entries, entry.stored())
		case at == lastKept+1:
			d.Kept[len(d.Kept)-1][1], lastKept = entry.N, at
		default:
			d.Kept, lastKept = append(d.Kept, [2]int{entry.N, entry.N}), at
		}
	}
	return d
}

func (e *Entry) stored() event.RestoredEntry {
	return event.RestoredEntry{
		N: e.N, Message: *e.Message, Origin: e.Origin, Run: e.Run, Snapshot: e.Snapshot, SnapshotTrusted: e.SnapshotTrusted,
		Cut: e.Cut, Refused: e.Refused, Whole: e.Whole,
	}
}

func isSame(a, b event.RestoredEntry) bool {
	first, err := jsonx.Marshal(a)
	second, other := jsonx.Marshal(b)
	return cmp.Or(err, other) == nil && bytes.Equal(first, second)
}

// restored returns the window that d describes, whose messages go up to last.
func (w *Window) restored(d *event.RestoredWindow, last int) (Window, error) {
	var entries []Entry
	for _, kept := range d.Kept {
		from, _ := w.search(kept[0])
		to, _ := w.search(kept[1] + 1)
		if entries = append(entries, w.Entries[from:max(from, to)]...); len(entries) > len(w.Entries) {
			return Window{}, errUnexpectedEvent
		}
	}
	for _, e := range d.Entries {
		if err := CheckParts(e.Message.Role, e.Message.Parts); err != nil {
			return Window{}, err
		}
		entries = append(entries, Entry{e.N, &e.Message, tokens.Message(&e.Message), e.Origin, e.Run, e.Snapshot, e.SnapshotTrusted, e.Cut, e.Refused, e.Whole})
	}
	slices.SortFunc(entries, func(a, b Entry) int { return cmp.Compare(a.N, b.N) })
	next := Window{Summary: w.Summary, From: d.From, Sent: d.Sent}
	if d.Summary != nil {
		next.Summary = UserMessage(*d.Summary)
	}
	if next.Summary != nil {
		next.SummaryTokens = tokens.Message(next.Summary)
	}
	for i, entry := range entries {
		if entry.N > last || i > 0 && entry.N == entries[i-1].N {
			return Window{}, errUnexpectedEvent
		}
		next.keep(entry)
		next.keepSnapshot(event.Blob{Hash: entry.Snapshot, Text: cmp.Or(d.Snapshots[entry.Snapshot], w.Snapshots[entry.Snapshot])})
	}
	return next, nil
}
