package heddle

import (
	"context"
	"errors"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/internal/text/clip"
	"github.com/heddle/heddle/journal"
)

const (
	maxTitleChars = 200
	// renamePatience bounds the wait for the session's writer, which may be in the very hook that renames it.
	renamePatience = 5 * time.Second
)

// Rename gives the session a title of 1 to 200 characters, which is put on one line. It works during
// a run, and a rewind does not undo it. It returns once lists have the title or, if the session's
// writer is held up, after five seconds. The title is stored by then, and shows when that goes on.
func (s *Session) Rename(ctx context.Context, title string) error {
	isBlank := func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) || r == '\ufeff' }
	title = clip.Clean(strings.Join(strings.FieldsFunc(title, isBlank), " "))
	if n := utf8.RuneCountInString(title); n == 0 || n > maxTitleChars {
		return errorf(CodeInvalid, "a title has 1 to %d characters, and this one has %d", maxTitleChars, n)
	}
	if s.agent.isClosing() {
		return ErrClosed
	}
	receipt, err := s.submit(ctx, "", func(journal.Head, event.Inbox) (*event.Entry, error) {
		return &event.Entry{Format: 2, Rename: &event.Renamed{Title: title}}, nil
	})
	if err != nil || s.hook != nil {
		return err
	}
	patient, cancel := context.WithTimeout(ctx, renamePatience)
	defer cancel()
	if err = s.agent.live.AwaitEdit(patient, s.ID(), receipt.Entry.N); patient.Err() != nil || errors.Is(err, ErrClosed) {
		return ctx.Err()
	}
	return s.describe(err)
}
