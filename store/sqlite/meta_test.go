package sqlite

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/heddle/heddle/internal/storage/listing"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/internal/testkit/listbench"
	"github.com/heddle/heddle/journal"
)

var ofOwner = journal.Query{Agent: "agent", Meta: map[string]string{"tenant": "acme", "user": "u0"}, Limit: 50}

func TestListByMetaUsesItsIndex(t *testing.T) {
	statement, args := listStatement(ofOwner, listing.Position{})
	expect.NoError(t, open(t, tempPath(t)).read(t.Context(), func(c *conn) error {
		steps, err := collect(c, func(row scanner) (detail string, err error) {
			err = row.Scan(new(int), new(int), new(int), &detail)
			return detail, err
		}, "EXPLAIN QUERY PLAN "+statement, args...)
		plan := strings.Join(steps, "\n")
		expect.Contains(t, plan, "SEARCH meta_index USING PRIMARY KEY (agent=? AND pair=? AND archived=? AND (created,serial)<(?,?))",
			"SEARCH sessions_v2 USING INTEGER PRIMARY KEY")
		expect.Equal(t, strings.Contains(plan, "ORDER BY"), false, plan)
		return err
	}))
}

func TestUpgradeIndexesMeta(t *testing.T) {
	path := tempPath(t)
	db := expect.Value(openDB(path, "rwc", Options{}))(t)
	c := expect.Value(connect(t.Context(), db))(t)
	expect.NoError(t, migrate(t.Context(), c, migrations[:1]))
	for i, meta := range []string{"&tenant=acme&user=u0&", "&&", "&tenant=acme&user=u1&", "&note=%22%5C%26&tenant=acme&user=u0&", "&tenant=acme&user=u0&"} {
		expect.NoError(t, c.exec(`INSERT INTO sessions (seq, archived, busy, phase, run, created, agent, session, parent_agent, parent_session, title, search, meta)
			VALUES (0, ?, 0, 'idle', '', 1, 'agent', ?, '', '', '', x'00', ?)`, i == 4, fmt.Sprint("s", i), meta))
	}
	expect.NoError(t, c.close())
	expect.NoError(t, db.Close())

	s := open(t, path)
	list := func(query journal.Query) (sessions []string) {
		heads, _, err := s.List(t.Context(), query)
		expect.NoError(t, err)
		for _, head := range heads {
			sessions = append(sessions, head.ID.Session)
		}
		return sessions
	}
	archived := ofOwner
	archived.Archived = true
	expect.Equal(t, list(ofOwner), []string{"s3", "s0"})
	expect.Equal(t, list(archived), []string{"s4"})
	expect.Equal(t, list(journal.Query{Agent: "agent", Meta: map[string]string{"note": `"\&`}, Limit: 9}), []string{"s3"})

	for i := range 5 {
		expect.NoError(t, s.Delete(t.Context(), named(fmt.Sprint("s", i)), false))
	}
	expect.NoError(t, s.read(t.Context(), func(c *conn) error {
		left, err := scanValue[int](c.row(`SELECT count(*) FROM meta_index`))
		expect.Equal(t, left, 0, "rows left in the index")
		return err
	}))
}

// BenchmarkListOwner lists one user's 20 sessions, which lie evenly among the others of their tenant.
func BenchmarkListOwner(b *testing.B) {
	listbench.Run(b, ofOwner, func(sessions int) journal.Store {
		s := open(b, tempPath(b))
		expect.NoError(b, s.write(b.Context(), func(c *conn) (err error) {
			for i := 0; i < sessions && err == nil; i++ {
				meta := map[string]string{"tenant": "acme", "user": fmt.Sprint("u", i%(sessions/20))}
				err = c.create(journal.Head{ID: named(fmt.Sprint(i)), Meta: meta, CreatedAt: time.Now()}, nil)
			}
			return err
		}))
		return s
	})
}
