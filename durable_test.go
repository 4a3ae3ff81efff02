package heddle_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/state"
	"github.com/heddle/heddle/tool"
)

// durable returns a durable tool that takes any object.
func durable(name string, run func(ctx context.Context, call *tool.Call) (string, error)) tool.Tool {
	t := simple(name, run)
	t.Durable = true
	return t
}

// withTools returns the options of an agent whose model must not be asked.
func withTools(tools ...tool.Tool) heddle.Options {
	return heddle.Options{Model: heddletest.NewModel(), Tools: tools, Slots: counter}
}

// begin starts a tool as a workflow.
func (h *harness) begin(name string) *heddle.Run {
	h.t.Helper()
	return expect.Value(h.session.Call(h.ctx, heddle.Workflow{Tool: name}))(h.t)
}

// output waits for a run that must complete, and returns its text.
func (h *harness) output(run *heddle.Run) string {
	h.t.Helper()
	result := h.wait(run)
	ended(h.t, result, heddle.StopCompleted, "")
	return result.Text
}

func (h *harness) info() heddle.SessionInfo {
	h.t.Helper()
	return expect.Value(h.session.Info(h.ctx))(h.t)
}

func (h *harness) signal(name, value string) {
	h.t.Helper()
	expect.NoError(h.t, h.session.Signal(h.ctx, heddle.Signal{Name: name, Value: json.RawMessage(value)}))
}

// stepLog is a record, outside the journal, of the steps that ran.
type stepLog struct {
	mu   sync.Mutex
	keys map[string][]string
}

// effect returns a step's function, which notes its key, adds 1 to the slot "n", and returns its name.
func (l *stepLog) effect(call *tool.Call, name string) func(context.Context, string) (string, error) {
	return func(_ context.Context, key string) (string, error) {
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.keys == nil {
			l.keys = map[string][]string{}
		}
		l.keys[name] = append(l.keys[name], key)
		call.Write(state.Put("n", 1))
		return name, nil
	}
}

func (l *stepLog) step(ctx context.Context, call *tool.Call, name string) error {
	_, err := tool.Step(ctx, call, name, l.effect(call, name))
	return err
}

func (l *stepLog) counts() map[string]int {
	l.mu.Lock()
	defer l.mu.Unlock()
	counts := map[string]int{}
	for name, keys := range l.keys {
		counts[name] = len(keys)
	}
	return counts
}

func TestADurableToolGoesOnAfterEachKindOfWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var done stepLog
		refund := durable("refund", func(ctx context.Context, call *tool.Call) (string, error) {
			call.Write(state.Put("n", 10))
			if err := done.step(ctx, call, "charge"); err != nil {
				return "", err
			}
			if err := tool.Sleep(ctx, call, "cool-off", time.Minute); err != nil {
				return "", err
			}
			answer, err := tool.Approval(ctx, call, "ok", "Refund?", 0)
			if err != nil {
				return "", err
			}
			paid, err := tool.Await[struct{ Cents int }](ctx, call, "paid", time.Hour)
			if err != nil {
				return "", err
			}
			return fmt.Sprint(answer.By, " ", paid.Cents), done.step(ctx, call, "mail")
		})
		opts := withTools(refund)
		opts.Model = heddletest.NewModel(reply(call("refund", nil)), say("done"))
		h, began := start(t, opts), time.Now()
		result := h.ask("refund me")
		expect.Equal(t, time.Since(began), time.Minute)
		expect.Equal(t, []string{string(result.Pending[0].Kind), result.Pending[0].Name, result.Pending[0].Prompt}, []string{"approval", "ok", "Refund?"})

		h = h.restart()
		result = h.answer(result.Pending[0], approve)
		expect.Equal(t, result.Pending[0].Kind, tool.WaitSignal)

		h = h.restart()
		h.signal("paid", `{"cents":250}`)
		result = h.resume()
		ended(t, result, heddle.StopCompleted, "")
		expect.Equal(t, h.results()[0].Text(), "manager 250")
		expect.Equal(t, done.counts(), map[string]int{"charge": 1, "mail": 1})
		expect.Equal(t, toJSON(t, result.State), `{"n":12}`)
	})
}

func TestADeployMayAddAndReorderSteps(t *testing.T) {
	var done stepLog
	version := func(before []string, after ...string) tool.Tool {
		return durable("job", func(ctx context.Context, call *tool.Call) (_ string, err error) {
			for _, name := range before {
				err = errors.Join(err, done.step(ctx, call, name))
			}
			if _, err := tool.Approval(ctx, call, "ok", "", 0); err != nil {
				return "", err
			}
			for _, name := range after {
				err = errors.Join(err, done.step(ctx, call, name))
			}
			return "", err
		})
	}
	h := start(t, withTools(version([]string{"a", "b"})))
	waiting := h.wait(h.begin("job"))
	h = h.restart(func(o *heddle.Options) { o.Tools = []tool.Tool{version([]string{"b", "new"}, "a")} })
	ended(t, h.answer(waiting.Pending[0], approve), heddle.StopCompleted, "")
	expect.Equal(t, done.counts(), map[string]int{"a": 1, "b": 1, "new": 1})
}

func TestAnInterruptedStepIsUnknownUnlessItIsIdempotent(t *testing.T) {
	for name, take := range map[string]func(context.Context, *tool.Call, string, func(context.Context, string) (string, error)) (string, error){
		"unknown": tool.Step[string], "paid": tool.IdempotentStep[string],
	} {
		var done stepLog
		held := newGate()
		h := start(t, withTools(durable("pay", func(ctx context.Context, call *tool.Call) (string, error) {
			value, err := take(ctx, call, "charge", func(ctx context.Context, key string) (string, error) {
				value, _ := done.effect(call, "paid")(ctx, key)
				return value, held.pass(ctx)
			})
			if errors.Is(err, tool.ErrOutcomeUnknown) {
				return "unknown", nil
			}
			return value, err
		})))
		h.begin("pay")
		held.reached(t)
		h.kill()
		held.open()
		expect.Equal(t, h.restart().resume().Text, name)
		if keys := done.keys["paid"]; name == "paid" {
			expect.Equal(t, keys, []string{keys[0], keys[0]})
		} else {
			expect.Equal(t, len(keys), 1)
		}
	}
}

func TestAnIdempotentStepIsRetriedWithBackoff(t *testing.T) {
	for failures, want := range map[int]string{4: "paid", 100: "busy"} {
		synctest.Test(t, func(t *testing.T) {
			var times []time.Time
			keys := map[string]bool{}
			h := start(t, withTools(durable("pay", func(ctx context.Context, call *tool.Call) (string, error) {
				return tool.IdempotentStep(ctx, call, "charge", func(_ context.Context, key string) (string, error) {
					call.Write(state.Put("n", 1))
					if keys[key], times = true, append(times, time.Now()); len(times) <= failures {
						return "", fmt.Errorf("busy: %w", tool.ErrTransient)
					}
					return "paid", nil
				})
			})))
			h.ctx = t.Context()
			result := h.wait(h.begin("pay"))
			expect.Equal(t, []int{len(times), len(keys)}, []int{min(failures+1, 10), 1})
			expect.Equal(t, times[4].Sub(times[3]) > times[1].Sub(times[0]), true)
			if want == "paid" {
				expect.Equal(t, []string{result.Text, toJSON(t, result.State)}, []string{want, `{"n":1}`})
			} else {
				ended(t, result, heddle.StopFailed, heddle.CodeToolFailed)
				expect.Contains(t, result.Error.Error(), want)
			}
		})
	}
}

func TestAFailedStepGivesTheSameErrorEachTime(t *testing.T) {
	var runs atomic.Int32
	var seen []string
	h := start(t, withTools(durable("job", func(ctx context.Context, call *tool.Call) (string, error) {
		for name, fn := range map[string]func(context.Context, string) (int, error){
			"error": func(context.Context, string) (int, error) { runs.Add(1); return 0, errors.New("card declined") },
			"panic": func(context.Context, string) (int, error) { runs.Add(1); panic("card declined") },
		} {
			_, err := tool.Step(ctx, call, name, fn)
			if failed, ok := errors.AsType[*tool.StepError](err); ok && failed.Name == name {
				seen = append(seen, failed.Message)
			}
		}
		_, err := tool.Approval(ctx, call, "ok", "", 0)
		return "", err
	})))
	ended(t, h.answer(h.wait(h.begin("job")).Pending[0], approve), heddle.StopCompleted, "")
	expect.Equal(t, []int{int(runs.Load()), len(seen)}, []int{2, 4})
	for _, message := range seen {
		expect.Contains(t, message, "card declined")
	}
}

func TestTheTimeoutLimitsEachStepAndNotTheirSum(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		job := durable("job", func(ctx context.Context, call *tool.Call) (string, error) {
			for i, lasts := range []time.Duration{8, 8, 8, 11} {
				_, err := tool.Step(ctx, call, fmt.Sprint(i), func(ctx context.Context, _ string) (bool, error) {
					select {
					case <-time.After(lasts * time.Second):
					case <-ctx.Done():
					}
					return true, ctx.Err()
				})
				if err != nil {
					return fmt.Sprint(i, errors.Is(err, tool.ErrOutcomeUnknown)), nil
				}
			}
			return "all", nil
		})
		job.Timeout = 10 * time.Second
		h := start(t, withTools(job))
		expect.Equal(t, h.output(h.begin("job")), "3 true")
	})
}

func TestBranchesWaitSideBySideAndWriteInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var done stepLog
		slow := newGate()
		h := start(t, withTools(durable("job", func(ctx context.Context, call *tool.Call) (string, error) {
			approved := func(name string) func(*tool.Call) error {
				return func(call *tool.Call) error {
					if _, err := tool.Approval(ctx, call, name, "", 0); err != nil {
						return err
					}
					call.Write(state.Put("last", name))
					return done.step(ctx, call, name)
				}
			}
			return "", tool.Parallel(ctx, call, approved("first"), approved("second"), func(call *tool.Call) error {
				_, err := tool.Step(ctx, call, "slow", func(ctx context.Context, _ string) (bool, error) { return true, slow.pass(ctx) })
				return err
			})
		})))
		run := h.begin("job")
		synctest.Wait()
		waits := map[string]tool.Pending{}
		for _, pending := range h.info().Pending {
			waits[pending.Name] = pending
		}
		expect.Value(h.session.Answer(h.ctx, waits["second"].ID, approve))(t)
		synctest.Wait()
		expect.Equal(t, done.counts(), map[string]int{"second": 1}, "while another branch is at work")
		slow.open()
		expect.Equal(t, h.wait(run).Pending, []tool.Pending{waits["first"]})
		result := h.answer(waits["first"], approve)
		expect.Equal(t, toJSON(t, result.State), `{"last":"second","n":2}`)
		expect.Equal(t, done.counts(), map[string]int{"first": 1, "second": 1})
	})
}

func TestEachWaitHasItsOwnTimeoutAndATypedOutcome(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := start(t, withTools(durable("job", func(ctx context.Context, call *tool.Call) (string, error) {
			_, rejected := tool.Approval(ctx, call, "first", "", time.Hour)
			_, unapproved := tool.Approval(ctx, call, "second", "", time.Minute)
			_, unsent := tool.Await[int](ctx, call, "paid", 2*time.Minute)
			return fmt.Sprint(errors.Is(rejected, tool.ErrRejected), errors.Is(unapproved, tool.ErrExpired), errors.Is(unsent, tool.ErrExpired)), nil
		})))
		run := h.begin("job")
		h.answer(h.wait(run).Pending[0], tool.Answer{Decision: tool.Reject})
		time.Sleep(3*time.Minute - time.Second)
		expect.Equal(t, h.info().Pending[0].Name, "paid")
		time.Sleep(2 * time.Second)
		expect.Equal(t, h.output(run), "true true true")
	})
}

func TestASleepOutlastsARestartAndCountsFromItsStart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := start(t, withTools(durable("job", func(ctx context.Context, call *tool.Call) (string, error) {
			return "rested", tool.Sleep(ctx, call, "nap", 5*time.Minute)
		})))
		began := time.Now()
		h.begin("job")
		time.Sleep(2 * time.Minute)
		expect.Equal(t, h.restart().resume().Text, "rested")
		expect.Equal(t, time.Since(began), 5*time.Minute)
	})
}

func TestMisusedStepsNameTheCause(t *testing.T) {
	nothing := func(context.Context, string) (int, error) { return 0, nil }
	step := func(name string) func(context.Context, *tool.Call) (string, error) {
		return func(ctx context.Context, call *tool.Call) (string, error) {
			_, err := tool.Step(ctx, call, name, nothing)
			return "", err
		}
	}
	for want, misused := range map[string]tool.Tool{
		"set Tool.Durable": simple("job", step("a")),
		"1 to 256 bytes":   durable("job", step(strings.Repeat("a", 257))),
		"comes twice": durable("job", func(ctx context.Context, call *tool.Call) (string, error) {
			_, _ = step("a")(ctx, call)
			return step("a")(ctx, call)
		}),
		"no step inside another": durable("job", func(ctx context.Context, call *tool.Call) (string, error) {
			return tool.Step(ctx, call, "outer", func(ctx context.Context, _ string) (string, error) { return step("inner")(ctx, call) })
		}),
		"its value is not JSON": durable("job", func(ctx context.Context, call *tool.Call) (string, error) {
			_, err := tool.Step(ctx, call, "a", func(context.Context, string) (chan int, error) { return nil, nil })
			return "", err
		}),
	} {
		h := start(t, withTools(misused))
		result := h.wait(h.begin("job"))
		ended(t, result, heddle.StopFailed, heddle.CodeToolFailed)
		expect.Contains(t, result.Error.Error(), want)
	}
}

func TestAToolThatIgnoresItsWaitTakesNoFurtherStep(t *testing.T) {
	var done stepLog
	h := start(t, withTools(durable("job", func(ctx context.Context, call *tool.Call) (string, error) {
		_, _ = tool.Approval(ctx, call, "ok", "", 0)
		_ = done.step(ctx, call, "pay")
		return "finished", nil
	})))
	result := h.wait(h.begin("job"))
	expect.Equal(t, result.Phase, heddle.PhaseWaiting)
	expect.Equal(t, len(done.counts()), 0)
	expect.Equal(t, h.answer(result.Pending[0], approve).Text, "finished")
	expect.Equal(t, done.counts(), map[string]int{"pay": 1})
}

func TestTheUsageOfAStepCountsOnce(t *testing.T) {
	h := start(t, withTools(tool.Tool{Name: "job", Durable: true, Run: func(ctx context.Context, call *tool.Call) (tool.Result, error) {
		result, err := tool.Step(ctx, call, "ask", func(context.Context, string) (tool.Result, error) {
			return tool.Result{Content: []model.Part{model.TextPart("hi")}, Usage: model.Usage{InputTokens: 7}}, nil
		})
		_, waited := tool.Approval(ctx, call, "ok", "", 0)
		return result, errors.Join(err, waited)
	}}))
	result := h.answer(h.wait(h.begin("job")).Pending[0], approve)
	expect.Equal(t, result.Text, "hi")
	expect.Equal(t, []int{result.Usage.InputTokens, h.info().Usage.InputTokens}, []int{7, 7})
}

func TestStopEndsASleepingCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var done stepLog
		h := start(t, withTools(durable("job", func(ctx context.Context, call *tool.Call) (string, error) {
			return "", errors.Join(tool.Sleep(ctx, call, "nap", time.Minute), done.step(ctx, call, "pay"))
		})))
		run := h.begin("job")
		synctest.Wait()
		expect.NoError(t, h.session.Stop(h.ctx))
		expect.Equal(t, h.wait(run).StopReason, heddle.StopCancelled)
		time.Sleep(2 * time.Minute)
		expect.Equal(t, []int{len(done.counts()), len(h.info().Pending)}, []int{0, 0})
	})
}

func TestAPromptCanRejectTheOpenWaits(t *testing.T) {
	var done stepLog
	confirmed := simple("wipe", func(context.Context, *tool.Call) (string, error) { return "wiped", nil })
	confirmed.Policy = tool.Always(tool.Confirm)
	opts := withTools(confirmed, durable("pay", func(ctx context.Context, call *tool.Call) (string, error) {
		if _, err := tool.Await[int](ctx, call, "go", 0); err != nil {
			return "", err
		}
		return "", done.step(ctx, call, "pay")
	}))
	opts.Model = heddletest.Always(func(ctx context.Context, req *model.Request) (*model.Reply, error) {
		if len(req.Messages) == 1 {
			return reply(call("wipe", nil), call("pay", nil))(ctx, req)
		}
		return obey(ctx, req)
	})
	h := start(t, opts)
	expect.Equal(t, len(h.ask("go").Pending), 2)
	prompt := heddle.Text("never mind")
	prompt.RejectWaits = true
	expect.Equal(t, h.output(h.send(prompt)), "never mind")
	expect.Equal(t, []int{len(h.results()), len(done.counts())}, []int{2, 0})
	for _, result := range h.results() {
		expect.Contains(t, result.Text(), "the user sent a new message instead")
	}
}
