package heddle_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/plugin"
	"github.com/heddle/heddle/tool"
)

// rename expects lists to have the title when Rename returns, which it must without waiting for time to pass.
func (h *harness) rename(title, want string) {
	h.t.Helper()
	began := time.Now()
	expect.NoError(h.t, h.session.Rename(h.ctx, title))
	page := expect.Value(h.agent.Sessions().List(h.ctx, heddle.ListOptions{Text: want}))(h.t)
	expect.Equal(h.t, []any{len(page.Items), h.info().Title, time.Since(began)}, []any{1, want, time.Duration(0)})
}

func TestATitleIsOneScreenedLineThatLasts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := start(t, heddle.Options{Model: heddletest.Always(obey), Plugins: []plugin.Plugin{masking()}})
		h.rename("Before any prompt", "Before any prompt")
		h.complete("hello")
		expect.Equal(t, h.info().Title, "Before any prompt")
		h.rename("\ufeff Card\r\n"+secret+"\x00 ", "Card ***")
		lacksSecret(t, "the export", h.export())
		for _, bad := range []string{"", " \n", strings.Repeat("é", 201)} {
			expect.Equal(t, errors.Is(h.session.Rename(h.ctx, bad), heddle.ErrInvalid), true)
		}
		h.rewind(0)
		expect.Equal(t, h.restart().info().Title, "Card ***")
	})
}

func TestRenamingWorksWhileARunStreamsCallsOrWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		thinking, working := newGate(), newGate()
		slow := func(ctx context.Context, req *model.Request) (*model.Reply, error) {
			if err := thinking.pass(ctx); err != nil {
				return nil, err
			}
			return reply(call("work", nil), call("ship", nil))(ctx, req)
		}
		h := start(t, heddle.Options{Model: heddletest.NewModel(slow, say("done")), Tools: []tool.Tool{working.tool("work"), {Name: "ship"}}})
		run := h.send(heddle.Text("go"))
		thinking.reached(t)
		h.rename("one", "one")
		thinking.open()
		working.reached(t)
		h.rename("two", "two")
		working.open()
		waiting := h.wait(run)
		h.rename("three", "three")
		expect.Equal(t, h.answer(waiting.Pending[0], tool.TextAnswer("shipped")).Text, "done")
		for _, e := range h.events(heddle.EventRenamed) {
			expect.Equal(t, e.RunID, "")
		}
	})
}

func TestAHookCanRenameItsOwnSession(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var h *harness
		titler := plugin.Plugin{Name: "titler", Hooks: []plugin.Hook{plugin.RunInput.Handle(func(ctx context.Context, in plugin.Input) (plugin.Input, error) {
			return in, h.session.Rename(ctx, "Greetings")
		})}}
		h = start(t, heddle.Options{Model: heddletest.Always(obey), Plugins: []plugin.Plugin{titler}})
		h.complete("hello")
		synctest.Wait()
		expect.Equal(t, h.info().Title, "Greetings")
	})
}

func TestATitleAndARewindNeedNoWorkerAndStartNoRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := start(t, heddle.Options{Model: heddletest.Always(obey)})
		h.complete("a")
		h.complete("b")
		h = h.restart(func(o *heddle.Options) { o.Dispatcher = idleDispatcher{} })
		h.rewind(heddle.LastPrompt)
		h.send(heddle.Text("queued"))
		h.rename("Letters", "Letters")
		expect.Equal(t, h.outline(), "0 a, 1 a")
	})
}
