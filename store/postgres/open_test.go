package postgres

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/heddle/heddle/internal/storage/pgformat"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/internal/testkit/pgtest"
	"github.com/heddle/heddle/journal"
)

func TestNodesStartTogether(t *testing.T) {
	url := pgtest.URL(t)
	var all sync.WaitGroup
	for range 6 {
		all.Go(func() {
			s, err := Open(t.Context(), url, Options{LeaseTTL: time.Hour})
			if err == nil {
				err = s.Close()
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	all.Wait()
	createSession(t, open(t, url), "s")
}

func TestMigrations(t *testing.T) {
	url := pgtest.URL(t)
	s := open(t, url)
	upgrade := func(steps ...string) error {
		return pgformat.Migrate(t.Context(), s.pool, "heddle_format", slices.Concat(migrations, steps))
	}
	wantError(t, upgrade("CREATE TABLE added ()", "nonsense"), fmt.Sprint("format ", len(migrations)+2))
	expect.NoError(t, upgrade("CREATE TABLE added ()"))

	const state = `SELECT (SELECT count(*) FROM pg_class) || ' ' || string_agg(version || ' ' || xmin, ' ') FROM heddle_format`
	before := ask[string](t, s, state)
	_, err := Open(t.Context(), url, Options{})
	wantError(t, err, fmt.Sprint("has format ", len(migrations)+1))
	if after := ask[string](t, s, state); after != before {
		t.Errorf("a newer database went from %s to %s", before, after)
	}
}

func TestSchemasHoldSeparateStores(t *testing.T) {
	url := pgtest.URL(t)
	s := open(t, url)
	execute(t, s, `CREATE SCHEMA staging`)
	staging := open(t, url+"&search_path=staging")
	createSession(t, s, "s")
	createSession(t, staging, "s")
	if s.channel == staging.channel {
		t.Error("the stores share a channel")
	}
}

func TestDatabaseDefaultsCannotWeakenTheStore(t *testing.T) {
	s := open(t, pgtest.URL(t)+"&synchronous_commit=off&default_transaction_isolation=serializable")
	if got := ask[string](t, s, `SELECT current_setting('synchronous_commit') || ', ' || current_setting('transaction_isolation')`); got != "on, read committed" {
		t.Error(got)
	}
}

func TestReadOnlyDatabase(t *testing.T) {
	url := pgtest.URL(t)
	id := createSession(t, open(t, url), "s")
	s := open(t, url+"&default_transaction_read_only=on")
	_, err := s.Head(t.Context(), id)
	expect.NoError(t, err)
	_, err = s.Submit(t.Context(), id, "", admitAll)
	wantError(t, err, "read-only")
	if errors.Is(err, ErrOutcomeUnknown) || errors.Is(err, journal.ErrNotFound) {
		t.Error(err)
	}
}

func TestBadOptions(t *testing.T) {
	_, err := Open(t.Context(), "", Options{})
	wantError(t, err, "empty")
	_, err = Open(t.Context(), "", Options{LeaseTTL: 8})
	wantError(t, err, "LeaseTTL is 8ns")
}

func TestMalformedURLShowsNoPassword(t *testing.T) {
	for given, want := range map[string]string{
		"postgres://user:hunter@hunter@host/db":                  "percent-encoded",
		"postgres://user:12/hunter@host/db":                      "percent-encoded",
		"postgres://user:12?hunter@host/db":                      "percent-encoded",
		"postgres://user:12#hunter@host/db":                      "percent-encoded",
		"postgres://user:hunter%zzhunter@host/db":                "percent-encoded",
		"mysql://user:hunter@host/db?x=y":                        "postgres://",
		"user:hunter@host/db":                                    "postgres://",
		"host=h password='hunter":                                "malformed",
		"host=h password=hunter hunter":                          "malformed",
		"host=h password=hunter hunter sslmode=disable":          "malformed",
		"postgres://user:hunter@host/db?sslmode=sometimes":       "sslmode",
		"postgres://host/db?password=hunter&connect_timeout=x":   "connect_timeout",
		"postgres://user:hunter@host/db?pool_max_conns=too_many": "pool_max_conns",
	} {
		if _, err := parse(given); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter") {
			t.Errorf("%s gave %v, want %q and no password", given, err, want)
		}
	}
	for _, given := range []string{"postgresql://user:a%40b@host/db", "postgres://host/db?user=me@example.com", "host=h password='a@b/c'"} {
		if _, err := parse(given); err != nil {
			t.Errorf("%s gave %v", given, err)
		}
	}
}

func TestFailedConnectionShowsNoPassword(t *testing.T) {
	database := pgtest.URL(t)
	unreachable := newRelay(t, database)
	unreachable.down.Store(true)
	address, err := url.Parse(database)
	expect.NoError(t, err)
	password, _ := address.User.Password()
	for given, want := range map[string]string{
		strings.Replace(database, password, password+"x", 1): "password authentication failed",
		strings.Replace(database, "/test", "/absent", 1):     "does not exist",
		unreachable.url: "failed to connect",
	} {
		_, err := Open(t.Context(), given, Options{})
		wantError(t, err, want)
		if strings.Contains(err.Error(), password) {
			t.Error(err)
		}
	}
}
