package event

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/heddle/heddle/internal/storage/shortcut"
	"github.com/heddle/heddle/internal/text/jsonx"
	"github.com/heddle/heddle/journal"
)

const (
	// longInbox is the length from which an inbox is worth a copy.
	longInbox = 4
	// maxCopied limits the stored size of all copies, apart from the one in use.
	maxCopied = 64 << 20
)

// Inboxes reads and adds to the inboxes of a store. It keeps copies of the long
// ones, so that each entry is fetched and decoded once. It is safe for concurrent
// use. The inboxes that it gives out are shared, and must not be changed.
type Inboxes struct {
	store journal.InboxTailer

	mu     sync.Mutex
	copies map[journal.ID]*inboxCopy
	size   int
}

// NewInboxes returns the inboxes of a store.
func NewInboxes(store journal.Store) *Inboxes {
	tailer, ok := shortcut.Of[journal.InboxTailer](store)
	if !ok {
		tailer = wholeInboxes{store}
	}
	return &Inboxes{store: tailer, copies: map[journal.ID]*inboxCopy{}}
}

// Read returns a session's head and inbox, as of one moment. With [ErrNewer] it
// still returns the head, and the entries that it understands.
func (b *Inboxes) Read(ctx context.Context, id journal.ID) (journal.Head, Inbox, error) {
	known := b.copyOf(id)
	head, tail, err := b.store.InboxAfter(ctx, id, known.mark)
	if err != nil {
		return head, nil, err
	}
	inbox, err := b.update(known, head, tail)
	return head, inbox, err
}

var errDuplicate = errors.New("an entry has the key")

// Submit is [journal.Store.Submit] with decoded entries. A newer session gives [ErrNewer].
func (b *Inboxes) Submit(ctx context.Context, id journal.ID, key string, admit func(journal.Head, Inbox) (*Entry, error)) (journal.Receipt, error) {
	known := b.copyOf(id)
	var earlier Entry
	receipt, err := b.store.SubmitAfter(ctx, id, known.mark, key, func(head journal.Head, tail journal.Tail) ([]byte, error) {
		inbox, err := b.update(known, head, tail)
		if err != nil {
			return nil, err
		}
		if key != "" {
			if earlier = inbox.first(func(e Entry) bool { return e.Key == key }); earlier.N != 0 {
				return nil, errDuplicate
			}
		}
		entry, err := admit(head, inbox)
		if err != nil {
			return nil, err
		}
		return jsonx.Marshal(entry)
	})
	if errors.Is(err, errDuplicate) {
		receipt = journal.Receipt{Entry: journal.Entry{N: earlier.N, Key: key}, Duplicate: true}
		receipt.Entry.Data, err = jsonx.Marshal(earlier)
	}
	return receipt, err
}

func (b *Inboxes) copyOf(id journal.ID) *inboxCopy {
	b.mu.Lock()
	defer b.mu.Unlock()
	if known := b.copies[id]; known != nil {
		return known
	}
	return &inboxCopy{}
}

// update returns the inbox that a store has described from the mark of known, and keeps it if it is long.
func (b *Inboxes) update(known *inboxCopy, head journal.Head, tail journal.Tail) (Inbox, error) {
	added, err := DecodeInbox(head, tail.Entries)
	kept := known.remaining(tail.Earlier)
	next := &inboxCopy{mark: tail.Next, inbox: append(kept, added...), size: known.size * len(kept) / max(len(known.inbox), 1)}
	for _, entry := range tail.Entries {
		next.size += len(entry.Data)
	}

	b.mu.Lock()
	defer b.mu.Unlock()
	b.forget(head.ID)
	if err == nil && len(next.inbox) >= longInbox && next.mark != (journal.Mark{}) {
		for id := range b.copies {
			if b.size <= maxCopied {
				break
			}
			b.forget(id)
		}
		b.copies[head.ID], b.size = next, b.size+next.size
	}
	return slices.Clip(next.inbox), err
}

// forget drops a session's copy, if there is one. The caller holds b.mu.
func (b *Inboxes) forget(id journal.ID) {
	if old := b.copies[id]; old != nil {
		b.size -= old.size
		delete(b.copies, id)
	}
}

// inboxCopy is an inbox as it was at a mark. Its entries never change.
type inboxCopy struct {
	mark  journal.Mark
	inbox Inbox
	// size estimates the stored size of the entries.
	size int
	// extended is set once the spare capacity of inbox has gone to a later copy.
	extended atomic.Bool
}

// remaining returns the entries with the numbers. The caller may append to them.
func (c *inboxCopy) remaining(numbers []int64) (kept Inbox) {
	if len(numbers) == 0 {
		return nil
	}
	// Mostly only the oldest entries have gone, and the rest need not be copied.
	if gone := len(c.inbox) - len(numbers); gone >= 0 && c.inbox[gone].N == numbers[0] {
		if c.extended.Swap(true) {
			return slices.Clip(c.inbox[gone:])
		}
		return c.inbox[gone:]
	}
	for _, entry := range c.inbox {
		if _, found := slices.BinarySearch(numbers, entry.N); found {
			kept = append(kept, entry)
		}
	}
	return kept
}

// wholeInboxes stands in for a store that cannot leave out entries. It gives no marks.
type wholeInboxes struct{ journal.Store }

func (s wholeInboxes) InboxAfter(ctx context.Context, id journal.ID, _ journal.Mark) (journal.Head, journal.Tail, error) {
	head, entries, err := s.Inbox(ctx, id)
	return head, journal.Tail{Entries: entries}, err
}

func (s wholeInboxes) SubmitAfter(ctx context.Context, id journal.ID, _ journal.Mark, key string, admit func(journal.Head, journal.Tail) ([]byte, error)) (journal.Receipt, error) {
	return s.Submit(ctx, id, key, func(head journal.Head, entries []journal.Entry) ([]byte, error) {
		return admit(head, journal.Tail{Entries: entries})
	})
}
