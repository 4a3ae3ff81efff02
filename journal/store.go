// Package journal defines where sessions are kept.
//
// A session is an append-only list of records with one writer, and an inbox
// that anyone may add to. A [Store] treats both as opaque bytes: the runtime
// owns their encoding. [NewMemory] returns a store that lasts as long as the
// process. The packages under store keep journals in databases, and
// store/storetest is the suite that every store passes.
package journal

import (
	"context"
	"errors"
	"time"
)

// Errors that stores return, possibly wrapped.
var (
	ErrNotFound = errors.New("not found")
	ErrExists   = errors.New("already exists")
	ErrArchived = errors.New("session is archived")
	// ErrRunning means that a session has an unfinished run, a background call or unread input.
	ErrRunning = errors.New("session is running")
	// ErrLeased means that a live writer holds the session.
	ErrLeased = errors.New("session has another writer")
	// ErrFenced means that a writer no longer holds the session.
	ErrFenced = errors.New("writer lost its lease")
	// ErrUnread means that the inbox grew after the writer last read it.
	ErrUnread = errors.New("inbox has unread entries")
	// ErrStale means that an item changed after it was read.
	ErrStale = errors.New("item was changed by another writer")
	// ErrCursor means that a list's cursor did not come from an earlier page.
	ErrCursor = errors.New("invalid cursor")
)

// ID names a session. Agents that share a store do not share sessions.
type ID struct {
	Agent   string `json:"agent"`
	Session string `json:"session"`
}

// Store keeps sessions and items. It is safe for concurrent use, a method that
// has returned nil has made its change durable, and each change is atomic.
// Methods return [ErrNotFound] for a session that does not exist. Byte slices
// and maps, given or returned, are never changed afterwards by either side.
//
// The interface will not grow: later abilities come as optional interfaces.
type Store interface {
	// Create adds a session with its first records, numbered from 1, or returns
	// [ErrExists]. It keeps the head as given, apart from Seq and Inbox.
	Create(ctx context.Context, head Head, records []Record) error
	// Head returns a session's summary.
	Head(ctx context.Context, id ID) (Head, error)
	// List returns a page of an agent's sessions, and the cursor of the next page,
	// which is empty at the end. The latest CreatedAt comes first, and among equals
	// the last added.
	List(ctx context.Context, query Query) (heads []Head, next string, err error)
	// SetArchived archives or restores a session. Archiving returns [ErrRunning]
	// unless the session is idle and its inbox is empty.
	SetArchived(ctx context.Context, id ID, archived bool) error
	// Delete erases a session, its descendants and their items, and ends their
	// leases. A store that manages its own files leaves none of their text there.
	// If any of them is not idle, or has a non-empty inbox, it returns
	// [ErrRunning]. With archivedOnly, a session that is not archived counts as
	// not found.
	Delete(ctx context.Context, id ID, archivedOnly bool) error

	// Read returns up to limit records that follow sequence number after.
	// Their Keys may be left out.
	Read(ctx context.Context, id ID, after int64, limit int) ([]Record, error)
	// Find returns the sequence number of the last record with the key, or 0.
	Find(ctx context.Context, id ID, key string) (int64, error)
	// Snapshot returns the last [Commit.Snapshot] that was set, or nil.
	Snapshot(ctx context.Context, id ID) ([]byte, error)

	// Submit adds the entry that admit returns to the inbox, and needs no lease.
	// Admit sees the session as it is in the same transaction; it is quick, does
	// not call the store, and may be called more than once and on any goroutine.
	// Its error is returned as it is. If key is not empty and an entry or a record
	// has it, Submit adds nothing, skips admit and reports which. An archived
	// session gives [ErrArchived].
	Submit(ctx context.Context, id ID, key string, admit func(Head, []Entry) ([]byte, error)) (Receipt, error)
	// Inbox returns the head and the unconsumed entries, oldest first, as of one moment.
	Inbox(ctx context.Context, id ID) (Head, []Entry, error)
	// Acquire makes the caller the session's one writer, or returns [ErrLeased]
	// at once. The lease outlives ctx and ends with the writer's process.
	Acquire(ctx context.Context, id ID) (Writer, error)
	// Watch calls notify soon after each later append, submit or deletion, by any
	// process, until stop is called. Changes may be reported together, twice or
	// out of order, but the last is always reported. Notify must not block or
	// call the store. It may run on several goroutines at once, such as the one
	// that made the change, and a call that has begun may outlast stop. Watch a
	// session only once it exists: one that does not may be reported as deleted.
	Watch(id ID, notify func(Notice)) (stop func())

	// PutItem stores an item if its Version is the stored one (0 for none), and
	// returns the new version. Otherwise it returns [ErrStale]. A nil Value
	// deletes the item, and gives version 0. An Owner that does not exist gives [ErrNotFound].
	PutItem(ctx context.Context, item Item) (version int64, err error)
	// Items returns the items that match, in the byte order of their keys.
	Items(ctx context.Context, query ItemQuery) ([]Item, error)
}

// Writer is the lease on one session. One goroutine uses it at a time.
type Writer interface {
	// Append applies the commit, or none of it. It returns [ErrFenced] if the
	// lease is lost or the records do not continue the journal, and
	// [ErrArchived] if the session is archived.
	Append(ctx context.Context, commit Commit) error
	// Release gives up the lease. It may be called twice.
	Release() error
}

// Record is one stored event.
type Record struct {
	// Seq counts from 1, without gaps.
	Seq int64
	// Keys are the names under which [Store.Find] finds the record.
	Keys []string
	Data []byte
}

// Commit is what a writer stores in one transaction.
type Commit struct {
	// Records may be empty.
	Records []Record
	// Status replaces the session's.
	Status Status
	// Consume lists the inbox entries to remove.
	Consume []int64
	// Settle makes the commit fail with [ErrUnread] if [Head.Inbox] is above Seen.
	Settle bool
	Seen   int64
	// Snapshot, if not empty, replaces the session's. It is a cache of the records.
	Snapshot []byte
	// Items are stored whatever their Version, or deleted if their Value is nil. Each has
	// a key of its own, and the session as its Agent and Owner. Only an [Indexer] gets any.
	Items []Item
}

// Entry is one input that waits in an inbox.
type Entry struct {
	// N counts a session's entries from 1 and is never reused.
	N    int64
	Key  string
	Data []byte
}

// Receipt is the outcome of [Store.Submit].
type Receipt struct {
	// Entry is the entry that was added, or the earlier one with the same key.
	Entry Entry
	// Duplicate reports that the key was known.
	Duplicate bool
	// Seq is set in place of Entry if the key belongs to a record.
	Seq int64
}

// Notice tells a watcher the state of a session after a change.
type Notice struct {
	// Seq, Inbox, Phase and Run are as in [Head].
	Seq, Inbox int64
	Phase      Phase
	Run        string
	Deleted    bool
	// Live, if set, is a message from [Broadcaster], and the other fields are unset.
	Live []byte
}

// Broadcaster is a [Store] that carries the text of replies in progress to
// watchers in other processes.
type Broadcaster interface {
	// Broadcast passes data, at most 4,000 bytes of UTF-8, to the session's
	// watchers on other stores, in order. It does not block and may drop messages.
	Broadcast(id ID, data []byte)
}

// Indexer is a [Store] that keeps what background calls, claims and notices need:
// [Commit.Items], [Status.Background] and [Status.BackgroundAt].
type Indexer interface {
	// Indexes does nothing. It marks the store.
	Indexes()
}

// Cleaner is a [Store] that erases many sessions for less than a Delete of each.
type Cleaner interface {
	// DeleteArchived is [Store.Delete] with archivedOnly, for each id in turn.
	// It returns what each Delete would have.
	DeleteArchived(ctx context.Context, ids []ID) []error
}

// InboxTailer is a [Store] that can leave out the entries that a caller already
// has, so that a long inbox is not read again for each new entry.
type InboxTailer interface {
	// InboxAfter is [Store.Inbox] for a caller that has the entries up to mark.
	InboxAfter(ctx context.Context, id ID, mark Mark) (Head, Tail, error)
	// SubmitAfter is [Store.Submit] for such a caller. It does not look for the
	// key in the entries that it leaves out.
	SubmitAfter(ctx context.Context, id ID, mark Mark, key string, admit func(Head, Tail) ([]byte, error)) (Receipt, error)
}

// Mark says how far a caller has read an inbox. The zero value is before all entries.
type Mark struct {
	// Serial is a store's number for the session. It is not 0, and differs from that of
	// any earlier session with the same id. A mark with another Serial counts as the zero value.
	Serial int64
	// Inbox is as in [Head].
	Inbox int64
}

// Tail is an inbox's unconsumed entries, oldest first, as seen from a [Mark].
type Tail struct {
	// Earlier numbers those up to the mark, and Entries holds those after it. Earlier must not be changed.
	Earlier []int64
	Entries []Entry
	// Next is the mark for the next call.
	Next Mark
}

// Phase is the state of a session's current run.
type Phase string

// The phases of a session.
const (
	// Idle means that every run has ended.
	Idle    Phase = "idle"
	Active  Phase = "active"
	Waiting Phase = "waiting"
)

// Status is the part of a [Head] that each commit replaces.
type Status struct {
	Phase Phase
	// Run is the id of the latest run.
	Run string
	// StopReason is why the latest run ended, or empty if it has not. A session that
	// Heddle 1.0 wrote last has none, and a store written for 1.0 may lose it.
	StopReason string
	// Title is the start of the first prompt, or the one that the session was given.
	Title     string
	UpdatedAt time.Time
	// WakeAt is when a run must be looked at again, or zero. An active run that
	// has one is parked: it needs no writer until then, unless input comes.
	WakeAt time.Time
	// Background counts the unfinished background calls. A session that has one is running
	// and unfinished, whatever its Phase. BackgroundAt is when they need a writer, or zero.
	Background   int
	BackgroundAt time.Time
	// Format is the oldest stored format whose readers understand the session.
	// The runtime sets it at Create and in every commit. A store written for
	// Heddle 1.0 may lose it and return 0.
	Format int
}

// Head is what a store knows of a session without reading its records.
// Times keep at least microseconds.
type Head struct {
	ID ID
	// Parent is zero unless the session is another's child.
	Parent    ID
	Meta      map[string]string
	CreatedAt time.Time
	Archived  bool
	Status
	// Seq is the number of the last record.
	Seq int64
	// Inbox is the number of the last entry ever submitted.
	Inbox int64
}

// Query selects sessions for [Store.List]. Zero fields, Agent and Archived aside, match all.
type Query struct {
	Agent    string
	Archived bool
	// Text must occur in the session's id or title, in either case.
	Text  string
	Phase Phase
	// Meta lists values that the session must have.
	Meta map[string]string
	// Unfinished keeps the sessions that are active, have a WakeAt, or have a non-empty inbox.
	Unfinished bool
	// StopReason keeps the sessions that have this one or none. UpdatedAfter and
	// UpdatedBefore, in whole microseconds, are exclusive bounds on the later of
	// CreatedAt and UpdatedAt. A store may ignore these three: the runtime checks again.
	StopReason                  string
	UpdatedAfter, UpdatedBefore time.Time
	Cursor                      string
	// Limit must be positive.
	Limit int
}
