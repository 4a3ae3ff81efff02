package sqlite

import (
	"context"
	"errors"
	"slices"
	"sync"
)

// A change is one caller's part of a shared transaction.
type change struct {
	// apply may run twice, and on another caller's goroutine.
	apply func(*conn) error
	done  chan error
}

// queue holds the changes that no transaction has taken yet.
type queue struct {
	mu      sync.Mutex
	changes []*change
}

func (q *queue) add(c *change) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.changes = append(q.changes, c)
}

// withdraw removes a change from the queue. It reports false if a transaction has already taken the change.
func (q *queue) withdraw(c *change) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	i := slices.Index(q.changes, c)
	if i >= 0 {
		q.changes = slices.Delete(q.changes, i, i+1)
	}
	return i >= 0
}

func (q *queue) take() []*change {
	q.mu.Lock()
	defer q.mu.Unlock()
	changes := q.changes
	q.changes = nil
	return changes
}

// write applies a change durably. The first caller to get the writing
// connection commits every queued change, so no background goroutine is needed.
// Once a change is in a transaction, ctx can no longer cancel it.
func (s *Store) write(ctx context.Context, apply func(*conn) error) error {
	if err := s.usable(ctx); err != nil {
		return s.wrapError(err)
	}
	mine := &change{apply: apply, done: make(chan error, 1)}
	s.queue.add(mine)
	var err error
	select {
	case err = <-mine.done:
		return s.wrapError(err)
	case c := <-s.writer:
		if len(mine.done) == 0 {
			err = s.commitQueue(ctx, c)
		}
		s.writer <- c
	case <-ctx.Done():
		err = ctx.Err()
	case <-s.closing:
		err = errClosed
	}
	if err == nil || !s.queue.withdraw(mine) {
		err = <-mine.done
	}
	return s.wrapError(err)
}

// commitQueue sends each queued change its result. If it cannot begin, it returns the error and leaves them queued.
func (s *Store) commitQueue(ctx context.Context, c *conn) error {
	if err := s.begin(ctx, c); err != nil {
		return err
	}
	group := s.queue.take()
	err := s.commit(c, group)
	if err == nil {
		return nil
	}
	// Retry each change alone, so that one bad change does not fail the others.
	for _, one := range group {
		if len(group) > 1 {
			if err = s.begin(context.Background(), c); err == nil {
				err = s.commit(c, []*change{one})
			}
		}
		if err != nil {
			one.done <- err
		}
	}
	return nil
}

func (s *Store) begin(ctx context.Context, c *conn) error {
	if damage := s.damage.Load(); damage != nil {
		return *damage
	}
	return retryLocked(ctx, func() error {
		if err := s.usable(ctx); err != nil {
			return err
		}
		return c.exec("BEGIN IMMEDIATE")
	})
}

// commit applies a group in the open transaction and commits it. It sends the changes their results only if it succeeds.
func (s *Store) commit(c *conn, group []*change) (err error) {
	answers := make([]error, len(group))
	for i := 0; i < len(group) && err == nil; i++ {
		answers[i] = group[i].apply(c)
		if _, refused := errors.AsType[refusal](answers[i]); !refused {
			err = answers[i]
		}
	}
	if err == nil {
		err = c.exec("COMMIT")
	}
	if err != nil {
		c.rollback()
		s.noteDamage(err)
		return err
	}
	for i, one := range group {
		one.done <- answers[i]
	}
	return nil
}
