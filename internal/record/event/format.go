package event

import (
	"errors"
	"fmt"

	"github.com/heddle/heddle/internal/text/clip"
	"github.com/heddle/heddle/internal/text/jsonx"
	"github.com/heddle/heddle/model"
)

// A session's format is the oldest whose readers understand all of it. It starts
// at FirstFormat, and rises with the first event that needs more.
const (
	FirstFormat = 1
	// Format is the newest that this version reads.
	Format = 2
)

// ErrNewer means that a newer version has written to a session. This one must
// then change neither its journal nor its inbox.
var ErrNewer = errors.New("it needs a newer version of Heddle")

// CheckFormat returns [ErrNewer] for a format that this version cannot read.
func CheckFormat(format int) error {
	if format > Format {
		return fmt.Errorf("%w: it has format %d, and this version reads up to %d", ErrNewer, format, Format)
	}
	return nil
}

// MinFormat returns the oldest format whose readers understand the event.
func (e *Event) MinFormat() int {
	switch {
	case e.Created != nil:
		return max(e.Format, e.Created.Format)
	case e.Reopened != nil, e.Retrying != nil, e.Postponed != nil, e.CallUndone != nil, e.Omitted != nil,
		e.Called != nil, e.StepStarted != nil, e.StepEnded != nil, e.CallPaused != nil, e.Signaled != nil, e.Claimed != nil, e.Lapsed != nil,
		e.Rewound != nil, e.Renamed != nil, e.Background != "", e.CallEnded != nil && e.CallEnded.Detached != "", e.CallWaiting != nil && e.CallWaiting.Step != "":
		return max(e.Format, 2)
	case e.HandedOff != nil, e.CallEnded != nil && e.CallEnded.Transfer != "":
		return max(e.Format, 2)
	case e.Input != nil:
		return max(e.Format, FormatOf(e.Input.Tools))
	default:
		return e.Format
	}
}

// FormatOf returns the format that external tools need, or zero if any will do.
func FormatOf(tools []model.Tool) int {
	for _, t := range tools {
		if t.Idempotent || t.Background || t.TimeoutSeconds != 0 || t.Permission != "" {
			return 2
		}
	}
	return 0
}

// checkNewer looks at data that did not decode as a usable T. It returns
// [ErrNewer] if a newer version wrote it, and nil if it is only damaged.
func checkNewer[T Event | Entry](data []byte) error {
	var marks struct {
		Format  int `json:"format"`
		Created struct {
			Format int `json:"format"`
		} `json:"created"`
	}
	if jsonx.Unmarshal(data, &marks) != nil {
		return nil
	}
	if err := CheckFormat(max(marks.Format, marks.Created.Format)); err != nil {
		return err
	}
	if name := jsonx.UnknownName(data, new(T)); name != "" {
		return fmt.Errorf("%w: it holds a record of the unknown kind %q", ErrNewer, clip.Head(name, 40))
	}
	return nil
}
