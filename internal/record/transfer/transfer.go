// Package transfer makes sessions from events: new ones, forks and imports.
package transfer

import (
	"context"
	"errors"
	"fmt"

	"github.com/heddle/heddle/journal"
)

// InvalidError says why a request for a session is refused. Any other error is the store's or a reader's.
type InvalidError struct{ error }

func invalidf(format string, args ...any) error { return InvalidError{fmt.Errorf(format, args...)} }

// CheckNotAncestor refuses to let a copy of a child take the id of an ancestor
// that is missing from the store, since the copy would then descend from itself.
func CheckNotAncestor(ctx context.Context, store journal.Store, id, ancestor journal.ID) error {
	for ancestor != (journal.ID{}) {
		head, err := store.Head(ctx, ancestor)
		switch {
		case err == nil:
			ancestor = head.Parent
		case !errors.Is(err, journal.ErrNotFound):
			return err
		case ancestor == id:
			return invalidf("the session descends from %q, and so cannot have that id", id.Session)
		default:
			return nil
		}
	}
	return nil
}
