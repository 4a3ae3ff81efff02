package wire

import (
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/heddle/heddle/model"
)

// maxBlocks limits the parts of a reply, which cost memory and time even if they are empty.
const maxBlocks = 1 << 16

var errNoProgress = errors.New("the reply made no progress")

// Count adds n bytes to the size of the reply. Growth shows that the reply is making progress.
func (d *Draft) Count(n int) { d.size += max(n, 0) }

// Set gives a block's field a value, unless that is empty, and counts its growth.
func (d *Draft) Set(field *string, value string) {
	if value != "" {
		d.Count(len(value) - len(*field))
		*field = value
	}
}

// checkSize returns the failure of a reply that has gone past a limit.
func (d *Draft) checkSize() error {
	var message string
	switch {
	case d.size > d.maxSize:
		message = fmt.Sprintf("the reply is larger than the limit of %d bytes, which max_reply_bytes (in Go, MaxReplyBytes) raises", d.maxSize)
	case len(d.blocks) > maxBlocks:
		message = fmt.Sprintf("the reply has more than %d parts", maxBlocks)
	default:
		return nil
	}
	return &model.Error{Failure: model.FailureReplyTooLarge, Message: message}
}

// progressReader fails once its source has gone on for too long without adding to
// the draft. The consumer runs only when the draft grows, so its time does not count.
type progressReader struct {
	source  io.Reader
	draft   *Draft
	timeout time.Duration
	// size is the draft's, as first seen at the time since.
	size  int
	since time.Time
}

func requireProgress(source io.Reader, draft *Draft, timeout time.Duration) io.Reader {
	return &progressReader{source, draft, timeout, draft.size, time.Now()}
}

func (r *progressReader) Read(p []byte) (int, error) {
	if r.draft.size > r.size {
		r.size, r.since = r.draft.size, time.Now()
	} else if time.Since(r.since) >= r.timeout {
		return 0, errNoProgress
	}
	return r.source.Read(p)
}
