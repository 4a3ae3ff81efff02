package postgres

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/internal/testkit/pgtest"
	"github.com/heddle/heddle/journal"
)

func TestChangeWhoseReplyIsLostTakesEffectOnce(t *testing.T) {
	r := newRelay(t, pgtest.URL(t))
	s := open(t, r.url)
	// lose also cancels the caller's context, which must not hide the outcome.
	lose := func(reply string, call func(context.Context) error) {
		t.Helper()
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		r.trap.Store(&trap{reply, cancel})
		expect.NoError(t, call(ctx))
		if ctx.Err() == nil {
			t.Fatal("no reply was lost")
		}
	}
	id := journal.ID{Agent: "agent", Session: "s"}
	lose("COMMIT", func(ctx context.Context) error { return s.Create(ctx, journal.Head{ID: id}, nil) })
	// This comes before any notification, whose reply looks the same.
	var w journal.Writer
	lose("SELECT 1\x00", func(ctx context.Context) (err error) {
		w, err = s.Acquire(ctx, id)
		return err
	})
	var receipt journal.Receipt
	lose("COMMIT", func(ctx context.Context) (err error) {
		receipt, err = s.Submit(ctx, id, "key", admitAll)
		return err
	})
	lose("appended", func(ctx context.Context) error { return w.Append(ctx, recordAt(1)) })
	lose("COMMIT", func(ctx context.Context) error { return w.Append(ctx, largeRecordAt(2, 2*pieceSize)) })
	item := journal.Item{Agent: "agent", Key: "key", Value: []byte("value")}
	lose("COMMIT", func(ctx context.Context) (err error) {
		item.Version, err = s.PutItem(ctx, item)
		return err
	})

	head, err := s.Head(t.Context(), id)
	expect.NoError(t, err)
	if head.Seq != 2 || head.Inbox != 1 || receipt.Entry.N != 1 || receipt.Duplicate {
		t.Errorf("got head %+v and receipt %+v", head, receipt)
	}
	_, err = s.PutItem(t.Context(), item)
	expect.NoError(t, err)
	expect.NoError(t, w.Append(t.Context(), journal.Commit{Consume: []int64{1}}))
	lose("COMMIT", func(ctx context.Context) error { return s.Delete(ctx, id, false) })
}

func TestRepeatedCommitDoesNotWriteItsItemsAgain(t *testing.T) {
	url := pgtest.URL(t)
	r, peer := newRelay(t, url), open(t, url)
	s := open(t, r.url)
	id := createSession(t, s, "s")
	w, commit := acquire(t, s, id), recordAt(1)
	commit.Items = []journal.Item{{Agent: id.Agent, Key: "key", Owner: id.Session, Value: []byte("value")}}
	r.trap.Store(&trap{"appended", func() {}})
	expect.NoError(t, w.Append(t.Context(), commit))

	expect.Equal(t, r.trap.Load(), nil, "the trap after it has sprung")
	items := expect.Value(peer.Items(t.Context(), journal.ItemQuery{Agent: id.Agent}))(t)
	expect.Equal(t, items[0].Version, 1, "the version, which each write raises")
}

func TestOutcomeThatCannotBeLearned(t *testing.T) {
	url := pgtest.URL(t)
	r := newRelay(t, url)
	s := open(t, r.url+"&pool_max_conns=1")
	id := createSession(t, s, "s")
	w := acquire(t, s, id)
	s.retryFor = 300 * time.Millisecond
	r.trap.Store(&trap{"appended", func() { r.down.Store(true) }})
	if err := w.Append(t.Context(), recordAt(1)); !errors.Is(err, ErrOutcomeUnknown) {
		t.Fatalf("got %v", err)
	}
	if _, err := s.Submit(t.Context(), id, "", admitAll); err == nil || errors.Is(err, ErrOutcomeUnknown) {
		t.Errorf("a change that was never sent gave %v", err)
	}
	r.down.Store(false)
	s.retryFor = time.Minute
	wantFenced(t, w.Append(t.Context(), recordAt(2)))
	expect.NoError(t, w.Release())
	expect.NoError(t, acquire(t, open(t, url), id).Append(t.Context(), recordAt(2)))
}

func TestRestartUnderLoad(t *testing.T) {
	const sessions = 4
	server := pgtest.Start(t)
	url := server.Database(t)
	s, peer := open(t, url), open(t, url)
	s.retryFor = 5 * time.Minute
	var steps, noticed [sessions]atomic.Int64
	var done atomic.Bool
	var all sync.WaitGroup
	defer all.Wait()
	defer done.Store(true)
	for i := range sessions {
		id := createSession(t, s, fmt.Sprint(i))
		defer peer.Watch(id, func(n journal.Notice) { noticed[i].Store(max(noticed[i].Load(), n.Seq)) })()
		w := acquire(t, s, id)
		all.Go(func() {
			for n := int64(1); !done.Load(); n++ {
				receipt, err := s.Submit(t.Context(), id, "", admitAll)
				commit := recordAt(n)
				commit.Consume = []int64{n}
				if err = errors.Join(err, w.Append(t.Context(), commit)); err != nil || receipt.Entry.N != n {
					t.Errorf("step %d: entry %d, %v", n, receipt.Entry.N, err)
					return
				}
				steps[i].Store(n)
			}
		})
	}
	progress := func() {
		for i := range sessions {
			target := steps[i].Load() + 10
			expect.Eventually(t, "appends", func() bool { return steps[i].Load() >= target || t.Failed() })
		}
	}
	for _, stop := range []func(){server.Stop, server.Crash, server.Crash} {
		progress()
		stop()
		server.Restart(t)
	}
	progress()
	done.Store(true)
	all.Wait()
	for i := range sessions {
		id, want := journal.ID{Agent: "agent", Session: fmt.Sprint(i)}, steps[i].Load()
		head, entries, err := peer.Inbox(t.Context(), id)
		expect.NoError(t, err)
		records, err := peer.Read(t.Context(), id, 0, 1<<30)
		expect.NoError(t, err)
		if head.Inbox != want || len(entries) != 0 || int64(len(records)) != want {
			t.Errorf("%d steps left %d submits, %d entries and %d records", want, head.Inbox, len(entries), len(records))
		}
		expect.Eventually(t, "the last notice", func() bool { return noticed[i].Load() == want })
	}
}

func TestWatchFindsWhatNobodyAnnounced(t *testing.T) {
	s := open(t, pgtest.URL(t))
	var seq atomic.Int64
	var deleted atomic.Bool
	defer s.Watch(createSession(t, s, "s"), func(n journal.Notice) {
		seq.Store(n.Seq)
		deleted.Store(n.Deleted)
	})()
	execute(t, s, `UPDATE heddle_sessions SET seq = 7, changes = changes + 1`)
	expect.Eventually(t, "a sweep", func() bool { return seq.Load() == 7 })

	execute(t, s, `DELETE FROM heddle_sessions`)
	execute(t, s, `SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database() AND query LIKE '%watched%' AND pid <> pg_backend_pid()`)
	expect.Eventually(t, "a sweep on a new connection", deleted.Load)
}

func TestOldTokensAreForgotten(t *testing.T) {
	s := open(t, pgtest.URL(t))
	createSession(t, s, "old")
	execute(t, s, `UPDATE heddle_commits SET at = at - interval '1 hour'`)
	createSession(t, s, "new")
	expect.NoError(t, s.forgetCommits(t.Context()))
	if n := ask[int](t, s, `SELECT count(*) FROM heddle_commits`); n != 1 {
		t.Errorf("%d tokens are left, want the new one", n)
	}
}
