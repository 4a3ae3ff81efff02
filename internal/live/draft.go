package live

import (
	"strings"

	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/internal/text/clip"
	"github.com/heddle/heddle/internal/text/jsonx"
)

// draft is one attempt at a reply, while it streams. All readers share it, each
// at its own position, so a chunk costs the same however many there are.
type draft struct {
	// id is set if the draft is broadcast, and remote if it comes from another process.
	id, run string
	remote  bool
	// after is the sequence number of the last event before it.
	after  int64
	deltas []delta
}

type delta struct {
	text      string
	reasoning bool
}

// broadcastDelta is a delta on its way to other processes. One without text starts a draft.
type broadcastDelta struct {
	Draft     string `json:"d"`
	Run       string `json:"r"`
	After     int64  `json:"a"`
	Index     int    `json:"i"`
	Text      string `json:"t,omitzero"`
	Reasoning bool   `json:"k,omitzero"`
}

// broadcastChars keeps a broadcast within its limit, even if every character is escaped.
const broadcastChars = 600

// publisher is the [engine.Publisher] of one writer.
type publisher struct {
	*hub
	own *draft
}

func (p *publisher) StartDraft(run string, after int64) {
	p.own = &draft{run: run, after: after}
	if p.broadcaster != nil {
		p.own.id = event.NewID("")
	}
	p.mu.Lock()
	replaces := p.draft != nil && p.draft.after == after
	if p.draft = p.own; replaces {
		p.signal(topicDeltas)
	}
	p.mu.Unlock()
	if replaces && p.broadcaster != nil {
		p.broadcast(delta{})
	}
}

func (p *publisher) ExtendDraft(text string, reasoning bool) {
	text = strings.Clone(text) // it may be the end of a buffer that holds the whole reply, and is soon outgrown
	for text != "" {
		piece := delta{text, reasoning}
		if p.broadcaster != nil {
			piece.text = clip.Head(text, broadcastChars)
			p.broadcast(piece)
		}
		p.mu.Lock()
		p.own.deltas = append(p.own.deltas, piece)
		p.signal(topicDeltas)
		p.mu.Unlock()
		text = text[len(piece.text):]
	}
}

// dropDraft withdraws a reply that this writer will not finish.
func (p *publisher) dropDraft() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.draft == p.own {
		p.draft = nil
	}
}

func (p *publisher) broadcast(next delta) {
	d := p.own
	if data, err := jsonx.Marshal(broadcastDelta{d.id, d.run, d.after, len(d.deltas), next.text, next.reasoning}); err == nil {
		p.broadcaster.Broadcast(p.id, data)
	}
}

// receiveDelta adds another process's delta, unless one before it was lost. The caller holds h.mu.
func (h *hub) receiveDelta(data []byte) {
	var d broadcastDelta
	if jsonx.Unmarshal(data, &d) != nil || h.draft != nil && (!h.draft.remote || d.After < h.draft.after) {
		return
	}
	if h.draft == nil || h.draft.id != d.Draft {
		h.draft = &draft{id: d.Draft, run: d.Run, after: d.After, remote: true}
	}
	if d.Text != "" && d.Index == len(h.draft.deltas) {
		h.draft.deltas = append(h.draft.deltas, delta{d.Text, d.Reasoning})
	}
	h.signal(topicDeltas)
}

// readDraft returns the draft, if there is one, with its deltas so far.
func (h *hub) readDraft() (*draft, []delta) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.draft == nil {
		return nil, nil
	}
	return h.draft, h.draft.deltas
}
