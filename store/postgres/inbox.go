package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/store/internal/column"
)

const selectInbox = selectHead + `,
	ARRAY(SELECT n FROM heddle_entries WHERE serial = s.serial ORDER BY n),
	ARRAY(SELECT key FROM heddle_entries WHERE serial = s.serial ORDER BY n),
	ARRAY(SELECT data FROM heddle_entries WHERE serial = s.serial ORDER BY n)`

// scanInbox scans the columns of selectInbox, and then any more.
func scanInbox(row pgx.Row, more ...any) (head column.Row, entries []journal.Entry, err error) {
	var numbers []int64
	var keys, data [][]byte
	if head, err = scanHead(row, append([]any{&numbers, &keys, &data}, more...)...); err != nil {
		return head, nil, err
	}
	for i, n := range numbers {
		entries = append(entries, journal.Entry{N: n, Key: string(keys[i]), Data: data[i]})
	}
	return head, entries, nil
}

// Inbox implements [journal.Store].
func (s *Store) Inbox(ctx context.Context, id journal.ID) (_ journal.Head, entries []journal.Entry, err error) {
	var head column.Row
	err = s.lookUp(ctx, selectInbox+fromSession, idArgs(id), func(row pgx.Row) (err error) {
		head, entries, err = scanInbox(row)
		return err
	})
	return head.Head, entries, err
}

// lockInbox locks a session and returns it as it then is, with the last record that has the key.
func lockInbox(ctx context.Context, conn *pgx.Conn, id journal.ID, key string) (head column.Row, entries []journal.Entry, seq int64, err error) {
	// A statement that waited for the lock would still see the other tables as they were before.
	var batch pgx.Batch
	batch.Queue(`SELECT serial`+fromSession+` FOR NO KEY UPDATE`, idArgs(id)...).QueryRow(func(row pgx.Row) error { return row.Scan(nil) })
	batch.Queue(selectInbox+`, `+seqOfKey+fromSession, idArgs(id, hash(key))...).QueryRow(func(row pgx.Row) (err error) {
		head, entries, err = scanInbox(row, &seq)
		return err
	})
	err = conn.SendBatch(ctx, &batch).Close()
	return head, entries, seq, orRefuse(err, journal.ErrNotFound)
}

// Submit implements [journal.Store].
func (s *Store) Submit(ctx context.Context, id journal.ID, key string, admit func(journal.Head, []journal.Entry) ([]byte, error)) (journal.Receipt, error) {
	var receipt journal.Receipt
	var notice journal.Notice
	err := s.transact(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		head, entries, seq, err := lockInbox(ctx, conn, id, key)
		if err != nil {
			return err
		}
		if head.Archived {
			return refusal{journal.ErrArchived}
		}
		if receipt = column.EntryWithKey(entries, key); !receipt.Duplicate && key != "" && seq != 0 {
			receipt = journal.Receipt{Seq: seq, Duplicate: true}
		}
		if receipt.Duplicate {
			return nil
		}
		data, err := admit(head.Head, entries)
		if err != nil {
			return refusal{err}
		}
		receipt.Entry = journal.Entry{N: head.Inbox + 1, Key: key, Data: data}
		notice = journal.Notice{Seq: head.Seq, Inbox: head.Inbox + 1, Phase: head.Phase, Run: head.Run}
		_, err = conn.Exec(ctx, `WITH added AS (INSERT INTO heddle_entries VALUES ($1, $2, $3, $4))
			UPDATE heddle_sessions SET inbox = $2, last_unread = $2, changes = changes + 1 WHERE serial = $1`,
			head.Serial, receipt.Entry.N, column.Bytes([]byte(key)), column.Bytes(data))
		return err
	})
	if err != nil {
		return journal.Receipt{}, err
	}
	if !receipt.Duplicate {
		s.announce(id, notice)
	}
	return receipt, nil
}
