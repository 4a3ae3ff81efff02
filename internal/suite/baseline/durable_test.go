package baseline

import (
	"context"
	"errors"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/testkit/apitest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/tool"
)

// withDurableTools adds a durable tool, and an external one that runs in the background.
func withDurableTools(options *heddle.Options) {
	deliver := tool.New("deliver", "Sends the parcel.", func(ctx context.Context, call *tool.Call, _ struct{}) (string, error) {
		if _, err := tool.Step(ctx, call, "post", func(context.Context, string) (string, error) { return "parcel 7", nil }); err != nil {
			return "", err
		}
		return tool.Await[string](ctx, call, "arrived", 0)
	})
	deliver.Durable = true
	options.Tools = append(options.Tools, deliver, tool.Tool{Name: "wrap", Description: "Wraps a book.", Background: true, Idempotent: true})
}

// leaveDurableCalls leaves a workflow that awaits a signal, and a background call
// that is offered again. It returns the claim on that call which has run out.
func (s *shop) leaveDurableCalls() heddle.ClaimedCall {
	t, ctx := s.t, s.t.Context()
	workflow := expect.Value(s.agent.Sessions().Open(ctx, "workflow"))(t)
	expect.NoError(t, workflow.Signal(ctx, heddle.Signal{Name: "paid"}))
	expect.Equal(t, s.wait(workflow.Call(ctx, heddle.Workflow{Tool: "deliver"})).Phase, heddle.PhaseWaiting, "the phase of the workflow")

	s.completes(s.run("background", heddle.Text("Wrap Emma"), apitest.Calling("wrap", `{}`)))
	expect.NoError(t, s.session("background").CancelBackground(ctx, "bg_1"))
	s.awaitEvent("background", heddle.EventCallCancelled)
	s.completes(s.run("background", heddle.Text("Wrap it after all"), apitest.Calling("wrap", `{}`)))
	lapsed := s.claim(time.Millisecond)
	s.awaitEvent("background", heddle.EventClaimLapsed)
	return lapsed
}

// leaveDurableInputUnread puts a signal, a claim, a late answer and a cancellation in inboxes.
func (s *shop) leaveDurableInputUnread(lapsed heddle.ClaimedCall) {
	t, ctx := s.t, s.t.Context()
	expect.NoError(t, s.session("workflow").Signal(ctx, heddle.Signal{Name: "arrived", Value: []byte(`"at noon"`)}))
	s.claim(time.Hour)
	_, err := s.session("background").Answer(ctx, lapsed.ID, tool.Answer{Result: []byte(`"wrapped"`), Claim: lapsed.Claim})
	expect.Equal(t, errors.Is(err, heddle.ErrAnswered), true, "whether the late answer is refused")
	expect.NoError(t, s.session("background").CancelBackground(ctx, "bg_2"))
}

func (s *shop) claim(lease time.Duration) heddle.ClaimedCall {
	s.t.Helper()
	return expect.Value(s.agent.Claim(s.t.Context(), heddle.ClaimOptions{Tools: []string{"wrap"}, Lease: lease, Wait: expect.Patience}))(s.t)[0]
}

func (s *shop) awaitEvent(id string, kind heddle.EventType) {
	s.t.Helper()
	for e, err := range s.session(id).Events(s.t.Context(), 0) {
		if expect.NoError(s.t, err); e.Type == kind {
			return
		}
	}
}
