package postgres

import (
	"fmt"
	"runtime"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/heddle/heddle/internal/storage/pgformat"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/internal/testkit/pgtest"
	"github.com/heddle/heddle/journal"
)

func largeRecordAt(seq int64, size int) journal.Commit {
	return journal.Commit{Records: []journal.Record{{Seq: seq, Data: make([]byte, size)}}}
}

func TestLargeRecordIsNotCopied(t *testing.T) {
	const size = 32 << 20
	s := open(t, pgtest.URL(t))
	w, commit := acquire(t, s, createSession(t, s, "s")), largeRecordAt(1, size)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	expect.NoError(t, w.Append(t.Context(), commit))
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated >= size {
		t.Errorf("a record of %d bytes took %d more", size, allocated)
	}
	expect.Equal(t, ask[int](t, s, `SELECT count(*) FROM heddle_pieces`), 0, "pieces left")
}

func TestRoleThatAddedRecordsBeforeTheUpgradeMayAddLargeOnes(t *testing.T) {
	url := pgtest.URL(t)
	pool := expect.Value(pgxpool.New(t.Context(), url))(t)
	defer pool.Close()
	// These two roles are built in.
	grants := `GRANT INSERT ON heddle_records TO pg_signal_backend; GRANT SELECT ON heddle_records TO pg_monitor`
	expect.NoError(t, pgformat.Migrate(t.Context(), pool, "heddle_format", []string{format1 + grants}))
	s := open(t, url)
	for role, want := range map[string]bool{"pg_signal_backend": true, "pg_monitor": false} {
		for _, right := range []string{"SELECT", "INSERT", "DELETE"} {
			expect.Equal(t, ask[bool](t, s, fmt.Sprintf(`SELECT has_table_privilege('%s', 'heddle_pieces', '%s')`, role, right)), want, role, right)
		}
	}
}
