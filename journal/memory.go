package journal

import (
	"context"
	"slices"
	"sync"

	"github.com/heddle/heddle/internal/storage/listing"
	"github.com/heddle/heddle/internal/storage/watch"
)

// NewMemory returns a store that keeps everything in the process's memory.
func NewMemory() Store {
	return &memory{
		sessions: map[ID]*session{},
		children: map[ID][]*session{},
		indexes:  map[indexName]index{},
		spaces:   map[spaceName][]*Item{},
	}
}

type memory struct {
	watchers watch.Hub[ID, Notice]

	mu       sync.RWMutex
	sessions map[ID]*session
	children map[ID][]*session
	indexes  map[indexName]index
	spaces   map[spaceName][]*Item // each sorted by key
	// serial numbers sessions and the versions of items.
	serial int64
}

type session struct {
	head       Head
	position   listing.Position
	records    [][]byte
	keys       map[string]int64
	inbox      []Entry
	numbers    []int64 // of inbox; tails share them, so none is overwritten
	checkpoint []byte
	writer     *memoryWriter
	items      map[*Item]struct{}
}

func (s *session) add(records []Record) {
	for _, record := range records {
		s.records = append(s.records, record.Data)
		s.head.Seq++
		for _, key := range record.Keys {
			if s.keys == nil {
				s.keys = map[string]int64{}
			}
			s.keys[key] = s.head.Seq
		}
	}
}

func (s *session) running() bool {
	return s.head.Phase == Active || s.head.Phase == Waiting || s.head.Background > 0 || len(s.inbox) > 0
}

func (s *session) notice() Notice {
	return Notice{Seq: s.head.Seq, Inbox: s.head.Inbox, Phase: s.head.Phase, Run: s.head.Run}
}

// with takes lock, finds the session and calls use with it.
func (m *memory) with(ctx context.Context, lock sync.Locker, id ID, use func(*session) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	lock.Lock()
	defer lock.Unlock()
	s := m.sessions[id]
	if s == nil {
		return ErrNotFound
	}
	return use(s)
}

func (m *memory) view(ctx context.Context, id ID, read func(*session)) error {
	return m.with(ctx, m.mu.RLocker(), id, func(s *session) error {
		read(s)
		return nil
	})
}

func (m *memory) Create(ctx context.Context, head Head, records []Record) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.sessions[head.ID] != nil {
		return ErrExists
	}
	m.serial++
	head.Seq, head.Inbox = 0, 0
	s := &session{head: head, position: listing.Position{Created: head.CreatedAt.UnixMicro(), Serial: m.serial}}
	s.add(records)
	m.sessions[head.ID] = s
	if head.Parent != (ID{}) {
		m.children[head.Parent] = append(m.children[head.Parent], s)
	}
	m.addToIndexes(s)
	return nil
}

func (m *memory) Head(ctx context.Context, id ID) (head Head, err error) {
	err = m.view(ctx, id, func(s *session) { head = s.head })
	return head, err
}

func (m *memory) SetArchived(ctx context.Context, id ID, archived bool) error {
	return m.with(ctx, &m.mu, id, func(s *session) error {
		if archived && s.running() {
			return ErrRunning
		}
		m.removeFromIndexes(s)
		s.head.Archived = archived
		m.addToIndexes(s)
		return nil
	})
}

// family returns root and its descendants.
func (m *memory) family(root *session) []*session {
	family := []*session{root}
	for i := 0; i < len(family); i++ {
		for _, child := range m.children[family[i].head.ID] {
			if child != root { // parents may form a cycle
				family = append(family, child)
			}
		}
	}
	return family
}

func (m *memory) erase(s *session) {
	s.writer = nil
	m.removeFromIndexes(s)
	for item := range s.items {
		m.removeItem(item)
	}
	delete(m.sessions, s.head.ID)
	parent := s.head.Parent
	m.children[parent] = slices.DeleteFunc(m.children[parent], func(child *session) bool { return child == s })
	if len(m.children[parent]) == 0 {
		delete(m.children, parent)
	}
}

func (m *memory) Read(ctx context.Context, id ID, after int64, limit int) (records []Record, err error) {
	err = m.view(ctx, id, func(s *session) {
		after = min(max(after, 0), s.head.Seq)
		rest := s.records[after:]
		records = make([]Record, min(len(rest), max(limit, 0)))
		for i := range records {
			records[i] = Record{Seq: after + int64(i) + 1, Data: rest[i]}
		}
	})
	return records, err
}

func (m *memory) Find(ctx context.Context, id ID, key string) (seq int64, err error) {
	err = m.view(ctx, id, func(s *session) { seq = s.keys[key] })
	return seq, err
}

func (m *memory) Snapshot(ctx context.Context, id ID) (checkpoint []byte, err error) {
	err = m.view(ctx, id, func(s *session) { checkpoint = s.checkpoint })
	return checkpoint, err
}

func (m *memory) Watch(id ID, notify func(Notice)) (stop func()) {
	return m.watchers.Add(id, notify)
}

func (m *memory) Acquire(ctx context.Context, id ID) (Writer, error) {
	w := &memoryWriter{store: m}
	err := m.with(ctx, &m.mu, id, func(s *session) error {
		if s.writer != nil {
			return ErrLeased
		}
		s.writer, w.session = w, s
		return nil
	})
	if err != nil {
		return nil, err
	}
	return w, nil
}

type memoryWriter struct {
	store   *memory
	session *session
}

func (w *memoryWriter) Append(ctx context.Context, commit Commit) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	notice, err := w.apply(commit)
	if err == nil {
		w.store.watchers.Notify(w.session.head.ID, notice)
	}
	return err
}

func (w *memoryWriter) apply(commit Commit) (Notice, error) {
	w.store.mu.Lock()
	defer w.store.mu.Unlock()
	s := w.session
	if s.writer != w {
		return Notice{}, ErrFenced
	}
	for i, record := range commit.Records {
		if record.Seq != s.head.Seq+int64(i)+1 {
			return Notice{}, ErrFenced
		}
	}
	if s.head.Archived {
		return Notice{}, ErrArchived
	}
	if commit.Settle && s.head.Inbox > commit.Seen {
		return Notice{}, ErrUnread
	}
	s.add(commit.Records)
	s.head.Status = commit.Status
	s.consume(commit.Consume)
	if len(commit.Snapshot) > 0 {
		s.checkpoint = commit.Snapshot
	}
	for _, item := range commit.Items {
		w.store.putItem(item)
	}
	w.store.updateBusyIndex(s)
	return s.notice(), nil
}

func (w *memoryWriter) Release() error {
	w.store.mu.Lock()
	defer w.store.mu.Unlock()
	if w.session.writer == w {
		w.session.writer = nil
	}
	return nil
}
