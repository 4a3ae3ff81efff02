package sqlite

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"slices"

	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/store/internal/column"
)

// selectInbox has a row for each entry after the mark in ?3 and ?4, or one row if there is none. The
// numbers of the others follow from their count if the inbox has no gaps, and are listed only if it has.
const selectInbox = `SELECT ` + headColumns + `, address, key, data, unread,
		CASE WHEN serial = ?3 AND EXISTS (SELECT 1 FROM entries WHERE address BETWEEN serial << 32 AND serial << 32 | (inbox - unread))
		THEN (SELECT json_group_array(address & 0xffffffff) FROM entries WHERE address BETWEEN ?3 << 32 AND ?3 << 32 | ?4) END
	FROM sessions_v2 LEFT JOIN entries ON address BETWEEN (serial << 32) + iif(serial = ?3, ?4, 0) + 1 AND serial << 32 | 0xffffffff
	WHERE agent = ?1 AND session = ?2 ORDER BY address`

// inbox reads a session and its entries in one statement, so it needs no transaction.
func (c *conn) inbox(id journal.ID, mark journal.Mark) (head column.Row, tail journal.Tail, err error) {
	var unread int64
	var listed []byte
	rows, err := collect(c, func(row scanner) (column.Row, error) {
		var address sql.NullInt64
		var key sql.NullString
		var data []byte
		head, err := scanHead(row, &address, &key, &data, &unread, &listed)
		if address.Valid {
			tail.Entries = append(tail.Entries, journal.Entry{N: address.Int64 & maxNumber, Key: key.String, Data: data})
		}
		return head, err
	}, selectInbox, id.Agent, id.Session, mark.Serial, mark.Inbox)
	if err == nil && len(rows) == 0 {
		err = refusal{journal.ErrNotFound}
	}
	if err != nil {
		return head, journal.Tail{}, err
	}
	head = rows[0]
	tail.Next = journal.Mark{Serial: head.Serial, Inbox: head.Inbox}
	if listed != nil {
		err = json.Unmarshal(listed, &tail.Earlier)
		slices.Sort(tail.Earlier)
		return head, tail, err
	}
	tail.Earlier = make([]int64, max(0, int(unread)-len(tail.Entries)))
	for i := range tail.Earlier {
		tail.Earlier[i] = head.Inbox - unread + 1 + int64(i)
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
	var row column.Row
	err = s.read(ctx, func(c *conn) (err error) {
		row, tail, err = c.inbox(id, mark)
		return err
	})
	return row.Head, tail, err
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
	return s.SubmitAfter(ctx, id, journal.Mark{}, key, func(head journal.Head, tail journal.Tail) ([]byte, error) { return admit(head, tail.Entries) })
}

// SubmitAfter implements [journal.InboxTailer].
func (s *Store) SubmitAfter(ctx context.Context, id journal.ID, mark journal.Mark, key string, admit func(journal.Head, journal.Tail) ([]byte, error)) (journal.Receipt, error) {
	var receipt journal.Receipt
	var notice journal.Notice
	err := s.write(ctx, func(c *conn) error {
		head, tail, err := c.inbox(id, mark)
		if err != nil {
			return err
		}
		if head.Archived {
			return refusal{journal.ErrArchived}
		}
		if receipt, err = c.duplicate(head.Serial, tail.Entries, key); err != nil || receipt.Duplicate {
			return err
		}
		data, err := callAdmit(admit, head.Head, tail)
		if err != nil {
			return refusal{err}
		}
		receipt.Entry = journal.Entry{N: head.Inbox + 1, Key: key, Data: data}
		notice = journal.Notice{Seq: head.Seq, Inbox: head.Inbox + 1, Phase: head.Phase, Run: head.Run}
		return c.addEntry(head.Serial, isBusy(head.Status, int64(len(tail.Earlier)+len(tail.Entries))), receipt.Entry)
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

func callAdmit(admit func(journal.Head, journal.Tail) ([]byte, error), head journal.Head, tail journal.Tail) (data []byte, err error) {
	defer func() {
		if value := recover(); value != nil {
			err = admitPanic{value}
		}
	}()
	return admit(head, tail)
}
