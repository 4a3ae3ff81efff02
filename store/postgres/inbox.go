package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/store/internal/column"
)

// selectInbox returns the columns of an inbox as seen from the mark in two arguments.
func selectInbox(serial, number string) string {
	after := ` FROM heddle_entries WHERE serial = s.serial AND n > CASE s.serial WHEN ` + serial + ` THEN ` + number + `::bigint ELSE 0 END ORDER BY n)`
	return selectHead + `, ARRAY(SELECT n FROM heddle_entries WHERE serial = s.serial ORDER BY n),
		ARRAY(SELECT key` + after + `, ARRAY(SELECT data` + after
}

// scanInbox scans the columns of selectInbox, and then any more.
func scanInbox(row pgx.Row, more ...any) (head column.Row, tail journal.Tail, err error) {
	var numbers []int64
	var keys, data [][]byte
	if head, err = scanHead(row, append([]any{&numbers, &keys, &data}, more...)...); err != nil {
		return head, tail, err
	}
	earlier := len(numbers) - len(keys)
	tail = journal.Tail{Earlier: numbers[:earlier], Next: journal.Mark{Serial: head.Serial, Inbox: head.Inbox}}
	for i, n := range numbers[earlier:] {
		tail.Entries = append(tail.Entries, journal.Entry{N: n, Key: string(keys[i]), Data: data[i]})
	}
	return head, tail, nil
}

// Inbox implements [journal.Store].
func (s *Store) Inbox(ctx context.Context, id journal.ID) (journal.Head, []journal.Entry, error) {
	head, tail, err := s.InboxAfter(ctx, id, journal.Mark{})
	return head, tail.Entries, err
}

// InboxAfter implements [journal.InboxTailer].
func (s *Store) InboxAfter(ctx context.Context, id journal.ID, mark journal.Mark) (_ journal.Head, tail journal.Tail, err error) {
	var head column.Row
	err = s.lookUp(ctx, selectInbox("$3", "$4")+fromSession, idArgs(id, mark.Serial, mark.Inbox), func(row pgx.Row) (err error) {
		head, tail, err = scanInbox(row)
		return err
	})
	return head.Head, tail, err
}

// lockInbox locks a session and returns it as it then is, with the last record that has the key.
func lockInbox(ctx context.Context, conn *pgx.Conn, id journal.ID, mark journal.Mark, key string) (head column.Row, tail journal.Tail, seq int64, err error) {
	// A statement that waited for the lock would still see the other tables as they were before.
	var batch pgx.Batch
	batch.Queue(`SELECT serial`+fromSession+` FOR NO KEY UPDATE`, idArgs(id)...).QueryRow(func(row pgx.Row) error { return row.Scan(nil) })
	batch.Queue(selectInbox("$4", "$5")+`, `+seqOfKey+fromSession, idArgs(id, hash(key), mark.Serial, mark.Inbox)...).QueryRow(func(row pgx.Row) (err error) {
		head, tail, err = scanInbox(row, &seq)
		return err
	})
	err = conn.SendBatch(ctx, &batch).Close()
	return head, tail, seq, orRefuse(err, journal.ErrNotFound)
}

// Submit implements [journal.Store].
func (s *Store) Submit(ctx context.Context, id journal.ID, key string, admit func(journal.Head, []journal.Entry) ([]byte, error)) (journal.Receipt, error) {
	return s.SubmitAfter(ctx, id, journal.Mark{}, key, func(head journal.Head, tail journal.Tail) ([]byte, error) { return admit(head, tail.Entries) })
}

// SubmitAfter implements [journal.InboxTailer].
func (s *Store) SubmitAfter(ctx context.Context, id journal.ID, mark journal.Mark, key string, admit func(journal.Head, journal.Tail) ([]byte, error)) (journal.Receipt, error) {
	var receipt journal.Receipt
	var notice journal.Notice
	err := s.transact(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		head, tail, seq, err := lockInbox(ctx, conn, id, mark, key)
		if err != nil {
			return err
		}
		if head.Archived {
			return refusal{journal.ErrArchived}
		}
		if receipt = column.EntryWithKey(tail.Entries, key); !receipt.Duplicate && key != "" && seq != 0 {
			receipt = journal.Receipt{Seq: seq, Duplicate: true}
		}
		if receipt.Duplicate {
			return nil
		}
		data, err := admit(head.Head, tail)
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
