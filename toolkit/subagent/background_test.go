package subagent_test

import (
	"context"
	"encoding/json"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/internal/testkit/plugintest"
	"github.com/heddle/heddle/tool"
)

func (f *family) info() heddle.SessionInfo {
	f.t.Helper()
	synctest.Wait()
	info, err := f.session.Info(f.t.Context())
	expect.NoError(f.t, err)
	return info
}

func TestABackgroundChildOutlivesRunsAndARestart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFamily(t)
		f.background, f.childOpts.Policy = true, only("pay", tool.Confirm)
		f.expect(f.start().run(), "bg_1", 0, 2000)
		f.info()
		f.expect(f.run(), "go", 0, 1000)
		f.interrupt()
		pending := f.start().info().Pending
		if len(pending) != 1 || pending[0].Tool != "pay" || pending[0].Background != "bg_1" {
			t.Fatalf("the parent waits for %+v", pending)
		}
		_, err := f.session.Answer(t.Context(), pending[0].ID, approve)
		expect.NoError(t, err)
		f.info()
		f.expect(f.resume(), "paid", 1, 1020)
	})
}

func TestCancellingABackgroundCallStopsItsChild(t *testing.T) {
	for _, permission := range []tool.Permission{tool.Allow, tool.Confirm} { // it then runs, or waits
		synctest.Test(t, func(t *testing.T) {
			f := newFamily(t, calls("pay"), plugintest.NewGate().Before(calls("pay")))
			f.background, f.childOpts.Policy = true, only("pay", permission)
			f.start().run()
			f.info()
			expect.NoError(t, f.session.CancelBackground(t.Context(), "bg_1"))
			f.awaitStoppedChild()
			if info := f.info(); info.BackgroundCalls != 0 || info.Usage.InputTokens+info.Usage.OutputTokens != 2010 {
				t.Fatalf("the parent is %+v", info)
			}
		})
	}
}

func TestAChildsBackgroundToolIsPartOfItsAnswer(t *testing.T) {
	f := newFamily(t)
	f.childOpts.Tools[0].Background = true
	f.expect(f.start().run(), "paid", 1, 2020)
}

func TestTheRelaySkipsTimersAndPassesSignalsDown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFamily(t, calls("ship"))
		f.childOpts.Tools = []tool.Tool{durable("ship", func(ctx context.Context, call *tool.Call) (receipt string, err error) {
			err = tool.Parallel(ctx, call,
				func(call *tool.Call) error { return tool.Sleep(ctx, call, "cool-off", time.Minute) },
				func(call *tool.Call) (err error) {
					receipt, err = tool.Await[string](ctx, call, "paid", 0)
					return err
				},
				func(call *tool.Call) error {
					_, err := tool.Approval(ctx, call, "sign", "Ship?", 0)
					return err
				})
			return receipt, err
		})}
		waiting := f.answer(f.start().run(), "ship", approve)
		if p := waiting.Pending[0]; p.Kind != tool.WaitSignal || p.Name != "paid" {
			t.Fatalf("the parent waits for %+v", p)
		}
		expect.NoError(t, f.session.Signal(t.Context(), heddle.Signal{Name: "paid", Value: json.RawMessage(`"receipt 7"`)}))
		time.Sleep(2 * time.Minute)
		f.expect(f.resume(), "receipt 7", 0, 2020)
	})
}

func TestAWorkersAnswerPassesDown(t *testing.T) {
	f := newFamily(t, calls("locate"))
	f.childOpts.Tools = []tool.Tool{{Name: "locate"}}
	waiting := f.start().run()
	claims, err := f.parent.Claim(t.Context(), heddle.ClaimOptions{Tools: []string{"locate"}})
	if err != nil || len(claims) != 1 {
		t.Fatalf("got %+v, %v", claims, err)
	}
	answer := tool.TextAnswer("shed")
	answer.Claim = claims[0].Claim
	if result := f.answer(waiting, "locate", answer); !strings.Contains(result.Text, "shed") {
		t.Fatalf("got %+v", result)
	}
}
