package sqlite

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"slices"

	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/store/internal/column"
)

// An address is a row id that holds a session's serial and the number of one of its records or entries.
const (
	maxSerial = math.MaxInt32
	maxNumber = math.MaxUint32
)

var errOutOfNumbers = errors.New("a file holds at most 2^31 sessions, each of 2^32 records and entries")

func address(serial, n int64) int64 { return serial<<32 | n }

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func checksum(data []byte) int64 { return int64(crc32.Checksum(data, castagnoli)) }

// addRecords numbers the records from seq+1.
func (c *conn) addRecords(serial, seq int64, records []journal.Record) error {
	if serial > maxSerial || seq+int64(len(records)) > maxNumber {
		return errOutOfNumbers
	}
	for _, record := range records {
		seq++
		if err := c.addRecord(address(serial, seq), record.Data); err != nil {
			return err
		}
		for _, key := range record.Keys {
			if err := c.exec(`INSERT OR REPLACE INTO keys VALUES (?, ?, ?)`, serial, key, seq); err != nil {
				return err
			}
		}
	}
	return nil
}

// pieceSize is the most of a record that one row holds, since writing a row copies it twice.
// It is part of the format: only a record whose row has exactly this much may have more pieces.
const pieceSize = 1 << 20

func (c *conn) addRecord(address int64, data []byte) error {
	piece := func(start int) []byte { return column.Bytes(data[start:min(start+pieceSize, len(data))]) }
	err := c.exec(`INSERT INTO records VALUES (?, ?, ?)`, address, checksum(data), piece(0))
	for start := pieceSize; start < len(data) && err == nil; start += pieceSize {
		err = c.exec(`INSERT INTO pieces VALUES (?, ?, ?)`, address, start, piece(start))
	}
	return err
}

// Read implements [journal.Store].
func (s *Store) Read(ctx context.Context, id journal.ID, after int64, limit int) (records []journal.Record, err error) {
	err = s.readSession(ctx, id, func(c *conn, session state) (err error) {
		after = min(max(after, 0), session.seq)
		count := min(int64(max(limit, 0)), session.seq-after)
		records, err = collect(c, c.scanRecord, `SELECT address, checksum, data FROM records WHERE address > ? AND address <= ? ORDER BY address`,
			address(session.serial, after), address(session.serial, after+count))
		if err == nil && int64(len(records)) != count {
			err = errRecord
		}
		if damaged(err) {
			records, err = nil, fmt.Errorf("session %q: %w", id.Session, err)
		}
		return err
	})
	return records, err
}

// scanRecord scans an address, a checksum and data, to which it adds any further pieces.
func (c *conn) scanRecord(row scanner) (record journal.Record, err error) {
	var address, sum int64
	var data []byte
	if err := row.Scan(&address, &sum, &data); err != nil {
		return record, err
	}
	if len(data) == pieceSize {
		rest, err := collect(c, scanValue[[]byte], `SELECT data FROM pieces WHERE address = ? ORDER BY start`, address)
		if err != nil {
			return record, err
		}
		data = slices.Concat(slices.Insert(rest, 0, data)...)
	}
	if checksum(data) != sum {
		return record, errRecord
	}
	return journal.Record{Seq: address & maxNumber, Data: data}, nil
}

// Find implements [journal.Store].
func (s *Store) Find(ctx context.Context, id journal.ID, key string) (seq int64, err error) {
	err = s.read(ctx, func(c *conn) error {
		return orRefuse(c.row(`SELECT coalesce((SELECT seq FROM keys WHERE serial = sessions_v2.serial AND key = ?), 0)
			FROM sessions_v2 WHERE agent = ? AND session = ?`, key, id.Agent, id.Session).Scan(&seq), journal.ErrNotFound)
	})
	return seq, err
}

// Snapshot implements [journal.Store]. One that fails its checksum counts as
// absent, since the records can replace it.
func (s *Store) Snapshot(ctx context.Context, id journal.ID) (checkpoint []byte, err error) {
	err = s.readSession(ctx, id, func(c *conn, session state) error {
		records, err := collect(c, c.scanRecord, `SELECT 0, checksum, data FROM snapshots WHERE serial = ?`, session.serial)
		if len(records) > 0 {
			checkpoint = records[0].Data
		}
		if errors.Is(err, errRecord) {
			return nil
		}
		return err
	})
	return checkpoint, err
}
