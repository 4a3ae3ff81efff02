package shortcut_test

import (
	"testing"

	"github.com/heddle/heddle/internal/storage/shortcut"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/store/postgres"
	"github.com/heddle/heddle/store/sqlite"
)

func TestOnlyAWrapperThatChoseAShortcutHasIt(t *testing.T) {
	type (
		concrete struct{ *sqlite.Store }
		nested   struct{ concrete }
		plain    struct{ journal.Store }
		chosen   struct {
			journal.Store
			journal.InboxTailer
		}
	)
	for _, c := range []struct {
		name  string
		store journal.Store
		has   bool
	}{
		{"SQLite", &sqlite.Store{}, true},
		{"PostgreSQL", &postgres.Store{}, true},
		{"concrete", concrete{}, false},
		{"a pointer to nested", &nested{}, false},
		{"plain", plain{}, false},
		{"chosen", chosen{}, true},
	} {
		_, has := shortcut.Of[journal.InboxTailer](c.store)
		expect.Equal(t, has, c.has, c.name)
	}
}
