package postgres

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/heddle/heddle/internal/storage/listing"
	"github.com/heddle/heddle/internal/storage/pgformat"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/internal/testkit/listbench"
	"github.com/heddle/heddle/internal/testkit/pgtest"
	"github.com/heddle/heddle/journal"
)

var ofOwner = journal.Query{Agent: "agent", Meta: map[string]string{"tenant": "acme", "user": "u0"}, Limit: 50}

// insertOwned adds sessions of one tenant, 20 for each user, to a store of either format.
func insertOwned(sessions int) string {
	return fmt.Sprintf(`INSERT INTO heddle_sessions (agent, session, parent_agent, parent_session, meta, created, archived, phase, run, title, search, seq)
		SELECT 'agent', n, '', '', ARRAY['tenant=acme', 'user=u' || n %% (%[1]d / 20)], clock_timestamp(), false, 'idle', '', '', '', 0
		FROM generate_series(1, %[1]d) AS n;`, sessions)
}

func TestListByMetaUsesItsIndex(t *testing.T) {
	s := open(t, pgtest.URL(t))
	execute(t, s, insertOwned(5000)+"ANALYZE")
	statement, args := listStatement(ofOwner, listing.Position{Created: math.MaxInt64})
	plan := ask[string](t, s, `EXPLAIN (FORMAT JSON) `+statement, args...)
	expect.Contains(t, plan, "heddle_meta_pkey", "heddle_sessions_pkey")
	expect.Equal(t, strings.Contains(plan, "Seq Scan"), false, plan)
}

func TestUpgradeIndexesMeta(t *testing.T) {
	url := pgtest.URL(t)
	pool := expect.Value(pgxpool.New(t.Context(), url))(t)
	defer pool.Close()
	// These two roles are built in.
	old := format1 + insertOwned(40) + `UPDATE heddle_sessions SET archived = true WHERE session = '40';
		GRANT UPDATE ON heddle_sessions TO pg_signal_backend; GRANT SELECT ON heddle_sessions TO pg_monitor`
	expect.NoError(t, pgformat.Migrate(t.Context(), pool, "heddle_format", []string{old}))

	s := open(t, url)
	archived := ofOwner
	archived.Archived = true
	for newest, query := range map[string]journal.Query{"38": ofOwner, "40": archived} {
		heads, _, err := s.List(t.Context(), query)
		expect.NoError(t, err)
		expect.Equal(t, len(heads), map[string]int{"38": 19, "40": 1}[newest])
		expect.Equal(t, heads[0].ID.Session, newest)
	}
	may := func(role, right string) bool {
		return ask[bool](t, s, `SELECT has_table_privilege($1::name, 'heddle_meta', $2)`, role, right)
	}
	expect.Equal(t, []bool{may("pg_signal_backend", "DELETE"), may("pg_monitor", "SELECT"), may("pg_monitor", "DELETE")}, []bool{true, true, false})

	execute(t, s, `DELETE FROM heddle_sessions`)
	expect.Equal(t, ask[int](t, s, `SELECT count(*) FROM heddle_meta`), 0, "rows left in the index")
}

// BenchmarkListOwner lists one user's 20 sessions, which lie evenly among the others of their tenant.
func BenchmarkListOwner(b *testing.B) {
	listbench.Run(b, ofOwner, func(sessions int) journal.Store {
		s := open(b, pgtest.URL(b))
		execute(b, s, insertOwned(sessions)+"ANALYZE")
		return s
	})
}
