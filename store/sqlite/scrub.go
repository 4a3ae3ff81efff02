package sqlite

import (
	"bytes"
	"context"
	"database/sql"
	"encoding/binary"
	"slices"
	"sync"
	"sync/atomic"
)

// The secure_delete setting zeroes a deleted row where it lies, and misses two
// kinds of copy: old pages in the write-ahead log, and the bytes left in the
// middle of a page whose rows SQLite once rearranged. Scrubbing removes both.
// It is far cheaper than VACUUM, which would block writers and rewrite the file.
type scrubber struct {
	requests atomic.Int64
	mu       sync.Mutex
	// served is the number of the last request that a finished scrub covered.
	served int64
}

// scrubStride is how many pages one transaction of a scrub looks at.
const scrubStride = 2048

// scrub removes what is left of the rows that were deleted before it was called.
func (s *Store) scrub(ctx context.Context) error {
	request := s.scrubber.requests.Add(1)
	s.scrubber.mu.Lock()
	defer s.scrubber.mu.Unlock()
	if request <= s.scrubber.served {
		return nil
	}
	last := s.scrubber.requests.Load()
	if err := s.clearGaps(ctx); err != nil {
		return err
	}
	if err := s.withWriter(ctx, (*conn).emptyLog); err != nil {
		return err
	}
	s.scrubber.served = last
	return nil
}

// withWriter calls use with the writing connection, outside any transaction.
func (s *Store) withWriter(ctx context.Context, use func(*conn) error) error {
	return s.wrapError(retryLocked(ctx, func() error { return s.withConn(ctx, s.writer, use) }))
}

func (c *conn) emptyLog() error {
	var blocked bool
	var pages, moved int
	err := c.row(`PRAGMA wal_checkpoint(TRUNCATE)`).Scan(&blocked, &pages, &moved)
	if err == nil && blocked {
		return errReaders
	}
	return err
}

// pageCount also reports whether b-tree pages can be told from others by their
// first byte. Other pages start with a page number, which below 2^25 starts with 0
// or 1, but auto_vacuum adds pages that can start with anything.
func (c *conn) pageCount() (pages int64, distinct bool, err error) {
	var autoVacuum int
	err = c.row(`SELECT page_count, auto_vacuum FROM pragma_page_count, pragma_auto_vacuum`).Scan(&pages, &autoVacuum)
	return pages, pages < 1<<25 && autoVacuum == 0, err
}

func (s *Store) clearGaps(ctx context.Context) error {
	var pages int64
	var distinct bool
	err := s.read(ctx, func(c *conn) (err error) {
		pages, distinct, err = c.pageCount()
		return err
	})
	// Page 1 holds only the schema.
	for first := int64(2); first <= pages && distinct && err == nil; first += scrubStride {
		var toClear []int64
		err = s.read(ctx, func(c *conn) (err error) {
			toClear, err = c.pagesToClear(first, first+scrubStride-1)
			return err
		})
		if err == nil && len(toClear) > 0 {
			err = s.write(ctx, func(c *conn) (err error) {
				if _, distinct, err = c.pageCount(); err != nil || !distinct {
					return err
				}
				return c.clearPages(toClear)
			})
		}
	}
	if err != nil || distinct {
		return err
	}
	return s.withWriter(ctx, func(c *conn) error {
		return c.exec(`PRAGMA temp_store = FILE; VACUUM; PRAGMA temp_store = MEMORY`)
	})
}

// pagesToClear returns the pages in a range whose unallocated bytes are not all zero.
func (c *conn) pagesToClear(first, last int64) ([]int64, error) {
	pages, err := collect(c, func(row scanner) (number int64, err error) {
		var page sql.RawBytes
		if err := row.Scan(&number, &page); err != nil {
			return 0, err
		}
		if unused := gap(page); bytes.Count(unused, []byte{0}) == len(unused) {
			return 0, nil
		}
		return number, nil
	}, `WITH RECURSIVE range (n) AS (SELECT ?1 UNION ALL SELECT n + 1 FROM range WHERE n < min(?2, (SELECT page_count FROM pragma_page_count)))
		SELECT pgno, data FROM range CROSS JOIN sqlite_dbpage ON pgno = n`, first, last)
	return slices.DeleteFunc(pages, func(number int64) bool { return number == 0 }), err
}

func (c *conn) clearPages(numbers []int64) error {
	for _, number := range numbers {
		var page []byte
		if err := c.row(`SELECT data FROM sqlite_dbpage WHERE pgno = ?`, number).Scan(&page); err != nil {
			return err
		}
		clear(gap(page))
		if err := c.exec(`UPDATE sqlite_dbpage SET data = ? WHERE pgno = ?`, page, number); err != nil {
			return err
		}
	}
	return nil
}

// gap returns the unallocated bytes between a b-tree page's cell pointers and
// its cells, or nil for any other page. The layout is that of SQLite's file format.
func gap(page []byte) []byte {
	var header int
	switch page[0] {
	case 0x02, 0x05: // interior
		header = 12
	case 0x0a, 0x0d: // leaf
		header = 8
	default:
		return nil
	}
	start := header + 2*int(binary.BigEndian.Uint16(page[3:]))
	end := int(binary.BigEndian.Uint16(page[5:]))
	if start > end || end > len(page) {
		return nil
	}
	return page[start:end]
}
