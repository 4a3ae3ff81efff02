package heddle

import (
	"strings"

	"github.com/heddle/heddle/internal/clip"
	"github.com/heddle/heddle/internal/jsonx"
	"github.com/heddle/heddle/journal"
)

// draft is one attempt at a reply, while it streams. All readers share it, each
// at its own position, so a chunk costs the same however many there are.
type draft struct {
	id, run string
	// after is the sequence number of the last event before it.
	after  int64
	deltas []delta
}

type delta struct {
	text      string
	reasoning bool
}

// liveDelta is a delta on its way to other processes. One without text starts a draft.
type liveDelta struct {
	Draft     string `json:"d"`
	Run       string `json:"r"`
	After     int64  `json:"a"`
	Index     int    `json:"i"`
	Text      string `json:"t,omitzero"`
	Reasoning bool   `json:"k,omitzero"`
}

// liveChars keeps a broadcast within its limit, even if every character is escaped.
const liveChars = 600

func (r *resident) startDraft(run string, after int64) *draft {
	d := &draft{run: run, after: after}
	r.mu.Lock()
	replaces := r.draft != nil
	if r.draft = d; replaces {
		r.signal(topicDeltas)
	}
	r.mu.Unlock()
	if store, ok := r.agent.store.(journal.Broadcaster); ok {
		if d.id = newID(""); replaces {
			broadcast(store, r.id, liveDelta{Draft: d.id, Run: run, After: after})
		}
	}
	return d
}

func (r *resident) extendDraft(d *draft, text string, reasoning bool) {
	store, broadcasts := r.agent.store.(journal.Broadcaster)
	for text != "" {
		piece := text
		if broadcasts {
			piece = clip.Head(text, liveChars)
			broadcast(store, r.id, liveDelta{d.id, d.run, d.after, len(d.deltas), piece, reasoning})
		}
		r.mu.Lock()
		d.deltas = append(d.deltas, delta{piece, reasoning})
		r.signal(topicDeltas)
		r.mu.Unlock()
		text = text[len(piece):]
	}
}

func broadcast(store journal.Broadcaster, id journal.ID, live liveDelta) {
	if data, err := jsonx.Marshal(live); err == nil {
		store.Broadcast(id, data)
	}
}

// receive adds another process's delta, unless one before it was lost. The caller holds r.mu.
func (r *resident) receive(data []byte) {
	var live liveDelta
	if jsonx.Unmarshal(data, &live) != nil || live.After < r.seq || r.working {
		return
	}
	if r.draft == nil || r.draft.id != live.Draft {
		r.draft = &draft{id: live.Draft, run: live.Run, after: live.After}
	}
	if live.Text != "" && live.Index == len(r.draft.deltas) {
		r.draft.deltas = append(r.draft.deltas, delta{live.Text, live.Reasoning})
	}
	r.signal(topicDeltas)
}

func (r *resident) readDraft() (*draft, []delta) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.draft == nil {
		return nil, nil
	}
	return r.draft, r.draft.deltas
}

// text is for the draft's writer only.
func (d *draft) text() string {
	var text strings.Builder
	for _, delta := range d.deltas {
		if !delta.reasoning {
			text.WriteString(delta.text)
		}
	}
	return text.String()
}
