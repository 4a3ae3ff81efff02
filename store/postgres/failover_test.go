package postgres

import (
	"errors"
	"regexp"
	"sync/atomic"
	"testing"
	"time"

	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/internal/testkit/pgtest"
	"github.com/heddle/heddle/journal"
)

func TestFailover(t *testing.T) {
	ctx, primary := t.Context(), pgtest.Start(t)
	url := primary.Database(t)
	standby := primary.Standby(t)
	s, reader := open(t, standby.Also(url)), open(t, standby.Also(url))
	id := createSession(t, s, "s")
	w := acquire(t, s, id)
	expect.NoError(t, s.renew(ctx))
	expect.Value(reader.Head(ctx, id))(t)
	var noticed atomic.Int64
	defer reader.Watch(id, func(n journal.Notice) { noticed.Store(n.Seq) })()

	// The old primary stays up, so no connection is lost by itself.
	primary.FailOver(t, standby)

	expect.NoError(t, w.Append(ctx, recordAt(1)))
	before := ask[time.Time](t, s, `SELECT expires FROM heddle_leases`)
	expect.Eventually(t, "a renewal", func() bool { return s.renew(ctx) == nil })
	expect.Equal(t, ask[bool](t, s, `SELECT expires > $1 FROM heddle_leases`, before), true, "renewed")
	expect.Eventually(t, "a store that only reads to hear of the append", func() bool { return noticed.Load() == 1 })
	expect.Equal(t, expect.Value(reader.Head(ctx, id))(t).Seq, 1)
}

func TestReadOnlySpell(t *testing.T) {
	ctx, server := t.Context(), pgtest.Start(t)
	url := server.Database(t)
	s := open(t, url)
	w := acquire(t, s, createSession(t, s, "s"))
	server.SetReadOnly(t, true)

	s.retryFor = 300 * time.Millisecond
	if err := w.Append(ctx, recordAt(1)); err == nil || errors.Is(err, ErrOutcomeUnknown) {
		t.Fatalf("an append that the server refused gave %v", err)
	}
	_, err := Open(ctx, url, Options{})
	wantError(t, err, "target_session_attrs=any")
	expect.Value(open(t, url+"&target_session_attrs=any").Head(ctx, journal.ID{Agent: "agent", Session: "s"}))(t)

	s.retryFor = time.Minute
	appended := make(chan error, 1)
	go func() { appended <- w.Append(ctx, recordAt(1)) }()
	server.SetReadOnly(t, false)
	expect.NoError(t, <-appended)
}

func TestAStandbyIsRefusedByName(t *testing.T) {
	primary := pgtest.Start(t)
	url := primary.Database(t)
	open(t, url)
	onlyStandby := regexp.MustCompile(`@[^,]*,`).ReplaceAllString(primary.Standby(t).Also(url), "@")
	for _, setting := range []string{"", "&target_session_attrs=any"} {
		_, err := Open(t.Context(), onlyStandby+setting, Options{})
		wantError(t, err, "a standby cannot be used")
	}
}
