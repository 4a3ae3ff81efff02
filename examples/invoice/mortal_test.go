package main

import (
	"context"
	"errors"
	"sync"

	"github.com/heddle/heddle/journal"
)

var errKilled = errors.New("the process was killed")

// mortalStore is one process's connection to a store. The process dies at one of its commits, and stores nothing more.
type mortalStore struct {
	journal.Store
	// stored says whether the fatal commit still takes effect.
	stored bool
	onKill func()

	mu sync.Mutex
	// left counts down to the fatal commit.
	left int
}

// Indexes makes it a [journal.Indexer], like the store inside.
func (*mortalStore) Indexes() {}

func (s *mortalStore) commit(write func() error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch s.left--; {
	case s.left > 0:
		return write()
	case s.left == 0:
		if s.stored {
			_ = write() // nobody lives to hear
		}
		s.onKill()
	}
	return errKilled
}

func (s *mortalStore) Create(ctx context.Context, head journal.Head, records []journal.Record) error {
	return s.commit(func() error { return s.Store.Create(ctx, head, records) })
}

func (s *mortalStore) Submit(ctx context.Context, id journal.ID, key string, admit func(journal.Head, []journal.Entry) ([]byte, error)) (receipt journal.Receipt, err error) {
	err = s.commit(func() (err error) {
		receipt, err = s.Store.Submit(ctx, id, key, admit)
		return err
	})
	return receipt, err
}

func (s *mortalStore) PutItem(ctx context.Context, item journal.Item) (version int64, err error) {
	err = s.commit(func() (err error) {
		version, err = s.Store.PutItem(ctx, item)
		return err
	})
	return version, err
}

func (s *mortalStore) Acquire(ctx context.Context, id journal.ID) (journal.Writer, error) {
	writer, err := s.Store.Acquire(ctx, id)
	if err != nil {
		return nil, err
	}
	return mortalWriter{writer, s}, nil
}

type mortalWriter struct {
	journal.Writer
	store *mortalStore
}

func (w mortalWriter) Append(ctx context.Context, commit journal.Commit) error {
	return w.store.commit(func() error { return w.Writer.Append(ctx, commit) })
}
