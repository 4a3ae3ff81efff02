package transfer

import (
	"encoding/gob"
	"fmt"
	"io"
	"math"
	"os"

	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/journal"
)

// spool keeps records in a temporary file.
type spool struct {
	file    *os.File
	encoder *gob.Encoder
	count   int
	// named is set while the file has a name. Windows cannot remove an open file.
	named bool
}

func newSpool() (*spool, error) {
	file, err := os.CreateTemp("", "heddle-session-")
	if err != nil {
		return nil, spoolError(err)
	}
	// Without a name, the file leaves no text behind if the process is killed.
	return &spool{file: file, encoder: gob.NewEncoder(file), named: os.Remove(file.Name()) != nil}, nil
}

func spoolError(err error) error {
	return fmt.Errorf("a copy of a session over %d MiB needs room in the temporary folder: %w", heldBytes>>20, err)
}

func (s *spool) add(records []journal.Record) error {
	for _, record := range records {
		if err := s.encoder.Encode(record); err != nil {
			return spoolError(err)
		}
		s.count++
	}
	return nil
}

// pages yields all the records, each time from the first.
func (s *spool) pages(yield func([]journal.Record, error) bool) {
	decoder := gob.NewDecoder(io.NewSectionReader(s.file, 0, math.MaxInt64))
	for left := s.count; left > 0; {
		var page []journal.Record
		for size := 0; left > 0 && size < event.PageBytes; left-- {
			var record journal.Record
			if err := decoder.Decode(&record); err != nil {
				yield(nil, spoolError(err))
				return
			}
			page, size = append(page, record), size+len(record.Data)
		}
		if !yield(page, nil) {
			return
		}
	}
}

func (s *spool) close() {
	s.file.Close()
	if s.named {
		_ = os.Remove(s.file.Name()) // the session is stored or refused either way
	}
}
