package heddle_test

import (
	"context"
	"errors"
	"path/filepath"
	"testing"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/store/sqlite"
)

var errVetoed = errors.New("vetoed")

// vetoingStore knows only the methods of journal.Store, but inherits SQLite's others.
type vetoingStore struct{ *sqlite.Store }

func (vetoingStore) Submit(context.Context, journal.ID, string, func(journal.Head, []journal.Entry) ([]byte, error)) (journal.Receipt, error) {
	return journal.Receipt{}, errVetoed
}

func (vetoingStore) Delete(context.Context, journal.ID, bool) error { return errVetoed }

func TestAWrapperOfAConcreteStoreIsNotBypassed(t *testing.T) {
	store := expect.Value(sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "heddle.db"), sqlite.Options{}))(t)
	t.Cleanup(func() { _ = store.Close() })
	h := start(t, heddle.Options{Model: heddletest.Always(say("done")), Store: vetoingStore{store}})
	expect.Equal(t, errors.Is(errorOf(h.session.Prompt(h.ctx, heddle.Text("go"))), errVetoed), true, "whether Submit was called")
	expect.NoError(t, h.agent.Sessions().Archive(h.ctx, h.session.ID()))
	expect.Equal(t, errors.Is(errorOf(h.agent.Sessions().CleanArchive(h.ctx)), errVetoed), true, "whether Delete was called")
}
