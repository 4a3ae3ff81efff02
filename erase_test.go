package heddle_test

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/plugin"
	"github.com/heddle/heddle/schedule"
	"github.com/heddle/heddle/tool"
)

var ofAda = heddle.EraseOptions{Meta: map[string]string{"user": "ada"}}

func (h *harness) create(id, user string) *heddle.Session {
	h.t.Helper()
	return expect.Value(h.agent.Sessions().Create(h.ctx, heddle.SessionOptions{ID: id, Meta: map[string]string{"user": user}}))(h.t)
}

// in returns the harness of another session.
func (h *harness) in(session *heddle.Session) *harness {
	other := *h
	other.session = session
	return &other
}

// listed returns the ids of the sessions, with a star before those that are archived.
func (h *harness) listed() string {
	h.t.Helper()
	var ids []string
	for _, s := range expect.Value(h.agent.Sessions().List(h.ctx, heddle.ListOptions{}))(h.t).Items {
		ids = append(ids, s.ID)
	}
	for _, s := range expect.Value(h.agent.Sessions().Archived(h.ctx, heddle.ListOptions{}))(h.t).Items {
		ids = append(ids, "*"+s.ID)
	}
	return strings.Join(ids, " ")
}

func onErase(handle func(context.Context, plugin.Erasure) (plugin.Erasure, error)) plugin.Plugin {
	return plugin.Plugin{Name: "files", Hooks: []plugin.Hook{plugin.Erase.Handle(handle)}}
}

func refs(agent string, ids ...string) (sessions []heddle.SessionRef) {
	for _, id := range ids {
		sessions = append(sessions, heddle.SessionRef{AgentID: agent, SessionID: id})
	}
	return sessions
}

func TestEraseRemovesAllThatIsOneOwners(t *testing.T) {
	const secret, others = "ada-lives-at-number-nine", "bob-lives-at-number-four"
	dir := t.TempDir()
	store := openSQLite(t, dir)
	undeliverable := plugin.Plugin{Name: "hooks", Hooks: []plugin.Hook{
		plugin.NoticeRunEnded.Handle(func(context.Context, plugin.Notice) error { return heddle.TryLater(nil, time.Hour) }),
	}}
	h := start(t, heddle.Options{Store: store, Model: heddletest.NewModel(say(secret), say(others)), Plugins: []plugin.Plugin{undeliverable}})
	helper := start(t, heddle.Options{ID: "helper", Store: store, Model: heddletest.Always(say("done"))})
	apart := start(t, heddle.Options{ID: "apart", Model: heddletest.Always(say("done"))})
	expect.NoError(t, errors.Join(h.agent.Adopt(helper.agent), helper.agent.Adopt(apart.agent)))

	chat := h.create("chat", "ada")
	h.in(chat).complete(strings.Repeat(secret, 1000))
	h.in(h.create("bob's", "bob")).complete(others)
	expect.Value(chat.Fork(h.ctx, heddle.ForkOptions{ID: "fork"}))(t)
	expect.NoError(t, h.agent.Sessions().Archive(h.ctx, "fork"))
	child := expect.Value(helper.agent.Sessions().Create(h.ctx, heddle.SessionOptions{ID: "child", Parent: refs("default", "chat")[0]}))(t)
	helper.in(child).complete(secret)
	expect.Value(apart.agent.Sessions().Create(h.ctx, heddle.SessionOptions{ID: "far", Parent: refs("helper", "child")[0]}))(t)
	expect.Value(h.agent.Schedule().Add(h.ctx, schedule.Spec{ID: "remind", SessionID: "chat", Text: secret, Cron: "@yearly"}))(t)
	expect.NoError(t, plugin.NewData[string](h.agent.PluginHost(), "notes").OwnedBy("chat").Put(h.ctx, "note", secret))

	want := heddle.Erased{
		DryRun: true, Sessions: append(append(refs("apart", "far"), refs("default", "chat", "fork")...), refs("helper", "child")...),
		Jobs: []string{"remind"}, Items: 2, Removed: map[string]int{}, Kept: []string{},
	}
	expect.Equal(t, expect.Value(h.agent.Erase(h.ctx, heddle.EraseOptions{Meta: ofAda.Meta, DryRun: true}))(t), want)
	expect.Equal(t, h.listed(), "bob's chat s *fork", "after the dry run")

	want.DryRun = false
	expect.Equal(t, expect.Value(h.agent.Erase(h.ctx, ofAda))(t), want)
	expect.Equal(t, []string{h.listed(), helper.listed(), apart.listed()}, []string{"bob's s", "s", "s"})
	var files []byte
	for _, name := range []string{"journal.db", "journal.db-wal"} {
		files = append(files, expect.Value(os.ReadFile(filepath.Join(dir, name)))(t)...)
	}
	for text, want := range map[string]bool{secret: false, "user=ada": false, `"user":"ada"`: false, "remind": false, others: true} {
		expect.Equal(t, bytes.Contains(files, []byte(text)), want, text, "is in the files")
	}
	expect.Equal(t, len(expect.Value(h.agent.Erase(h.ctx, ofAda))(t).Sessions), 0, "sessions left for a second erasure")
}

// asStore hides the optional interfaces of a store.
type asStore struct{ journal.Store }

func TestEraseStopsWorkBeforePluginsErase(t *testing.T) {
	for name, wrap := range map[string]func(journal.Store) journal.Store{
		"an eraser": func(s journal.Store) journal.Store { return s },
		"any store": func(s journal.Store) journal.Store { return asStore{s} },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var calls atomic.Int32
				work := simple("work", func(ctx context.Context, _ *tool.Call) (string, error) {
					calls.Add(1)
					defer calls.Add(-1)
					<-ctx.Done()
					time.Sleep(time.Second)
					return "", ctx.Err()
				})
				approve := simple("approve", nil)
				approve.Policy = tool.Always(tool.Confirm)
				script := heddletest.NewModel(reply(call("approve", nil)), reply(call("work", nil)))
				h := start(t, heddle.Options{Store: wrap(journal.NewMemory()), Model: script, Tools: []tool.Tool{work, approve}})
				expect.Equal(t, h.in(h.create("waiting", "ada")).ask("go").Phase, heddle.PhaseWaiting)
				running := h.in(h.create("running", "ada"))
				running.send(heddle.Prompt{Text: "go"})
				synctest.Wait()
				for range 3 {
					running.send(heddle.Prompt{Text: "and then", FollowUp: true})
				}
				expect.Equal(t, calls.Load(), 1)

				// Another process erases.
				admin := start(t, heddle.Options{Store: h.opts.Store, Plugins: []plugin.Plugin{
					onErase(func(_ context.Context, e plugin.Erasure) (plugin.Erasure, error) {
						e.Removed["calls still running"] = int(calls.Load())
						return e, nil
					}),
				}})
				erased := expect.Value(admin.agent.Erase(h.ctx, ofAda))(t)
				expect.Equal(t, erased.Sessions, refs("default", "running", "waiting"))
				expect.Equal(t, erased.Removed, map[string]int{"calls still running": 0})
				expect.Equal(t, h.listed(), "s")
				expect.Equal(t, len(script.Requests()), 2, "requests to the model")
			})
		})
	}
}

func TestEraseTakesASessionWhoseWriterHangs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := start(t, heddle.Options{})
		h.create("stuck", "ada")
		frozen := expect.Value(h.opts.Store.Acquire(h.ctx, journal.ID{Agent: "default", Session: "stuck"}))(t)
		expect.NoError(t, frozen.Append(h.ctx, journal.Commit{
			Records: []journal.Record{{Seq: 2, Data: []byte("damaged")}}, Status: journal.Status{Phase: journal.Active, Run: "r", Format: 1},
		}))
		expect.Equal(t, expect.Value(h.agent.Erase(h.ctx, ofAda))(t).Sessions, refs("default", "stuck"))
		expect.Equal(t, errors.Is(frozen.Append(h.ctx, journal.Commit{}), journal.ErrFenced), true)
	})
}

func TestAToolCanEraseItsOwnUser(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var h *harness
		forget := simple("forget_me", func(ctx context.Context, call *tool.Call) (string, error) {
			_, err := h.agent.Erase(ctx, heddle.EraseOptions{Meta: call.Meta})
			return "", err
		})
		h = start(t, heddle.Options{Model: heddletest.NewModel(reply(call("forget_me", nil))), Tools: []tool.Tool{forget}})
		h.in(h.create("chat", "ada")).send(heddle.Prompt{Text: "Forget me."})
		time.Sleep(time.Second)
		expect.Equal(t, h.listed(), "s")
	})
}

// dying is a store that takes a number of changes, and no more.
type dying struct {
	journal.Store
	journal.Eraser
	left atomic.Int32
}

func (d *dying) change() error {
	if d.left.Add(-1) < 0 {
		return errors.New("the process is gone")
	}
	return nil
}

func (d *dying) PutItem(ctx context.Context, item journal.Item) (int64, error) {
	if err := d.change(); err != nil {
		return 0, err
	}
	return d.Store.PutItem(ctx, item)
}

func (d *dying) Erase(ctx context.Context, id journal.ID) error {
	if err := d.change(); err != nil {
		return err
	}
	return d.Eraser.Erase(ctx, id)
}

func TestEraseGoesOnFromAnyPoint(t *testing.T) {
	for _, byRecover := range []bool{false, true} {
		for changes, finished := int32(1), false; !finished; changes++ {
			synctest.Test(t, func(t *testing.T) {
				memory := journal.NewMemory()
				store := &dying{Store: memory, Eraser: memory.(journal.Eraser)}
				store.left.Store(changes)
				h := start(t, heddle.Options{Store: store})
				for _, id := range []string{"a", "b", "c"} {
					h.create(id, "ada")
				}
				_, err := h.agent.Erase(h.ctx, ofAda)
				if finished = err == nil; finished {
					expect.Equal(t, changes > 4, true, "the store failed at each session")
					return
				}

				var told []int
				h = h.restart(func(o *heddle.Options) {
					o.Store, o.Plugins = memory, []plugin.Plugin{onErase(func(_ context.Context, e plugin.Erasure) (plugin.Erasure, error) {
						told = append(told, len(e.Sessions))
						return e, nil
					})}
				})
				if byRecover {
					expect.NoError(t, h.agent.Recover(h.ctx))
				} else {
					expect.Equal(t, expect.Value(h.agent.Erase(h.ctx, ofAda))(t).Sessions, refs("default", "a", "b", "c"))
				}
				synctest.Wait()
				expect.Equal(t, h.listed(), "s")

				h.create("came back", "ada")
				expect.NoError(t, h.agent.Recover(h.ctx))
				synctest.Wait()
				expect.Equal(t, h.listed(), "came back s", "after the erasure has finished")
				expect.Equal(t, told, []int{3}, "the sessions that the plugin was told of")
			})
			finished = finished || t.Failed()
		}
	}
}

func TestEraseSaysWhatItCouldNotDo(t *testing.T) {
	failing := onErase(func(_ context.Context, e plugin.Erasure) (plugin.Erasure, error) {
		return e, errors.New("the bucket is away")
	})
	unstarted := failing
	unstarted.Start = func(context.Context, *plugin.Host) error { return errors.New("the bucket is away") }
	for _, p := range []plugin.Plugin{failing, unstarted} {
		h := start(t, heddle.Options{Plugins: []plugin.Plugin{p}})
		h.create("chat", "ada")
		_, err := h.agent.Erase(h.ctx, ofAda)
		expect.Equal(t, errors.Is(err, &heddle.Error{Code: heddle.CodeHook}), true)
		expect.Contains(t, err.Error(), "unfinished", "the bucket is away")
		expect.Equal(t, h.listed(), "s")
	}

	h := start(t, heddle.Options{})
	h.create("chat", "ada")
	newer := journal.Head{ID: journal.ID{Agent: "default", Session: "newer"}, Meta: ofAda.Meta, CreatedAt: time.Now(), Status: journal.Status{Format: 99}}
	expect.NoError(t, h.opts.Store.Create(h.ctx, newer, nil))
	_, err := h.agent.Erase(h.ctx, ofAda)
	expect.Equal(t, errors.Is(err, heddle.ErrUpgradeRequired), true)
	expect.Equal(t, h.listed(), "newer s")
}

func TestEraseRefusesMetaThatNamesNoOwner(t *testing.T) {
	h := start(t, heddle.Options{})
	for _, meta := range []map[string]string{nil, {}, {"user": ""}, {"": "ada"}, {"user": "a\x00"}, {"tenant": "x", "user": ""}} {
		_, err := h.agent.Erase(h.ctx, heddle.EraseOptions{Meta: meta})
		expect.Equal(t, errors.Is(err, heddle.ErrInvalid), true)
	}
	expect.Equal(t, h.listed(), "s")
}
