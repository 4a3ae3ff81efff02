package live

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/heddle/heddle/internal/storage/watch"
)

// fewHolds is how often a hub may be held before it pays to wait in its line. A run's reader holds it twice.
const fewHolds = 8

var errOvertaken = errors.New("a reader of an earlier run has joined the line")

// waitInLine waits while a run is queued, if the session has many readers, so that they
// do not all look at the store whenever a run ends. It also returns when the run ahead waits.
// The caller holds h until it has done reading, so that readers who come together count each other.
func (s *Sessions) waitInLine(ctx context.Context, h *hub, run string) error {
	if s.hubs.holders(h) <= fewHolds {
		return nil
	}
	id := h.id.Session
	head, inbox, err := s.Inbox(ctx, id)
	prompt := inbox.OpeningPrompt(head, run).N
	if err != nil || prompt == 0 || inbox.KeepsWaiting(head.Status) {
		return err
	}
	p := h.line.join(prompt)
	defer h.line.leave(p)
	for {
		select {
		case <-p.first:
		case <-ctx.Done():
			return ctx.Err()
		}
		err := s.watch(ctx, id, topicSettled, func(*hub, topic) error {
			head, inbox, err := s.Inbox(ctx, id)
			switch {
			case err != nil:
				return err
			case head.Run == run, !inbox.HasNumber(prompt), inbox.KeepsWaiting(head.Status):
				return errDone
			case !h.line.isFirst(p):
				return errOvertaken
			}
			return nil
		})
		if !errors.Is(err, errOvertaken) {
			return err
		}
	}
}

// line orders the readers of a session's queued runs by their prompts. Runs leave the
// queue in that order, and a wait or a failure concerns them all, so only the first
// reader needs to watch the session. Each wakes the next as it leaves.
type line struct {
	mu     sync.Mutex
	places []*place
}

type place struct {
	prompt int64
	// first gets a signal whenever the place has become the first.
	first chan struct{}
}

func (l *line) join(prompt int64) *place {
	p := &place{prompt, make(chan struct{}, 1)}
	l.mu.Lock()
	defer l.mu.Unlock()
	i, _ := slices.BinarySearchFunc(l.places, prompt+1, func(p *place, n int64) int { return cmp.Compare(p.prompt, n) })
	if l.places = slices.Insert(l.places, i, p); i == 0 {
		watch.Signal(p.first)
	}
	return p
}

func (l *line) leave(p *place) {
	l.mu.Lock()
	defer l.mu.Unlock()
	i := slices.Index(l.places, p)
	if l.places = slices.Delete(l.places, i, i+1); i == 0 && len(l.places) > 0 {
		watch.Signal(l.places[0].first)
	}
}

func (l *line) isFirst(p *place) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.places[0] == p
}
