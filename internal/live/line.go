package live

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/heddle/heddle/internal/storage/watch"
	"github.com/heddle/heddle/journal"
)

// fewHolders is how many may hold a session's hub before it pays to wait in its line.
const fewHolders = 4

var errOvertaken = errors.New("a reader of an earlier run has joined the line")

// waitInLine waits while a run is queued, if the session has many readers, so that they
// do not all look at the store whenever a run ends. It also returns when the run ahead waits.
func (s *Sessions) waitInLine(ctx context.Context, id, run string) error {
	if s.hubs.holders(s.engine.ID(id)) <= fewHolders {
		return nil
	}
	h := s.hubs.hold(s.engine.ID(id))
	defer s.hubs.release(h)
	prompt, err := s.placeInQueue(ctx, id, run)
	if prompt == 0 {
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
			now, err := s.placeInQueue(ctx, id, run)
			switch {
			case err != nil:
				return err
			case now != prompt:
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

// placeInQueue returns the number of the prompt that will start a run. It returns 0
// if the run has started before, or the session waits for an answer.
func (s *Sessions) placeInQueue(ctx context.Context, id, run string) (int64, error) {
	head, inbox, err := s.Inbox(ctx, id)
	if err != nil || head.Phase == journal.Waiting && !inbox.EndsWait(head.Status) {
		return 0, err
	}
	return inbox.OpeningPrompt(head, run).N, nil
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
