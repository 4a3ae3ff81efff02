package storetest

import (
	"math"
	"strings"
	"time"

	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/journal"
)

var listChecks = []check{
	{"ListPages", listPages},
	{"ListFilters", listFilters},
	{"ListByMeta", listByMeta},
	{"ListUnfinished", listUnfinished},
	{"ListRefusesBadQueries", listRefuses},
	{"ListByStopReasonAndTime", listByOutcome},
	{"CountBacklog", countBacklog},
}

func (f *fixture) page(query journal.Query) (sessions []string, next string) {
	f.Helper()
	heads, next, err := f.peer.List(f.ctx, query)
	expect.NoError(f, err)
	for _, head := range heads {
		equal(f, "listed head", normal(head), f.head(head.ID))
		sessions = append(sessions, head.ID.Session)
	}
	return sessions, next
}

// list returns the sessions of every page.
func (f *fixture) list(query journal.Query) (all []string) {
	f.Helper()
	query.Limit = 2
	for {
		sessions, next := f.page(query)
		if all = append(all, sessions...); next == "" {
			return all
		}
		equal(f, "size of a page that is not the last", len(sessions), 2)
		query.Cursor = next
	}
}

func listPages(f *fixture) {
	same(f, "empty store", f.list(journal.Query{Agent: agent}))
	for _, session := range []string{"c", "a", "d", "b"} {
		f.create(idle(session))
	}
	imported := idle("imported")
	imported.CreatedAt = epoch.Add(-time.Microsecond)
	f.create(imported)
	all, next := f.page(journal.Query{Agent: agent, Limit: math.MaxInt})
	same(f, "all", all, "b", "d", "a", "c", "imported")
	equal(f, "cursor after all", next, "")

	// The cursor outlives the session it came from, and ignores new and updated ones.
	first, next := f.page(journal.Query{Agent: agent, Limit: 2})
	same(f, "first page", first, "b", "d")
	f.create(idle("new"))
	expect.NoError(f, f.store.Delete(f.ctx, named("d"), false))
	f.apply(named("c"), journal.Commit{Status: journal.Status{Phase: journal.Idle, UpdatedAt: epoch.Add(time.Hour)}})
	rest, next := f.page(journal.Query{Agent: agent, Limit: 3, Cursor: next})
	same(f, "last page", rest, "a", "c", "imported")
	equal(f, "cursor after a full last page", next, "")
}

func listFilters(f *fixture) {
	add := func(session, title string, phase journal.Phase, meta map[string]string) {
		head := idle(session)
		head.Meta, head.Title = meta, "replaced"
		f.apply(f.create(head), journal.Commit{Status: journal.Status{Phase: phase, Title: title}})
	}
	add("Alpha", "Größe ΟΔΟΣ", journal.Idle, map[string]string{"user": "ada", "team": "x"})
	add("beta", "100% of ALPHA", journal.Active, map[string]string{"user": "ada", "empty": ""})
	add("gamma", "订单 a_b", journal.Waiting, map[string]string{"user": "adam", odd: odd})
	add("old alpha", "", journal.Idle, nil)
	expect.NoError(f, f.store.SetArchived(f.ctx, named("old alpha"), true))

	type meta = map[string]string
	for name, c := range map[string]struct {
		query journal.Query
		want  []string
	}{
		"none":                {journal.Query{}, []string{"gamma", "beta", "Alpha"}},
		"archived":            {journal.Query{Archived: true, Text: "alpha"}, []string{"old alpha"}},
		"id or title":         {journal.Query{Text: "aLPh"}, []string{"beta", "Alpha"}},
		"accents":             {journal.Query{Text: "GRÖ"}, []string{"Alpha"}},
		"final sigma":         {journal.Query{Text: "οδος"}, []string{"Alpha"}},
		"Chinese":             {journal.Query{Text: "订"}, []string{"gamma"}},
		"percent":             {journal.Query{Text: "%"}, []string{"beta"}},
		"underscore":          {journal.Query{Text: "a_"}, []string{"gamma"}},
		"odd text":            {journal.Query{Text: odd}, nil},
		"former title":        {journal.Query{Text: "replaced"}, nil},
		"across id and title": {journal.Query{Text: "beta100"}, nil},
		"idle":                {journal.Query{Phase: journal.Idle}, []string{"Alpha"}},
		"active":              {journal.Query{Phase: journal.Active}, []string{"beta"}},
		"waiting":             {journal.Query{Phase: journal.Waiting}, []string{"gamma"}},
		"meta":                {journal.Query{Meta: meta{"user": "ada"}}, []string{"beta", "Alpha"}},
		"two metas":           {journal.Query{Meta: meta{"user": "ada", "team": "x"}}, []string{"Alpha"}},
		"empty meta value":    {journal.Query{Meta: meta{"empty": ""}}, []string{"beta"}},
		"odd meta":            {journal.Query{Meta: meta{odd: odd}}, []string{"gamma"}},
		"all at once":         {journal.Query{Text: "alpha", Phase: journal.Active, Meta: meta{"user": "ada"}}, []string{"beta"}},
	} {
		c.query.Agent = agent
		same(f, name, f.list(c.query), c.want...)
	}
}

// listByMeta follows sessions through all that an index of their meta must keep up with.
func listByMeta(f *fixture) {
	type meta = map[string]string
	ada := meta{"user": "ada", "tenant": "x", "long": strings.Repeat(odd, 1000)}
	for _, session := range []string{"c", "a", "d", "b", "imported", "bob", "elsewhere", "foreign"} {
		head := idle(session)
		switch head.Meta = ada; session {
		case "imported":
			head.CreatedAt, head.Archived = epoch.Add(-time.Hour), true
		case "bob":
			head.Meta = meta{"user": "bob", "tenant": "x"}
		case "elsewhere":
			head.Meta = meta{"user": "ada", "tenant": "y"}
		case "foreign":
			head.ID.Agent = "other"
		}
		f.create(head)
	}
	check := func(what string, archived bool, want ...string) {
		f.Helper()
		for _, filter := range []meta{{"user": "ada", "tenant": "x"}, {"long": ada["long"]}} {
			same(f, what, f.list(journal.Query{Agent: agent, Archived: archived, Meta: filter}), want...)
		}
	}
	check("created", false, "b", "d", "a", "c")
	same(f, "of the tenant", f.list(journal.Query{Agent: agent, Meta: meta{"tenant": "x"}}), "bob", "b", "d", "a", "c")

	for _, session := range []string{"d", "d", "c"} {
		expect.NoError(f, f.store.SetArchived(f.ctx, named(session), true))
	}
	check("not archived", false, "b", "a")
	check("archived", true, "d", "c", "imported")

	expect.NoError(f, f.store.SetArchived(f.ctx, named("imported"), false))
	for _, session := range []string{"b", "d"} {
		expect.NoError(f, f.store.Delete(f.ctx, named(session), false))
		f.create(idle(session))
	}
	check("after deletions", false, "a", "imported")
	check("archived, after deletions", true, "c")
}

func listUnfinished(f *fixture) {
	unfinished := journal.Query{Agent: agent, Unfinished: true}
	f.create(idle("idle"))
	f.apply(f.create(idle("parked")), commit(journal.Waiting))
	born := idle("active")
	born.Phase = journal.Active
	f.create(born)
	f.apply(f.create(idle("timed")), journal.Commit{Status: journal.Status{Phase: journal.Waiting, WakeAt: epoch}})
	f.submit(f.create(idle("unread")), "", "x")
	f.apply(named("unread"), commit(journal.Idle))
	same(f, "unfinished", f.list(unfinished), "unread", "timed", "active")

	for _, session := range []string{"unread", "timed", "active"} {
		f.apply(named(session), journal.Commit{Status: journal.Status{Phase: journal.Idle}, Consume: []int64{1}})
	}
	same(f, "after they ended", f.list(unfinished))
	f.submit(named("parked"), "", "answer")
	same(f, "after an answer", f.list(unfinished), "parked")
}

func listRefuses(f *fixture) {
	for _, cursor := range []string{"nonsense", "1", "1_2_3", odd} {
		_, _, err := f.store.List(f.ctx, journal.Query{Agent: agent, Limit: 1, Cursor: cursor})
		f.fails("cursor "+cursor, err, journal.ErrCursor)
	}
	for _, limit := range []int{0, -1} {
		if _, _, err := f.store.List(f.ctx, journal.Query{Agent: agent, Limit: limit}); err == nil {
			f.Errorf("List took the limit %d", limit)
		}
	}
}

func countBacklog(f *fixture) {
	counter, can := f.peer.(journal.BacklogCounter)
	if !can {
		f.Skip("the store is not a journal.BacklogCounter, which is optional")
	}
	count := func() journal.Backlog { return expect.Value(counter.CountBacklog(f.ctx, agent))(f) }
	equal(f, "empty store", count(), journal.Backlog{})

	for session, status := range map[string]journal.Status{
		"idle":     {Phase: journal.Idle},
		"working":  {Phase: journal.Active},
		"parked 1": {Phase: journal.Active, WakeAt: epoch},
		"parked 2": {Phase: journal.Active, WakeAt: epoch},
		"asks 1":   {Phase: journal.Waiting},
		"asks 2":   {Phase: journal.Waiting},
		"asks 3":   {Phase: journal.Waiting, WakeAt: epoch},
	} {
		f.apply(f.create(idle(session)), journal.Commit{Status: status})
	}
	for _, session := range []string{"idle", "working", "working", "parked 1", "asks 1"} {
		f.submit(named(session), "", "prompt")
	}
	foreign := idle("working")
	foreign.ID.Agent, foreign.Phase = "other", journal.Active
	f.submit(f.create(foreign), "", "prompt")
	equal(f, "backlog", count(), journal.Backlog{Working: 1, Parked: 2, Waiting: 3, Queued: 5})

	f.apply(named("working"), journal.Commit{Status: journal.Status{Phase: journal.Idle}, Consume: []int64{1}})
	equal(f, "after a run ended", count(), journal.Backlog{Parked: 2, Waiting: 3, Queued: 4})
}

func listByOutcome(f *fixture) {
	hour := func(n time.Duration) time.Time { return epoch.Add(n * time.Hour) }
	imported := idle("imported") // whose last event is older than the session
	imported.CreatedAt, imported.UpdatedAt, imported.StopReason = hour(3), hour(-1), "failed"
	if f.head(f.create(imported)).StopReason == "" {
		f.Skip("the store keeps no stop reason, which is optional")
	}
	f.apply(f.create(idle("failed")), journal.Commit{Status: journal.Status{Phase: journal.Idle, StopReason: "failed", UpdatedAt: hour(1)}})
	f.apply(f.create(idle("done")), journal.Commit{Status: journal.Status{Phase: journal.Idle, StopReason: "completed", UpdatedAt: hour(2)}})
	f.create(idle("unknown"))
	same(f, "by reason", f.list(journal.Query{Agent: agent, StopReason: "failed"}), "imported", "unknown", "failed")
	same(f, "after", f.list(journal.Query{Agent: agent, UpdatedAfter: hour(1)}), "imported", "done")
	same(f, "before", f.list(journal.Query{Agent: agent, UpdatedBefore: hour(2)}), "unknown", "failed")
}
