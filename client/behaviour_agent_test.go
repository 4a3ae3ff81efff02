package client_test

import (
	"context"
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/plugin"
	"github.com/heddle/heddle/schedule"
)

func (s subject[S, R]) keepsOddIDsApart(t *testing.T, ctx context.Context) {
	ids := []string{
		".", "..", "...", "/", "//", "a/b", "a%2Fb", "../x", "a/../b", "%", "%zz", "-", " ", "a b", "a+b", "?x=1#y", `\"`, "{id}", "{run}",
		"会话😀", "a/events", "import", strings.Repeat("界", 128),
	}
	for _, id := range ids {
		session := expect.Value(s.sessions.Create(ctx, heddle.SessionOptions{ID: id}))(t)
		expect.Equal(t, s.ask(t, ctx, session, heddle.Text("in "+id)).SessionID, id)
	}
	for _, id := range ids {
		session := expect.Value(s.sessions.Get(ctx, id))(t)
		expect.Equal(t, expect.Value(collect(session.Messages(ctx, 0)))(t)[0].Text(), "in "+id)
		expect.NoError(t, s.sessions.Delete(ctx, id))
	}
	for _, id := range []string{"a\x00b", "a\nb", "\xff", strings.Repeat("x", 129)} {
		is(t, errOf(s.sessions.Open(ctx, id)), heddle.ErrInvalid)
		is(t, errOf(s.sessions.Get(ctx, id)), heddle.ErrInvalid)
	}
	is(t, errOf(s.sessions.Get(ctx, "")), heddle.ErrInvalid)
	expect.Equal(t, len(expect.Value(s.sessions.List(ctx, heddle.ListOptions{}))(t).Items), 0)
}

func (s subject[S, R]) listsAndArchives(t *testing.T, ctx context.Context) {
	ids := func(page heddle.SessionPage, err error) (joined string) {
		expect.NoError(t, err)
		for _, item := range page.Items {
			joined += item.ID
		}
		return joined
	}
	for _, id := range []string{"a", "b", "c"} {
		expect.Value(s.sessions.Create(ctx, heddle.SessionOptions{ID: id, Meta: map[string]string{"k[]=&": id, "all": ""}}))(t)
	}
	is(t, errOf(s.sessions.Create(ctx, heddle.SessionOptions{ID: "a"})), heddle.ErrExists)
	is(t, errOf(s.sessions.Create(ctx, heddle.SessionOptions{Tools: []string{"nothing"}})), heddle.ErrInvalid)
	first := expect.Value(s.sessions.List(ctx, heddle.ListOptions{Limit: 2}))(t)
	expect.Equal(t, ids(first, nil)+"|"+ids(s.sessions.List(ctx, heddle.ListOptions{Cursor: first.NextCursor})), "cb|a")
	expect.Equal(t, ids(s.sessions.List(ctx, heddle.ListOptions{Meta: map[string]string{"k[]=&": "b", "all": ""}})), "b")
	expect.Equal(t, ids(s.sessions.List(ctx, heddle.ListOptions{Text: "C", Phase: heddle.PhaseTerminal})), "c")
	expect.Equal(t, ids(s.sessions.List(ctx, heddle.ListOptions{Phase: heddle.PhaseWaiting})), "")
	for _, bad := range []heddle.ListOptions{{Limit: -1}, {Phase: "asleep"}, {Cursor: "?"}} {
		is(t, errOf(s.sessions.List(ctx, bad)), heddle.ErrInvalid)
	}

	expect.NoError(t, s.sessions.Archive(ctx, "a"))
	expect.NoError(t, s.sessions.Archive(ctx, "b"))
	is(t, errOf(expect.Value(s.sessions.Get(ctx, "a"))(t).Prompt(ctx, heddle.Text("hi"))), heddle.ErrArchived)
	expect.NoError(t, s.sessions.Unarchive(ctx, "b"))
	expect.Equal(t, ids(s.sessions.Archived(ctx, heddle.ListOptions{})), "a")
	expect.Equal(t, expect.Value(s.sessions.CleanArchive(ctx))(t), []string{"a"})
	is(t, s.sessions.Archive(ctx, "a"), heddle.ErrNotFound)
}

func (s subject[S, R]) forksAndImports(t *testing.T, ctx context.Context) {
	session := s.open(t, ctx)
	s.ask(t, ctx, session, heddle.Text("one"))
	s.ask(t, ctx, session, heddle.Text("two"))
	fork := expect.Value(session.Fork(ctx, heddle.ForkOptions{Steps: 1}))(t)
	expect.Equal(t, expect.Value(fork.Info(ctx))(t).Messages, 2)
	is(t, errOf(session.Fork(ctx, heddle.ForkOptions{Steps: 3})), heddle.ErrInvalid)

	var export strings.Builder
	expect.NoError(t, session.Export(ctx, &export))
	is(t, errOf(s.sessions.Import(ctx, strings.NewReader(export.String()), "")), heddle.ErrExists)
	is(t, errOf(s.sessions.Import(ctx, strings.NewReader(export.String()[:export.Len()/2]), "half")), heddle.ErrInvalid)
	imported := expect.Value(s.sessions.Import(ctx, strings.NewReader(export.String()), "copy"))(t)
	expect.Equal(t, asJSON(t, expect.Value(collect(imported.Messages(ctx, 0)))(t)), asJSON(t, expect.Value(collect(session.Messages(ctx, 0)))(t)))
}

func (s subject[S, R]) changesSettings(t *testing.T, ctx context.Context) {
	expect.NoError(t, s.settings.SetEnv(ctx, map[string]string{"A": "1", "B": "2"}))
	expect.NoError(t, s.settings.PatchEnv(ctx, map[string]*string{"B": nil, "C": new("")}))
	is(t, s.settings.SetEnv(ctx, map[string]string{"A=B": "1"}), heddle.ErrInvalid)
	expect.Equal(t, expect.Value(s.settings.EnvNames(ctx))(t), []string{"A", "C"})
	expect.Equal(t, s.agent.Env(), map[string]string{"A": "1", "C": ""})
	expect.NoError(t, s.settings.SetEnv(ctx, nil))
	expect.Equal(t, len(s.agent.Env()), 0)
	expect.NoError(t, s.settings.SetInstruction(ctx, "Be brief."))
	expect.Equal(t, expect.Value(s.settings.Instruction(ctx))(t), "Be brief.")
}

func (s subject[S, R]) runsActionsAndJobs(t *testing.T, ctx context.Context) {
	pen := json.RawMessage(`{"name":"pen"}`)
	expect.Equal(t, expect.Value(s.plugins.RunAction(ctx, "stock", "find", pen))(t), pen)
	is(t, errOf(s.plugins.RunAction(ctx, "nothing", "find", pen)), plugin.ErrUnknownPlugin)
	is(t, errOf(s.plugins.RunAction(ctx, "stock", "nothing", pen)), plugin.ErrUnknownAction)
	is(t, errOf(s.plugins.RunAction(ctx, "stock", "find", nil)), plugin.ErrPayload)
	if _, err := s.plugins.RunAction(ctx, "stock", "find", json.RawMessage(`{"name":""}`)); err == nil || !strings.Contains(err.Error(), "the shelf is empty") {
		t.Errorf("the action's error became %v", err)
	}

	session := s.open(t, ctx)
	is(t, errOf(s.schedule.Add(ctx, schedule.Spec{SessionID: "s1", Text: "never"})), heddle.ErrInvalid)
	expect.Value(s.schedule.Add(ctx, schedule.Spec{ID: "a/later", Plugin: "stock", Action: "find", Payload: pen, Delay: schedule.Duration(time.Hour)}))(t)
	expect.Value(s.schedule.Add(ctx, schedule.Spec{ID: "b", SessionID: "s1", Text: "wake up", At: time.Unix(1, 0)}))(t)
	for e, err := range session.Events(ctx, 0) {
		if expect.NoError(t, err); e.Type == heddle.EventRunEnded {
			expect.Equal(t, e.Result.Text, "wake up")
			break
		}
	}
	expect.Equal(t, len(expect.Value(s.schedule.List(ctx, schedule.Query{Limit: 1}))(t)), 1)
	expect.Equal(t, expect.Value(s.schedule.List(ctx, schedule.Query{After: "a/later"}))(t)[0].ID, "b")
	expect.Equal(t, expect.Value(s.schedule.Cancel(ctx, "a/later"))(t).State, schedule.Cancelled)
	expect.NoError(t, s.schedule.Delete(ctx, "a/later"))
	is(t, errOf(s.schedule.Get(ctx, "a/later")), heddle.ErrNotFound)
}
