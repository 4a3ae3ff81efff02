package transfer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/heddle/heddle/internal/storage/shortcut"
	"github.com/heddle/heddle/internal/text/clip"
	"github.com/heddle/heddle/journal"
)

// undoTimeout is how long a failed import may take to remove what it has stored.
const undoTimeout = time.Minute

// Restored is a session that has been read from an export and screened, and is not stored yet.
type Restored struct {
	Store journal.Store
	Head  journal.Head
	Draft Draft
	Inbox []QueuedEntry
	// Data and Jobs are set by [Restored.AddItems].
	Data, Jobs []journal.Item
}

// AddItems checks the plugins' data and the jobs in the session's header, and takes them.
func (r *Restored) AddItems(header Header) error {
	id := r.Head.ID
	for _, item := range header.Data {
		if name := item.Space + item.Key; !strings.HasPrefix(item.Space, pluginSpaces) || item.Key == "" || item.Value == nil || clip.Clean(name) != name {
			return invalidf("the export is damaged: %.140q in %.140q is not a plugin's data", item.Key, item.Space)
		}
		r.Data = append(r.Data, journal.Item{Agent: id.Agent, Space: item.Space, Key: item.Key, Owner: id.Session, Value: item.Value})
	}
	for _, job := range header.Jobs {
		item, err := job.Item(id.Agent)
		if err != nil {
			return InvalidError{err}
		}
		if sessionOf(job.Spec) != id.Session {
			return invalidf("the export is damaged: job %.140q is not for session %q", job.ID, id.Session)
		}
		r.Jobs = append(r.Jobs, item)
	}
	return nil
}

// TakenError says what an import would have replaced.
type TakenError struct{ what string }

func (e TakenError) Error() string { return e.what + " already exists" }

// Restore stores sessions, each of which comes after its parent, and all that comes with them. No
// transaction spans them, so it looks for what is in the way first, and after a failure removes what it stored.
func Restore(ctx context.Context, sessions []*Restored) error {
	for _, r := range sessions {
		if err := r.check(ctx, len(sessions) > 1); err != nil {
			return err
		}
	}
	var done restoration
	err := done.store(ctx, sessions)
	if err == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), undoTimeout)
	defer cancel()
	if undoErr := done.undo(ctx); undoErr != nil {
		return fmt.Errorf("%w; a part of the import is left, so delete session %q: %v", err, sessions[0].Head.ID.Session, undoErr) //nolint:errorlint // the first failure is the cause
	}
	return err
}

func (r *Restored) check(ctx context.Context, inFamily bool) error {
	if err := r.Draft.folded.Check(); err != nil {
		return InvalidError{err}
	}
	if _, ok := shortcut.Of[journal.Eraser](r.Store); !ok && (inFamily || len(r.Data)+len(r.Jobs) > 0) {
		return invalidf("the store takes no export with children, jobs or plugins' data, since it is no journal.Eraser")
	}
	if _, err := r.Store.Head(ctx, r.Head.ID); err == nil {
		return TakenError{fmt.Sprintf("session %q", r.Head.ID.Session)}
	} else if !errors.Is(err, journal.ErrNotFound) {
		return err
	}
	for _, item := range slices.Concat(r.Data, r.Jobs) {
		found, err := r.Store.Items(ctx, journal.ItemQuery{Agent: item.Agent, Space: item.Space, Key: item.Key})
		if err != nil {
			return err
		}
		if len(found) > 0 {
			return taken(item)
		}
	}
	return nil
}

func taken(item journal.Item) error {
	if strings.HasPrefix(item.Space, pluginSpaces) {
		return TakenError{fmt.Sprintf("the value of %q in %s", item.Key, item.Space)}
	}
	return TakenError{fmt.Sprintf("job %q", item.Key)}
}

// restoration is what has been stored so far.
type restoration struct {
	sessions []*Restored
	// unowned has the jobs that do not go with a session.
	unowned []storedItem
}

type storedItem struct {
	store journal.Store
	item  journal.Item
}

// store leaves input and jobs until last, since a worker may take them up at once.
func (done *restoration) store(ctx context.Context, sessions []*Restored) error {
	for _, r := range sessions {
		if err := r.Draft.Create(ctx, r.Store, r.Head); errors.Is(err, journal.ErrExists) {
			return TakenError{fmt.Sprintf("session %q", r.Head.ID.Session)}
		} else if err != nil {
			return err
		}
		done.sessions = append(done.sessions, r)
		if err := done.put(ctx, r.Store, r.Data); err != nil {
			return err
		}
	}
	for _, r := range sessions {
		for _, queued := range r.Inbox {
			if _, err := r.Store.Submit(ctx, r.Head.ID, queued.Key, func(journal.Head, []journal.Entry) ([]byte, error) { return queued.Entry, nil }); err != nil {
				return err
			}
		}
	}
	for _, r := range sessions {
		if err := done.put(ctx, r.Store, r.Jobs); err != nil {
			return err
		}
	}
	return nil
}

func (done *restoration) put(ctx context.Context, store journal.Store, items []journal.Item) (err error) {
	for _, item := range items {
		if item.Version, err = store.PutItem(ctx, item); errors.Is(err, journal.ErrStale) {
			return taken(item)
		} else if err != nil {
			return err
		}
		if item.Owner == "" {
			done.unowned = append(done.unowned, storedItem{store, item})
		}
	}
	return nil
}

func (done *restoration) undo(ctx context.Context) (problems error) {
	for _, job := range done.unowned {
		job.item.Value = nil
		_, err := job.store.PutItem(ctx, job.item)
		problems = errors.Join(problems, err)
	}
	for _, r := range slices.Backward(done.sessions) {
		problems = errors.Join(problems, r.erase(ctx))
	}
	return problems
}

func (r *Restored) erase(ctx context.Context) error {
	eraser, ok := shortcut.Of[journal.Eraser](r.Store)
	if !ok {
		return errors.New("the store is no journal.Eraser")
	}
	family, err := eraser.Family(ctx, r.Head.ID)
	if err != nil {
		return err
	}
	if len(family) > 1 { // a child may have been imported earlier, on its own
		return fmt.Errorf("session %q has children, which would go with it", r.Head.ID.Session)
	}
	if err := eraser.Erase(ctx, r.Head.ID); err != nil {
		return err
	}
	return eraser.Scrub(ctx)
}
