package sqlite

import (
	"context"
	"database/sql"
	"errors"

	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/store/internal/column"
)

const selectInbox = `SELECT ` + headColumns + `, address, key, data
	FROM sessions_v2 LEFT JOIN entries ON address BETWEEN serial << 32 AND serial << 32 | 0xffffffff
	WHERE agent = ? AND session = ? ORDER BY address`

// inbox is one statement, and so needs no transaction.
func (c *conn) inbox(id journal.ID) (headRow, []journal.Entry, error) {
	var entries []journal.Entry
	heads, err := collect(c, func(row scanner) (headRow, error) {
		var address sql.NullInt64
		var key sql.NullString
		var data []byte
		head, err := scanHeadWith(row, &address, &key, &data)
		if address.Valid {
			entries = append(entries, journal.Entry{N: address.Int64 & maxNumber, Key: key.String, Data: data})
		}
		return head, err
	}, selectInbox, id.Agent, id.Session)
	if err == nil && len(heads) == 0 {
		err = refusal{journal.ErrNotFound}
	}
	if err != nil {
		return headRow{}, nil, err
	}
	return heads[0], entries, nil
}

// Inbox implements [journal.Store].
func (s *Store) Inbox(ctx context.Context, id journal.ID) (_ journal.Head, entries []journal.Entry, err error) {
	var row headRow
	err = s.read(ctx, func(c *conn) (err error) {
		row, entries, err = c.inbox(id)
		return err
	})
	return row.Head, entries, err
}

// consume removes entries and returns how many are left.
func (c *conn) consume(session state, numbers []int64) (unread int64, err error) {
	unread = session.unread
	for _, n := range numbers {
		if n < 1 || n > session.inbox {
			continue
		}
		result, err := c.result(`DELETE FROM entries WHERE address = ?`, address(session.serial, n))
		if err != nil {
			return 0, err
		}
		removed, err := result.RowsAffected()
		if err != nil {
			return 0, err
		}
		unread -= removed
	}
	return unread, nil
}

// Submit implements [journal.Store].
func (s *Store) Submit(ctx context.Context, id journal.ID, key string, admit func(journal.Head, []journal.Entry) ([]byte, error)) (journal.Receipt, error) {
	var receipt journal.Receipt
	var notice journal.Notice
	err := s.write(ctx, func(c *conn) error {
		row, entries, err := c.inbox(id)
		if err != nil {
			return err
		}
		head, session := row.Head, row.state()
		if session.archived {
			return refusal{journal.ErrArchived}
		}
		if receipt, err = c.duplicate(session, entries, key); err != nil || receipt.Duplicate {
			return err
		}
		data, err := callAdmit(admit, head, entries)
		if err != nil {
			return refusal{err}
		}
		receipt.Entry = journal.Entry{N: head.Inbox + 1, Key: key, Data: data}
		notice = journal.Notice{Seq: head.Seq, Inbox: head.Inbox + 1, Phase: head.Phase, Run: head.Run}
		return c.addEntry(session, receipt.Entry)
	})
	if p, ok := errors.AsType[admitPanic](err); ok {
		panic(p.value)
	}
	if err != nil {
		return journal.Receipt{}, err
	}
	if !receipt.Duplicate {
		s.watcher.hub.Notify(id, notice)
	}
	return receipt, nil
}

func (c *conn) duplicate(session state, entries []journal.Entry, key string) (journal.Receipt, error) {
	if receipt := column.EntryWithKey(entries, key); receipt.Duplicate || key == "" {
		return receipt, nil
	}
	seq, err := c.find(session.serial, key)
	return journal.Receipt{Seq: seq, Duplicate: seq != 0}, err
}

func (c *conn) addEntry(session state, entry journal.Entry) error {
	if entry.N > maxNumber {
		return errOutOfNumbers
	}
	err := c.exec(`INSERT INTO entries VALUES (?, ?, ?)`, address(session.serial, entry.N), entry.Key, column.Bytes(entry.Data))
	if err != nil {
		return err
	}
	if err := c.setBusy(session, true); err != nil {
		return err
	}
	return c.exec(`UPDATE sessions_v2 SET inbox = ?, unread = unread + 1, changes = changes + 1 WHERE serial = ?`, entry.N, session.serial)
}

// admitPanic carries a panic from the goroutine that commits to the one that called Submit.
type admitPanic struct{ value any }

func (admitPanic) Error() string { return "admit panicked" }

func callAdmit(admit func(journal.Head, []journal.Entry) ([]byte, error), head journal.Head, entries []journal.Entry) (data []byte, err error) {
	defer func() {
		if value := recover(); value != nil {
			err = admitPanic{value}
		}
	}()
	return admit(head, entries)
}
