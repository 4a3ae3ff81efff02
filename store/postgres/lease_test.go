package postgres

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/internal/testkit/pgtest"
	"github.com/heddle/heddle/journal"
)

func expireLeases(t *testing.T, s *Store) {
	execute(t, s, `UPDATE heddle_leases SET expires = clock_timestamp()`)
}

func wantFenced(t *testing.T, err error) {
	t.Helper()
	if !errors.Is(err, journal.ErrFenced) {
		t.Fatalf("got %v, want %v", err, journal.ErrFenced)
	}
}

func TestLeasesAreRenewedTogether(t *testing.T) {
	s := openWith(t, pgtest.URL(t), 2*time.Second)
	for i := range 20 {
		acquire(t, s, createSession(t, s, fmt.Sprint(i)))
	}
	// Nothing but a renewal shortens these, and no stall can expire them first.
	execute(t, s, `UPDATE heddle_leases SET expires = now() + interval '1 day'`)
	expect.Eventually(t, "one transaction to renew every lease", func() bool {
		return ask[bool](t, s, `SELECT count(*) = 20 AND count(DISTINCT xmin::text) = 1 FROM heddle_leases WHERE expires < now() + interval '1 hour'`)
	})
}

func TestExpiredLeaseIsLostForGood(t *testing.T) {
	s := open(t, pgtest.URL(t))
	id := createSession(t, s, "s")
	w := acquire(t, s, id)
	expireLeases(t, s)
	expect.NoError(t, s.renew(t.Context()))
	wantFenced(t, w.Append(t.Context(), recordAt(1)))
	expect.NoError(t, acquire(t, s, id).Append(t.Context(), recordAt(1)))
}

func TestOldWriterCannotTouchItsSuccessorsLease(t *testing.T) {
	url := pgtest.URL(t)
	s, peer := open(t, url), open(t, url)
	id := createSession(t, s, "s")
	released := acquire(t, s, id)
	expireLeases(t, s)
	fenced := acquire(t, s, id)
	expireLeases(t, s)
	successor := acquire(t, peer, id)

	before := ask[time.Time](t, peer, `SELECT expires FROM heddle_leases`)
	expect.NoError(t, s.renew(t.Context()))
	expect.NoError(t, s.releaseAll())
	expect.NoError(t, released.Release())
	wantFenced(t, fenced.Append(t.Context(), recordAt(1)))
	if after := ask[time.Time](t, peer, `SELECT expires FROM heddle_leases`); !after.Equal(before) {
		t.Error("an old writer renewed its successor's lease")
	}
	expect.NoError(t, successor.Append(t.Context(), recordAt(1)))
}

func TestCloseGivesUpLeases(t *testing.T) {
	url := pgtest.URL(t)
	s := open(t, url)
	id := createSession(t, s, "s")
	w := acquire(t, s, id)
	expect.NoError(t, s.Close())
	wantError(t, w.Append(t.Context(), recordAt(1)), "closed")
	expect.NoError(t, w.Release())
	acquire(t, open(t, url), id)
}

func TestOrphans(t *testing.T) {
	ctx, s := t.Context(), open(t, pgtest.URL(t))
	type step func(journal.ID)
	submit := func(id journal.ID) {
		_, err := s.Submit(ctx, id, "", admitAll)
		expect.NoError(t, err)
	}
	commit := func(status journal.Status, seen int64, consume ...int64) step {
		return func(id journal.ID) {
			w := acquire(t, s, id)
			expect.NoError(t, w.Append(ctx, journal.Commit{Status: status, Settle: seen > 0, Seen: seen, Consume: consume}))
			expect.NoError(t, w.Release())
		}
	}
	idle, active, waiting := journal.Status{Phase: journal.Idle}, journal.Status{Phase: journal.Active}, journal.Status{Phase: journal.Waiting}
	wakes := func(in time.Duration) journal.Status {
		return journal.Status{Phase: journal.Waiting, WakeAt: time.Now().Add(in)}
	}
	parked := func(in time.Duration) journal.Status {
		return journal.Status{Phase: journal.Active, WakeAt: time.Now().Add(in)}
	}
	background := func(status journal.Status, in time.Duration) journal.Status {
		status.Background, status.BackgroundAt = 1, time.Now().Add(in)
		return status
	}
	orphans := map[string][]step{
		"idle, background due":    {commit(background(idle, -time.Hour), 0)},
		"waiting, background due": {commit(background(wakes(time.Hour), -time.Hour), 0)},
		"parked, background due":  {commit(background(parked(time.Hour), -time.Hour), 0)},
		"due before background":   {commit(background(wakes(-time.Hour), time.Hour), 0)},
		"active":                  {commit(active, 0)},
		"expired":                 {commit(active, 0), func(id journal.ID) { acquire(t, s, id); expireLeases(t, s) }},
		"due":                     {commit(wakes(-time.Hour), 0)},
		"idle with input":         {submit},
		"idle, input seen":        {submit, commit(idle, 1)},
		"answered":                {submit, commit(waiting, 1), submit},
		"waiting, not settled":    {submit, commit(waiting, 0)},
		"parked and due":          {commit(parked(-time.Hour), 0)},
		"parked with new input":   {submit, commit(parked(time.Hour), 1), submit},
	}
	others := map[string][]step{
		"background not due": {commit(background(idle, time.Hour), 0)},
		"background waits":   {commit(journal.Status{Phase: journal.Idle, Background: 1}, 0)},
		"idle":               {},
		"finished":           {submit, commit(active, 0, 1), commit(idle, 1)},
		"leased":             {commit(active, 0), func(id journal.ID) { acquire(t, s, id) }},
		"not yet due":        {commit(wakes(time.Hour), 0)},
		"waiting":            {commit(waiting, 0)},
		"parked":             {commit(parked(time.Hour), 0)},
		"parked, input seen": {submit, commit(parked(time.Hour), 1)},
		"input seen":         {submit, commit(waiting, 1), commit(waiting, 0)},
		"newer input gone":   {submit, commit(waiting, 1), submit, commit(waiting, 0, 2)},
	}
	for _, sessions := range []map[string][]step{orphans, others} {
		for session, steps := range sessions {
			id := createSession(t, s, session)
			for _, step := range steps {
				step(id)
			}
		}
	}
	expect.NoError(t, s.Create(ctx, journal.Head{ID: journal.ID{Agent: "other", Session: "foreign"}, Status: active}, nil))

	find := func(limit int) (sessions []string) {
		ids, err := s.Orphans(ctx, "agent", limit)
		expect.NoError(t, err)
		for _, id := range ids {
			sessions = append(sessions, id.Session)
		}
		slices.Sort(sessions)
		return sessions
	}
	if got, want := find(100), slices.Sorted(maps.Keys(orphans)); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if got := find(2); len(got) != 2 {
		t.Errorf("got %q with a limit of 2", got)
	}
	_, err := s.Orphans(ctx, "agent", 0)
	wantError(t, err, "positive")
}

func addSessions(t testing.TB, s *Store, n int) {
	execute(t, s, fmt.Sprintf(`INSERT INTO heddle_sessions (agent, session, parent_agent, parent_session, meta, created, archived, phase, run, title, search, seq)
		SELECT 'agent', n, '', '', '{}', clock_timestamp(), false, 'idle', '', 'A title', '', 0 FROM generate_series(1, %d) AS n;
		ANALYZE heddle_sessions`, n))
}

func TestOrphansUsesItsIndex(t *testing.T) {
	s := open(t, pgtest.URL(t))
	addSessions(t, s, 5000)
	if plan := ask[string](t, s, `EXPLAIN (FORMAT JSON) `+selectOrphans, "agent", 100); !strings.Contains(plan, "heddle_sessions_by_need") {
		t.Error(plan)
	}
}
