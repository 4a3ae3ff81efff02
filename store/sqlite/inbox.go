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

// inbox reads a session and its entries in one statement, so it needs no transaction.
func (c *conn) inbox(id journal.ID) (head column.Row, entries []journal.Entry, err error) {
	rows, err := collect(c, func(row scanner) (column.Row, error) {
		var address sql.NullInt64
		var key sql.NullString
		var data []byte
		head, err := scanHead(row, &address, &key, &data)
		if address.Valid {
			entries = append(entries, journal.Entry{N: address.Int64 & maxNumber, Key: key.String, Data: data})
		}
		return head, err
	}, selectInbox, id.Agent, id.Session)
	if err == nil && len(rows) == 0 {
		err = refusal{journal.ErrNotFound}
	}
	if err != nil {
		return head, nil, err
	}
	return rows[0], entries, nil
}

// Inbox implements [journal.Store].
func (s *Store) Inbox(ctx context.Context, id journal.ID) (_ journal.Head, entries []journal.Entry, err error) {
	var row column.Row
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
		removed, err := c.affect(`DELETE FROM entries WHERE address = ?`, address(session.serial, n))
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
		head, entries, err := c.inbox(id)
		if err != nil {
			return err
		}
		if head.Archived {
			return refusal{journal.ErrArchived}
		}
		if receipt, err = c.duplicate(head.Serial, entries, key); err != nil || receipt.Duplicate {
			return err
		}
		data, err := callAdmit(admit, head.Head, entries)
		if err != nil {
			return refusal{err}
		}
		receipt.Entry = journal.Entry{N: head.Inbox + 1, Key: key, Data: data}
		notice = journal.Notice{Seq: head.Seq, Inbox: head.Inbox + 1, Phase: head.Phase, Run: head.Run}
		return c.addEntry(head.Serial, isBusy(head.Status, int64(len(entries))), receipt.Entry)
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

// duplicate returns the receipt for a key that an entry or a record already has, if any does.
func (c *conn) duplicate(serial int64, entries []journal.Entry, key string) (receipt journal.Receipt, err error) {
	if receipt = column.EntryWithKey(entries, key); receipt.Duplicate || key == "" {
		return receipt, nil
	}
	err = c.row(`SELECT coalesce((SELECT seq FROM keys WHERE serial = ? AND key = ?), 0)`, serial, key).Scan(&receipt.Seq)
	receipt.Duplicate = receipt.Seq != 0
	return receipt, err
}

func (c *conn) addEntry(serial int64, wasBusy bool, entry journal.Entry) error {
	if entry.N > maxNumber {
		return errOutOfNumbers
	}
	err := c.exec(`INSERT INTO entries VALUES (?, ?, ?)`, address(serial, entry.N), entry.Key, column.Bytes(entry.Data))
	if err != nil {
		return err
	}
	if err := c.setBusy(serial, wasBusy, true); err != nil {
		return err
	}
	return c.exec(`UPDATE sessions_v2 SET inbox = ?, unread = unread + 1, changes = changes + 1 WHERE serial = ?`, entry.N, serial)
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
