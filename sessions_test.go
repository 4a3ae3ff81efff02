package heddle_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/schedule"
	"github.com/heddle/heddle/tool"
	"github.com/heddle/heddle/window"
)

func ids(page heddle.SessionPage) (ids []string) {
	for _, item := range page.Items {
		ids = append(ids, item.ID)
	}
	return ids
}

func TestCreateAndGetGiveTypedErrors(t *testing.T) {
	h := start(t, heddle.Options{Store: openSQLite(t, t.TempDir())})
	sessions := h.agent.Sessions()
	_, err := sessions.Create(h.ctx, heddle.SessionOptions{ID: "s"})
	expect.Equal(t, errors.Is(err, heddle.ErrExists), true)
	_, err = sessions.Get(h.ctx, "other")
	expect.Equal(t, errors.Is(err, heddle.ErrNotFound), true)
	expect.Equal(t, errors.Is(sessions.Archive(h.ctx, "other"), heddle.ErrNotFound), true)
	for _, id := range []string{"", "a\nb", "a\x00", "\xff", strings.Repeat("x", 129)} {
		_, err = sessions.Open(h.ctx, id)
		expect.Equal(t, errors.Is(err, heddle.ErrInvalid), true)
	}
	for _, id := range []string{"../../etc/passwd", "会话 1", strings.Repeat("é", 128)} {
		session, err := sessions.Open(h.ctx, id)
		expect.NoError(t, err)
		expect.Equal(t, session.ID(), id)
	}
	_, err = sessions.Create(h.ctx, heddle.SessionOptions{Tools: []string{"typo"}})
	expect.Contains(t, err.Error(), `no tool "typo"`)
}

func TestListsAreNewestFirstWithAStableCursorAndFilters(t *testing.T) {
	h := start(t, heddle.Options{Model: heddletest.Always(reply(call("outside", nil))), Tools: []tool.Tool{{Name: "outside"}}})
	h.ask("Where is my Parcel?")
	sessions := h.agent.Sessions()
	create := func(id string) {
		_, err := sessions.Create(h.ctx, heddle.SessionOptions{ID: id, Meta: map[string]string{"tenant": id[:1]}})
		expect.NoError(t, err)
	}
	list := func(opts heddle.ListOptions) heddle.SessionPage {
		page, err := sessions.List(h.ctx, opts)
		expect.NoError(t, err)
		return page
	}
	for i := range 600 {
		create(fmt.Sprint("a", i))
	}
	first := list(heddle.ListOptions{Limit: 2})
	create("b")
	expect.Equal(t, ids(first), []string{"a599", "a598"})
	expect.Equal(t, ids(list(heddle.ListOptions{Limit: 1, Cursor: first.NextCursor})), []string{"a597"})
	expect.Equal(t, len(list(heddle.ListOptions{}).Items), 50)
	expect.Equal(t, len(list(heddle.ListOptions{Limit: 9999}).Items), 500)
	expect.Equal(t, ids(list(heddle.ListOptions{Text: "parcel"})), []string{"s"})
	expect.Equal(t, ids(list(heddle.ListOptions{Phase: heddle.PhaseWaiting})), []string{"s"})
	expect.Equal(t, ids(list(heddle.ListOptions{Meta: map[string]string{"tenant": "b"}})), []string{"b"})
	for _, bad := range []heddle.ListOptions{{Cursor: "?"}, {Phase: "odd"}, {Limit: -1}} {
		_, err := sessions.List(h.ctx, bad)
		expect.Equal(t, errors.Is(err, heddle.ErrInvalid), true)
	}
}

func TestTheArchive(t *testing.T) {
	g := newGate()
	var released []string
	h := start(t, heddle.Options{
		Model: heddletest.NewModel(reply(call("slow", nil)), say("done"), say("back")), Tools: []tool.Tool{g.tool("slow")},
		ReleaseSession: func(_ context.Context, id string) error { released = append(released, id); return nil },
	})
	sessions := h.agent.Sessions()
	run := h.send(heddle.Text("go"))
	expect.Equal(t, errors.Is(sessions.Archive(h.ctx, "s"), heddle.ErrRunning), true)
	expect.Equal(t, errors.Is(sessions.Delete(h.ctx, "s"), heddle.ErrRunning), true)
	expect.Equal(t, released, nil)
	g.open()
	h.wait(run)

	expect.NoError(t, sessions.Archive(h.ctx, "s"))
	expect.NoError(t, sessions.Archive(h.ctx, "s"))
	expect.Equal(t, released, []string{"s"})
	live, _ := sessions.List(h.ctx, heddle.ListOptions{})
	archived, _ := sessions.Archived(h.ctx, heddle.ListOptions{})
	expect.Equal(t, [][]string{ids(live), ids(archived)}, [][]string{nil, {"s"}})
	expect.Equal(t, len(h.messages()), 4)
	_, err := h.session.Prompt(h.ctx, heddle.Text("more"))
	expect.Equal(t, errors.Is(err, heddle.ErrArchived), true)
	_, err = sessions.Create(h.ctx, heddle.SessionOptions{ID: "s"})
	expect.Equal(t, errors.Is(err, heddle.ErrExists), true)

	expect.NoError(t, sessions.Unarchive(h.ctx, "s"))
	h.complete("more")
	expect.NoError(t, sessions.Archive(h.ctx, "s"))
	_, err = sessions.Open(h.ctx, "kept")
	expect.NoError(t, err)
	removed, err := sessions.CleanArchive(h.ctx)
	expect.NoError(t, err)
	expect.Equal(t, removed, []string{"s"})
	_, err = sessions.Get(h.ctx, "s")
	expect.Equal(t, errors.Is(err, heddle.ErrNotFound), true)
}

func TestDeleteErasesChildrenJobsAndText(t *testing.T) {
	dir := t.TempDir()
	m := heddletest.Always(say("noted"))
	h := start(t, heddle.Options{Model: m, Store: openSQLite(t, dir)})
	other := start(t, heddle.Options{Model: m, Store: h.opts.Store})
	other.complete("my passport is SECRET-1")
	child, err := h.agent.Sessions().Create(h.ctx, heddle.SessionOptions{
		Parent: heddle.SessionRef{AgentID: h.agent.ID(), SessionID: "s"}, Instruction: "SECRET-2",
	})
	expect.NoError(t, err)
	job, err := h.agent.Schedule().Add(h.ctx, schedule.Spec{SessionID: "s", Text: "SECRET-3", Delay: schedule.Duration(time.Hour)})
	expect.NoError(t, err)

	expect.NoError(t, h.agent.Sessions().Delete(h.ctx, "s"))
	_, err = child.Info(h.ctx)
	expect.Equal(t, errors.Is(err, heddle.ErrNotFound), true)
	_, err = h.agent.Schedule().Get(h.ctx, job.ID)
	expect.Equal(t, errors.Is(err, heddle.ErrNotFound), true)
	for _, name := range []string{"journal.db", "journal.db-wal"} {
		data, err := os.ReadFile(filepath.Join(dir, name))
		expect.NoError(t, err)
		expect.Equal(t, bytes.Contains(data, []byte("SECRET")), false)
	}

	// The other agent still has the old session in memory, and must not mistake the new one for it.
	_, err = h.agent.Sessions().Open(h.ctx, "s")
	expect.NoError(t, err)
	other.complete("hello")
	expect.Equal(t, len(m.Requests()[1].Messages), 1)
}

func TestAgentsOnOneStoreDoNotSeeEachOther(t *testing.T) {
	a := start(t, heddle.Options{ID: "a", Model: heddletest.Always(say("hi"))})
	b := start(t, heddle.Options{ID: "b", Store: a.opts.Store})
	a.complete("hello")
	_, err := a.agent.Schedule().Add(a.ctx, schedule.Spec{SessionID: "s", Text: "later", Cron: "@daily"})
	expect.NoError(t, err)
	jobs, err := b.agent.Schedule().List(b.ctx, schedule.Query{})
	expect.NoError(t, err)
	expect.Equal(t, len(jobs)+len(b.messages()), 0)
}

func TestASessionHasItsOwnInstructionToolsAndInheritedMeta(t *testing.T) {
	m := heddletest.NewModel(reply(call("b", nil)), say("done"))
	h := start(t, heddle.Options{Model: m, Instruction: "the agent's", Tools: []tool.Tool{{Name: "a"}, {Name: "b"}}, Budget: window.Budget{DisableReadBack: true}})
	_, err := h.agent.Sessions().Create(h.ctx, heddle.SessionOptions{ID: "parent", Meta: map[string]string{"tenant": "t1"}})
	expect.NoError(t, err)
	h.session, err = h.agent.Sessions().Create(h.ctx, heddle.SessionOptions{
		Instruction: "its own", Tools: []string{"a"}, Meta: map[string]string{"tenant": "t2", "task": "x"},
		Parent: heddle.SessionRef{AgentID: "default", SessionID: "parent"},
	})
	expect.NoError(t, err)
	expect.NoError(t, h.agent.SetInstruction("changed"))
	h.complete("go")
	expect.Equal(t, m.Requests()[0].System, "its own")
	expect.Contains(t, h.results()[0].Text(), "The tools are: a.")
	info, err := h.session.Info(h.ctx)
	expect.NoError(t, err)
	expect.Equal(t, info.Meta, map[string]string{"tenant": "t1", "task": "x"})
}

func TestAForkCopiesWholeStepsAndGoesItsOwnWay(t *testing.T) {
	var runs atomic.Int32
	m := heddletest.NewModel(reply(call("read", nil)), say("one"), reply(call("pay", nil)), say("fork 1"), say("fork 2"), say("fork 3"))
	h := start(t, heddle.Options{Model: m, Tools: []tool.Tool{counted("read", &runs, nil), counted("pay", &runs, tool.Always(tool.Confirm))}})
	h.complete("first")
	h.ask("second")
	h.send(heddle.Text("queued"))
	for steps, messages := range []int{4, 3, 4} {
		fork := *h
		var err error
		fork.session, err = h.session.Fork(h.ctx, heddle.ForkOptions{Steps: steps})
		expect.NoError(t, err)
		expect.Equal(t, fork.messages(), h.messages()[:messages])
		info, err := fork.session.Info(h.ctx)
		expect.NoError(t, err)
		expect.Equal(t, info.UpdatedAt.Before(info.CreatedAt), false)
		fork.complete("go on")
		expect.Equal(t, len(fork.messages()), messages+2)
	}
	_, err := h.session.Fork(h.ctx, heddle.ForkOptions{Steps: 3})
	expect.Contains(t, err.Error(), "has 2 that are finished")
	expect.Equal(t, runs.Load(), 1)
}

func TestAnExportImportsWholeOrNotAtAll(t *testing.T) {
	var runs atomic.Int32
	m := heddletest.NewModel(reply(call("pay", nil)), say("done"))
	h := start(t, heddle.Options{Model: m, Tools: []tool.Tool{counted("pay", &runs, tool.Always(tool.Confirm))}})
	pending := h.ask("go").Pending[0]
	h.send(heddle.Text("queued"))
	var export strings.Builder
	expect.NoError(t, h.session.Export(h.ctx, &export))

	h.opts.Store = openSQLite(t, t.TempDir())
	there := start(t, h.opts)
	lines := strings.SplitAfter(export.String(), "\n")
	swapped := slices.Clone(lines)
	swapped[2], swapped[3] = swapped[3], swapped[2]
	for want, text := range map[string]string{
		"not whole": strings.Join(lines[:3], ""), "not the header": "{}\n", "damaged": strings.Join(swapped, ""),
		"format 3": strings.Replace(export.String(), `"heddle_format":1`, `"heddle_format":3`, 1),
	} {
		_, err := there.agent.Sessions().Import(h.ctx, strings.NewReader(text), "copy")
		expect.Contains(t, err.Error(), want)
	}
	var err error
	there.session, err = there.agent.Sessions().Import(h.ctx, strings.NewReader(strings.ReplaceAll(export.String(), "\n", "\r\n")), "copy")
	expect.NoError(t, err)
	expect.Equal(t, there.messages(), h.messages())
	expect.Equal(t, there.answer(pending, approve).Text, "done")
	expect.Equal(t, m.Requests()[1].Messages[3].Text(), "queued")
}

func TestPushedContextDoesNotKeepAnIdleSessionFromTheArchive(t *testing.T) {
	h := start(t, heddle.Options{Store: openSQLite(t, t.TempDir())})
	for range 10 {
		expect.NoError(t, h.session.SetContext(h.ctx, []window.Contribution{{Key: "page", Text: "checkout"}}))
		expect.NoError(t, h.agent.Sessions().Archive(h.ctx, "s"))
		expect.NoError(t, h.agent.Sessions().Unarchive(h.ctx, "s"))
	}
	expect.Equal(t, len(h.events(heddle.EventContextSet)), 10)
}

func TestAForkOfAChildHasNoMorePermissionsThanTheChild(t *testing.T) {
	var runs atomic.Int32
	h := start(t, heddle.Options{Model: heddletest.NewModel(reply(call("pay", nil)), say("done")), Tools: []tool.Tool{counted("pay", &runs, nil)}})
	_, err := h.agent.Sessions().Create(h.ctx, heddle.SessionOptions{ID: "parent", Tools: []string{}})
	expect.NoError(t, err)
	child, err := h.agent.Sessions().Create(h.ctx, heddle.SessionOptions{Parent: heddle.SessionRef{AgentID: h.agent.ID(), SessionID: "parent"}})
	expect.NoError(t, err)
	h.session, err = child.Fork(h.ctx, heddle.ForkOptions{})
	expect.NoError(t, err)
	h.complete("go")
	expect.Contains(t, h.results()[0].Text(), "denied")
	expect.Equal(t, runs.Load(), 0)
}
