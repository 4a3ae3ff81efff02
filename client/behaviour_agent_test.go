package client_test

import (
	"context"
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/plugin"
	"github.com/heddle/heddle/schedule"
)

func (s subject[S, R]) keepsOddIDsApart(t *testing.T, ctx context.Context) {
	ids := []string{
		".", "..", "...", "/", "//", "a/b", "a%2Fb", "../x", "a/../b", "%", "%zz", "-", " ", "a b", "a+b", "?x=1#y", `\"`, "{id}", "{run}",
		"会话😀", "a/events", "import", strings.Repeat("界", 128),
	}
	for _, id := range ids {
		session := ok(s.sessions.Create(ctx, heddle.SessionOptions{ID: id}))(t)
		equal(t, s.ask(t, ctx, session, heddle.Text("in "+id)).SessionID, id)
	}
	for _, id := range ids {
		session := ok(s.sessions.Get(ctx, id))(t)
		equal(t, ok(collect(session.Messages(ctx, 0)))(t)[0].Text(), "in "+id)
		must(t, s.sessions.Delete(ctx, id))
	}
	for _, id := range []string{"a\x00b", "a\nb", "\xff", strings.Repeat("x", 129)} {
		is(t, errOf(s.sessions.Open(ctx, id)), heddle.ErrInvalid)
		is(t, errOf(s.sessions.Get(ctx, id)), heddle.ErrInvalid)
	}
	is(t, errOf(s.sessions.Get(ctx, "")), heddle.ErrInvalid)
	equal(t, len(ok(s.sessions.List(ctx, heddle.ListOptions{}))(t).Items), 0)
}

func (s subject[S, R]) listsAndArchives(t *testing.T, ctx context.Context) {
	ids := func(page heddle.SessionPage, err error) (joined string) {
		must(t, err)
		for _, item := range page.Items {
			joined += item.ID
		}
		return joined
	}
	for _, id := range []string{"a", "b", "c"} {
		ok(s.sessions.Create(ctx, heddle.SessionOptions{ID: id, Meta: map[string]string{"k[]=&": id, "all": ""}}))(t)
	}
	is(t, errOf(s.sessions.Create(ctx, heddle.SessionOptions{ID: "a"})), heddle.ErrExists)
	is(t, errOf(s.sessions.Create(ctx, heddle.SessionOptions{Tools: []string{"nothing"}})), heddle.ErrInvalid)
	first := ok(s.sessions.List(ctx, heddle.ListOptions{Limit: 2}))(t)
	equal(t, ids(first, nil)+"|"+ids(s.sessions.List(ctx, heddle.ListOptions{Cursor: first.NextCursor})), "cb|a")
	equal(t, ids(s.sessions.List(ctx, heddle.ListOptions{Meta: map[string]string{"k[]=&": "b", "all": ""}})), "b")
	equal(t, ids(s.sessions.List(ctx, heddle.ListOptions{Text: "C", Phase: heddle.PhaseTerminal})), "c")
	equal(t, ids(s.sessions.List(ctx, heddle.ListOptions{Phase: heddle.PhaseWaiting})), "")
	for _, bad := range []heddle.ListOptions{{Limit: -1}, {Phase: "asleep"}, {Cursor: "?"}} {
		is(t, errOf(s.sessions.List(ctx, bad)), heddle.ErrInvalid)
	}

	must(t, s.sessions.Archive(ctx, "a"))
	must(t, s.sessions.Archive(ctx, "b"))
	is(t, errOf(ok(s.sessions.Get(ctx, "a"))(t).Prompt(ctx, heddle.Text("hi"))), heddle.ErrArchived)
	must(t, s.sessions.Unarchive(ctx, "b"))
	equal(t, ids(s.sessions.Archived(ctx, heddle.ListOptions{})), "a")
	equal(t, ok(s.sessions.CleanArchive(ctx))(t), []string{"a"})
	is(t, s.sessions.Archive(ctx, "a"), heddle.ErrNotFound)
}

func (s subject[S, R]) forksAndImports(t *testing.T, ctx context.Context) {
	session := s.open(t, ctx)
	s.ask(t, ctx, session, heddle.Text("one"))
	s.ask(t, ctx, session, heddle.Text("two"))
	fork := ok(session.Fork(ctx, heddle.ForkOptions{Steps: 1}))(t)
	equal(t, ok(fork.Info(ctx))(t).Messages, 2)
	is(t, errOf(session.Fork(ctx, heddle.ForkOptions{Steps: 3})), heddle.ErrInvalid)

	var export strings.Builder
	must(t, session.Export(ctx, &export))
	is(t, errOf(s.sessions.Import(ctx, strings.NewReader(export.String()), "")), heddle.ErrExists)
	is(t, errOf(s.sessions.Import(ctx, strings.NewReader(export.String()[:export.Len()/2]), "half")), heddle.ErrInvalid)
	imported := ok(s.sessions.Import(ctx, strings.NewReader(export.String()), "copy"))(t)
	equal(t, asJSON(t, ok(collect(imported.Messages(ctx, 0)))(t)), asJSON(t, ok(collect(session.Messages(ctx, 0)))(t)))
}

func (s subject[S, R]) changesSettings(t *testing.T, ctx context.Context) {
	must(t, s.settings.SetEnv(ctx, map[string]string{"A": "1", "B": "2"}))
	must(t, s.settings.PatchEnv(ctx, map[string]*string{"B": nil, "C": new("")}))
	is(t, s.settings.SetEnv(ctx, map[string]string{"A=B": "1"}), heddle.ErrInvalid)
	equal(t, ok(s.settings.EnvNames(ctx))(t), []string{"A", "C"})
	equal(t, s.agent.Env(), map[string]string{"A": "1", "C": ""})
	must(t, s.settings.SetEnv(ctx, nil))
	equal(t, len(s.agent.Env()), 0)
	must(t, s.settings.SetInstruction(ctx, "Be brief."))
	equal(t, ok(s.settings.Instruction(ctx))(t), "Be brief.")
}

func (s subject[S, R]) runsActionsAndJobs(t *testing.T, ctx context.Context) {
	pen := json.RawMessage(`{"name":"pen"}`)
	equal(t, ok(s.plugins.RunAction(ctx, "stock", "find", pen))(t), pen)
	is(t, errOf(s.plugins.RunAction(ctx, "nothing", "find", pen)), plugin.ErrUnknownPlugin)
	is(t, errOf(s.plugins.RunAction(ctx, "stock", "nothing", pen)), plugin.ErrUnknownAction)
	is(t, errOf(s.plugins.RunAction(ctx, "stock", "find", nil)), plugin.ErrPayload)
	if _, err := s.plugins.RunAction(ctx, "stock", "find", json.RawMessage(`{"name":""}`)); err == nil || !strings.Contains(err.Error(), "the shelf is empty") {
		t.Errorf("the action's error became %v", err)
	}

	session := s.open(t, ctx)
	is(t, errOf(s.schedule.Add(ctx, schedule.Spec{SessionID: "s1", Text: "never"})), heddle.ErrInvalid)
	ok(s.schedule.Add(ctx, schedule.Spec{ID: "a/later", Plugin: "stock", Action: "find", Payload: pen, Delay: schedule.Duration(time.Hour)}))(t)
	ok(s.schedule.Add(ctx, schedule.Spec{ID: "b", SessionID: "s1", Text: "wake up", At: time.Unix(1, 0)}))(t)
	for e, err := range session.Events(ctx, 0) {
		if must(t, err); e.Type == heddle.EventRunEnded {
			equal(t, e.Result.Text, "wake up")
			break
		}
	}
	equal(t, len(ok(s.schedule.List(ctx, schedule.Query{Limit: 1}))(t)), 1)
	equal(t, ok(s.schedule.List(ctx, schedule.Query{After: "a/later"}))(t)[0].ID, "b")
	equal(t, ok(s.schedule.Cancel(ctx, "a/later"))(t).State, schedule.Cancelled)
	must(t, s.schedule.Delete(ctx, "a/later"))
	is(t, errOf(s.schedule.Get(ctx, "a/later")), heddle.ErrNotFound)
}
