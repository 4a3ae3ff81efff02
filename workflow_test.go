package heddle_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/tool"
)

func TestAWorkflowAsksNoModelAndLeavesTheHistoryAlone(t *testing.T) {
	type input struct {
		N int `json:"n"`
	}
	runs := 0
	double := tool.New("double", "", func(_ context.Context, _ *tool.Call, in input) (input, error) { runs++; return input{2 * in.N}, nil })
	double.Policy = tool.Always(tool.Confirm)
	opts := withTools(double)
	opts.Model = heddletest.NewModel(say("hello"))
	h := start(t, opts)
	workflow := heddle.Workflow{Tool: "double", Arguments: json.RawMessage(`{"n":21}`), IdempotencyKey: "k"}
	run := expect.Value(h.session.Call(h.ctx, workflow))(t)
	result := h.answer(h.wait(run).Pending[0], approve)
	expect.Equal(t, string(result.Output), `{"n":42}`)

	again := expect.Value(h.session.Call(h.ctx, workflow))(t)
	expect.Equal(t, []string{again.ID(), h.output(again)}, []string{run.ID(), `{"n":42}`})
	expect.Equal(t, []int{runs, len(h.messages())}, []int{1, 0})
	h.complete("hi")
	expect.Equal(t, len(h.messages()), 2)

	for want, bad := range map[string]heddle.Workflow{
		"triple":            {Tool: "triple"},
		"not a JSON object": {Tool: "double", Arguments: json.RawMessage(`[]`)},
		"not JSON":          {Tool: "double", Arguments: json.RawMessage(`{`)},
		"invalid arguments": {Tool: "double", Arguments: json.RawMessage(`{"n":"many"}`)},
	} {
		_, err := h.session.Call(h.ctx, bad)
		expect.Equal(t, errors.Is(err, &heddle.Error{Code: heddle.CodeInvalid}), true, want)
		expect.Contains(t, err.Error(), want)
	}
}

func TestAPromptNeverJoinsAWorkflow(t *testing.T) {
	held := newGate()
	opts := withTools(held.tool("job"))
	opts.Model = heddletest.NewModel(say("hello"))
	h := start(t, opts)
	workflow := h.begin("job")
	held.reached(t)
	prompted := h.send(heddle.Text("hi"))
	held.open()
	expect.Equal(t, []string{h.output(workflow), h.output(prompted)}, []string{"through", "hello"})
}

// collect returns a tool that awaits n signals called "item".
func collect(n int) tool.Tool {
	return durable("collect", func(ctx context.Context, call *tool.Call) (string, error) {
		var items []int
		for range n {
			item, err := tool.Await[int](ctx, call, "item", time.Minute)
			if err != nil {
				return "", err
			}
			items = append(items, item)
		}
		return fmt.Sprint(items), nil
	})
}

func TestSignalsAreKeptAndDeliveredOnceInOrder(t *testing.T) {
	h := start(t, withTools(collect(3)))
	h.signal("item", "1")
	h.signal("other", "0")
	for range 2 {
		expect.NoError(t, h.session.Signal(h.ctx, heddle.Signal{Name: "item", Value: json.RawMessage("2"), IdempotencyKey: "k"}))
	}
	h = h.restart()
	run := h.begin("collect")
	expect.Equal(t, h.wait(run).Pending[0].Name, "item")
	expect.NoError(t, h.session.Signal(h.ctx, heddle.Signal{Name: "item", Value: json.RawMessage("2"), IdempotencyKey: "k"}))
	h.signal("item", "3")
	expect.Equal(t, h.output(run), "[1 2 3]")
	expect.Equal(t, h.wait(h.begin("collect")).Phase, heddle.PhaseWaiting, "no signal is left")
}

func TestASignalThatWasSentInTimeCountsAfterAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := start(t, withTools(collect(1)))
		h.wait(h.begin("collect"))
		h = h.restart(func(o *heddle.Options) { o.Dispatcher = idleDispatcher{} })
		h.signal("item", "1")
		time.Sleep(2 * time.Minute)
		expect.Equal(t, h.restart(func(o *heddle.Options) { o.Dispatcher = nil }).resume().Text, "[1]")
	})
}

func TestASignalAfterAStopIsKeptForTheNextWait(t *testing.T) {
	h := start(t, withTools(collect(1)))
	stopped := h.begin("collect")
	h.wait(stopped)
	h = h.restart(func(o *heddle.Options) { o.Dispatcher = idleDispatcher{} })
	h.queue(fmt.Sprintf(`{"run":%q,"stop":true}`, stopped.ID()))
	h.signal("item", "1")
	h = h.restart(func(o *heddle.Options) { o.Dispatcher = nil })
	h.resume()
	expect.Equal(t, h.output(h.begin("collect")), "[1]")
}

func TestASignalAfterACancellationIsKeptForTheNextWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := start(t, inBackground(collect(1)))
		h.complete("call collect")
		synctest.Wait()
		h = h.restart(func(o *heddle.Options) { o.Dispatcher = idleDispatcher{} })
		expect.NoError(t, h.session.CancelBackground(h.ctx, "bg_1"))
		h.signal("item", "1")
		h = h.restart(func(o *heddle.Options) { o.Dispatcher = nil })
		expect.NoError(t, h.agent.Recover(h.ctx))
		synctest.Wait()
		expect.Equal(t, h.output(h.begin("collect")), "[1]")
	})
}

func TestSignalsPastALimitAreRefused(t *testing.T) {
	h := start(t, withTools(collect(1)))
	for want, bad := range map[string]heddle.Signal{
		"1 to 256 bytes": {},
		"not JSON":       {Name: "item", Value: json.RawMessage("{")},
		"at most":        {Name: "item", Value: json.RawMessage(`"` + strings.Repeat("a", 1<<20) + `"`)},
	} {
		expect.Contains(t, fmt.Sprint(h.session.Signal(h.ctx, bad)), want)
	}
	for range 100 {
		h.signal("unwanted", "0")
	}
	expect.Equal(t, errors.Is(h.session.Signal(h.ctx, heddle.Signal{Name: "unwanted"}), heddle.ErrQueueFull), true)
	run := h.begin("collect")
	h.wait(run)
	h.signal("item", "7")
	expect.Equal(t, h.output(run), "[7]", "an awaited signal is not kept out")
}
