package heddle_test

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/plugin"
	"github.com/heddle/heddle/tool"
	"github.com/heddle/heddle/window"
)

var orphan = model.Part{Kind: model.KindResult, Result: &model.ToolResult{CallID: "nobody"}}

func TestMalformedPartsFailOneRunAndAreNotStored(t *testing.T) {
	for _, bad := range []model.Part{orphan, {Kind: model.KindImage}, {Kind: model.KindCall}} {
		smuggle := plugin.RunInput.Handle(func(_ context.Context, in plugin.Input) (plugin.Input, error) {
			if in.Parts[0].Text == "smuggle" {
				in.Parts = []model.Part{in.Parts[0], bad}
			}
			return in, nil
		})
		h := start(t, heddle.Options{
			Model:   heddletest.NewModel(reply(model.TextPart("here"), bad), say("fine")),
			Plugins: []plugin.Plugin{{Name: "p", Hooks: []plugin.Hook{smuggle}}},
		})
		ended(t, h.ask("smuggle"), heddle.StopFailed, heddle.CodeHook)
		ended(t, h.ask("go"), heddle.StopFailed, heddle.CodeModel)
		expect.Equal(t, h.complete("again").Text, "fine")
	}
}

func TestAResultsImagesAreCopiedAndMustBeImages(t *testing.T) {
	buffer := square(t, 2).Data
	camera := tool.Tool{Name: "camera", Run: func(context.Context, *tool.Call) (tool.Result, error) {
		return tool.Result{Content: []model.Part{model.ImagePart("image/png", buffer), model.ImagePart("application/pdf", buffer)}}, nil
	}}
	m := heddletest.NewModel(reply(call("camera", nil)), say("seen"), say("again"))
	h := start(t, heddle.Options{Model: m, Tools: []tool.Tool{camera}})
	h.complete("look")
	copy(buffer, "later")
	h.complete("and now")
	content := m.Requests()[2].Messages[2].Parts[0].Result.Content
	expect.Equal(t, *content[0].Image, square(t, 2))
	expect.Contains(t, content[1].Text, "application/pdf", "not an image")
}

func TestChangingAPendingCallChangesNothingInTheSession(t *testing.T) {
	var runs atomic.Int32
	h := start(t, heddle.Options{
		Model: heddletest.NewModel(reply(call("pay", `{"n":1}`))), Tools: []tool.Tool{counted("pay", &runs, tool.Always(tool.Confirm))},
	})
	h.ask("go")
	for range 3 {
		info, err := h.session.Info(h.ctx)
		expect.NoError(t, err)
		expect.Equal(t, string(info.Pending[0].Arguments), `{"n":1}`)
		clear(info.Pending[0].Arguments)
	}
}

// nameless is a model that panics where the runtime does not expect it.
type nameless struct{ model.Model }

func TestAStrayPanicHaltsOneSessionUntilItIsResumed(t *testing.T) {
	h := start(t, heddle.Options{
		Model:      nameless{},
		ObserveRun: func(context.Context, heddle.RunInfo) (context.Context, func(heddle.Result)) { return nil, nil },
	})
	_, err := h.send(heddle.Text("go")).Wait(h.ctx)
	expect.Contains(t, err.Error(), "cannot go on", "panicked")
	h.session.SetModel(heddletest.NewModel(say("ok")))
	expect.Equal(t, h.resume().Text, "ok")
}

// Each field of the export is taken out in turn, and each number is put out of range.
func TestADamagedExportIsRefusedOrGivesASessionThatWorks(t *testing.T) {
	var runs atomic.Int32
	tools := []tool.Tool{put, counted("pay", &runs, tool.Always(tool.Confirm))}
	write := call("put", intent{Key: "k", Value: 1})
	h := start(t, heddle.Options{Model: heddletest.NewModel(reply(write), say("done"), reply(write, call("pay", nil))), Tools: tools})
	expect.NoError(t, h.agent.SetInstruction("changed"))
	h.complete("one")
	h.ask("two")
	var export strings.Builder
	expect.NoError(t, h.session.Export(h.ctx, &export))
	whole := export.String()

	copies := map[string]string{}
	damage := func(pattern string, with ...string) {
		for _, at := range regexp.MustCompile(pattern).FindAllStringSubmatchIndex(whole, -1) {
			for _, text := range with {
				copies[fmt.Sprintf("%s%s at byte %d", whole[max(0, at[2]-20):at[2]], text, at[2])] = whole[:at[2]] + text + whole[at[3]:]
			}
		}
	}
	damage(`"(\w+)":`, "unknown")
	damage(`(?:":|[\[,])(\d+)`, "-1", "999999999")

	expect.NoError(t, h.agent.SetInstruction("changed again"))
	for what, damaged := range copies {
		session, err := h.agent.Sessions().Import(h.ctx, strings.NewReader(damaged), "copy")
		if errors.Is(err, heddle.ErrInvalid) {
			continue
		}
		expect.NoError(t, err)
		h.session = session
		session.SetModel(heddletest.Always(say("ok")))
		h.events()
		h.messages()
		_, _ = session.Explain(h.ctx, 1) // it may refuse, but not panic
		expect.NoError(t, session.Stop(h.ctx))
		if result := h.ask("three"); result.Error != nil {
			t.Errorf("with %s: %v", what, result.Error)
		}
		expect.NoError(t, h.agent.Sessions().Delete(h.ctx, "copy"))
	}
}

func TestASessionThatAnotherProcessRestoresIsReadAfresh(t *testing.T) {
	for _, more := range [][]string{nil, {"other"}, {"other", "and another"}} {
		m := heddletest.Always(say("ok"))
		h := start(t, heddle.Options{Model: m})
		h.complete("one")
		var backup strings.Builder
		expect.NoError(t, h.session.Export(h.ctx, &backup))
		h.complete("undone")

		admin := start(t, h.opts)
		expect.NoError(t, admin.agent.Sessions().Delete(h.ctx, "s"))
		_, err := admin.agent.Sessions().Import(h.ctx, strings.NewReader(backup.String()), "")
		expect.NoError(t, err)
		for _, text := range more {
			admin.complete(text)
		}
		expect.NoError(t, admin.agent.Close(h.ctx))
		info, err := h.session.Info(h.ctx)
		expect.NoError(t, err)
		expect.Equal(t, info.Messages, 2+2*len(more))
		h.complete("last")
		requests := m.Requests()
		expect.Equal(t, requests[len(requests)-1].Messages[2].Text(), append(more, "last")[0])
	}
}

func TestAFailureIsForgottenOnceAnotherProcessHasGoneOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, store := newGate(), journal.NewMemory()
		opts := heddle.Options{Model: heddletest.NewModel(reply(call("slow", nil)), say("done")), Tools: []tool.Tool{g.tool("slow")}}
		opts.Store = &failingStore{Store: store, failAt: 1}
		h := start(t, opts)
		run := h.send(heddle.Text("go"))
		_, err := run.Wait(h.ctx)
		expect.Equal(t, errors.Is(err, errDiskGone), true)

		time.Sleep(time.Second)
		opts.Store = store
		expect.NoError(t, start(t, opts).agent.Recover(h.ctx))
		g.reached(t)
		time.AfterFunc(time.Second, g.open)
		expect.Equal(t, h.wait(run).Text, "done")
	})
}

func TestASectionThatPanicsFailsTheRun(t *testing.T) {
	var broken atomic.Bool
	opts := heddle.Options{Model: heddletest.NewModel(say("ok"))}
	opts.Sections.Memory = window.Section{Slots: []window.Slot{{Name: "notes", Content: "x"}}, Template: func([]window.Slot) (string, error) {
		if broken.Load() {
			panic("boom")
		}
		return "notes", nil
	}}
	h := start(t, opts)
	broken.Store(true)
	ended(t, h.ask("go"), heddle.StopFailed, heddle.CodeContext)
	broken.Store(false)
	h.complete("again")
}

func TestAnExportThatIsArchivedWithInputIsRefusedWhole(t *testing.T) {
	h := start(t, heddle.Options{})
	var export strings.Builder
	expect.NoError(t, h.session.Export(h.ctx, &export))
	damaged := strings.Replace(export.String(), `"events":`, `"archived":true,"inbox":[{"entry":{"compact":true}}],"events":`, 1)
	_, err := h.agent.Sessions().Import(h.ctx, strings.NewReader(damaged), "copy")
	expect.Equal(t, errors.Is(err, heddle.ErrInvalid), true)
	_, err = h.agent.Sessions().Get(h.ctx, "copy")
	expect.Equal(t, errors.Is(err, heddle.ErrNotFound), true)
}
