package subagent_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/internal/testkit/plugintest"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/plugin"
	"github.com/heddle/heddle/tool"
	"github.com/heddle/heddle/toolkit/subagent"
)

type flow func(context.Context, *tool.Call, *subagent.Delegate) (string, error)

func promptOnce(ctx context.Context, call *tool.Call, to *subagent.Delegate) (string, error) {
	return subagent.Prompt(ctx, call, "task", to, heddle.Text("do it"))
}

func durable(name string, run func(context.Context, *tool.Call) (string, error)) tool.Tool {
	t := tool.New(name, "", func(ctx context.Context, call *tool.Call, _ struct{}) (string, error) { return run(ctx, call) })
	t.Durable = true
	return t
}

// startFlow starts the child, and a parent whose only tool is the durable "flow".
func (f *family) startFlow(run flow) *family {
	f.child = plugintest.Agent(f.t, f.childOpts)
	delegate, opts := subagent.NewDelegate("child", f.child), f.parentOpts
	opts.Plugins = []plugin.Plugin{delegate.Plugin()}
	opts.Tools = []tool.Tool{durable("flow", func(ctx context.Context, call *tool.Call) (string, error) { return run(ctx, call, delegate) })}
	f.parent = plugintest.Agent(f.t, opts)
	f.session = plugintest.Session(f.t, f.parent)
	return f
}

func (f *family) call() *heddle.Run {
	f.t.Helper()
	run, err := f.session.Call(f.t.Context(), heddle.Workflow{Tool: "flow"})
	expect.NoError(f.t, err)
	return run
}

func TestAStepGivesTypedOutputAndCountsOnce(t *testing.T) {
	f := newFamily(t, heddletest.Say(`{"cents":42}`)).startFlow(func(ctx context.Context, call *tool.Call, to *subagent.Delegate) (string, error) {
		invoice, err := subagent.Ask[struct {
			Cents int `json:"cents"`
		}](ctx, call, "extract", to, heddle.Text("read it"))
		if err == nil {
			_, err = tool.Approval(ctx, call, "sign", "Pay?", 0)
		}
		return fmt.Sprint(invoice.Cents, " cents"), err
	})
	waiting := plugintest.Wait(t, f.call())
	f.expect(f.answer(waiting, "flow", approve), "42 cents", 0, 10)
}

func TestParallelStepsHaveTheirOwnSessions(t *testing.T) {
	f := newFamily(t, []heddletest.Turn{}...).startFlow(func(ctx context.Context, call *tool.Call, to *subagent.Delegate) (string, error) {
		var texts [2]string
		branch := func(i int, text string) func(*tool.Call) error {
			return func(call *tool.Call) (err error) {
				texts[i], err = subagent.Prompt(ctx, call, text, to, heddle.Text(text))
				return err
			}
		}
		err := tool.Parallel(ctx, call, branch(0, "A"), branch(1, "B"))
		return texts[0] + texts[1], err
	})
	f.expect(plugintest.Wait(t, f.call()), "AB", 0, 20)
}

func TestAStepGoesOnAfterRestartsWithNoSecondPrompt(t *testing.T) {
	gate := plugintest.NewGate()
	f := newFamily(t, calls("pay"), gate.Before(calls("pay")))
	f.parentOpts.Policy = only("pay", tool.Confirm)
	waiting := plugintest.Wait(t, f.startFlow(promptOnce).call())
	f.interrupt()
	_, err := f.startFlow(promptOnce).session.Answer(t.Context(), waiting.Pending[0].ID, approve)
	expect.NoError(t, err)
	gate.Await(t)
	f.interrupt()
	gate.Open()
	result := f.answer(f.startFlow(promptOnce).resume(), "pay", tool.Answer{Decision: tool.Reject, Error: "once is enough"})
	f.expect(result, "rejected: once is enough", 1, 30)
	if child := f.childResult(); child.Steps != 3 {
		t.Fatalf("the child's last run is %+v", child)
	}
}

func TestAFailedChildIsAStepError(t *testing.T) {
	f := newFamily(t, calls("pay"), heddletest.Fail(errors.New("no credit"))).startFlow(func(ctx context.Context, call *tool.Call, to *subagent.Delegate) (string, error) {
		_, err := promptOnce(ctx, call, to)
		if failed, ok := errors.AsType[*tool.StepError](err); ok {
			return failed.Message, nil
		}
		return "", err
	})
	f.expect(plugintest.Wait(t, f.call()), "did not finish (failed): no credit", 1, 10)
}

func TestAStepOutlivesManyToolTimeouts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFamily(t, func(ctx context.Context, req *model.Request) (*model.Reply, error) {
			time.Sleep(time.Hour)
			return calls("pay")(ctx, req)
		})
		run := f.startFlow(promptOnce).call()
		time.Sleep(2 * time.Hour)
		f.expect(plugintest.Wait(t, run), "paid", 1, 20)
	})
}

func TestStopReachesTheChildOfAStep(t *testing.T) {
	for _, waits := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			f := newFamily(t, calls("note"), plugintest.NewGate().Before(calls("pay")))
			if f.childOpts.Tools = nil; waits {
				f.childOpts.Tools = []tool.Tool{{Name: "note"}}
			}
			run := f.startFlow(promptOnce).call()
			synctest.Wait()
			expect.NoError(t, run.Stop(t.Context()))
			f.expect(plugintest.Wait(t, run), "", 0, 10)
			f.awaitStoppedChild()
		})
	}
}

func TestADelegateWithoutItsPluginSaysSo(t *testing.T) {
	f := newFamily(t)
	f.startFlow(func(ctx context.Context, call *tool.Call, _ *subagent.Delegate) (string, error) {
		return promptOnce(ctx, call, subagent.NewDelegate("stray", f.child))
	})
	if _, err := f.call().Wait(t.Context()); err == nil || !strings.Contains(err.Error(), "add its Plugin") {
		t.Fatalf("got %v", err)
	}
}
