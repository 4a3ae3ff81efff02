package heddle_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/internal/budget/summary"
	"github.com/heddle/heddle/internal/budget/tokens"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/tool"
	"github.com/heddle/heddle/window"
)

// filler returns a label followed by about size tokens.
func filler(label string, size int) string { return label + strings.Repeat(" word", size) }

// emit is a tool whose result has the size that it is asked for.
var emit = tool.New("emit", "", func(_ context.Context, _ *tool.Call, in struct {
	Label string `json:"label"`
	Size  int    `json:"size"`
}) (string, error) {
	return filler(in.Label, in.Size), nil
})

func emitting(label string, size int) model.Part {
	return call("emit", fmt.Sprintf(`{"label":%q,"size":%d}`, label, size))
}

func asksForSummary(req *model.Request) bool {
	return strings.Contains(req.Messages[len(req.Messages)-1].Text(), summary.Instruction)
}

// summarisingWith answers the requests for a summary with write, and the others with step.
func summarisingWith(write, step heddletest.Turn) heddletest.Turn {
	return func(ctx context.Context, req *model.Request) (*model.Reply, error) {
		if asksForSummary(req) {
			return write(ctx, req)
		}
		return step(ctx, req)
	}
}

func summarising(step heddletest.Turn) heddletest.Turn {
	return summarisingWith(say("The gist."), step)
}

// inTurn takes the turns in order, and then repeats the last.
func inTurn(turns ...heddletest.Turn) heddletest.Turn {
	var taken atomic.Int64
	return func(ctx context.Context, req *model.Request) (*model.Reply, error) {
		return turns[min(int(taken.Add(1)), len(turns))-1](ctx, req)
	}
}

// working calls emit count times, and then says "done" for good.
func working(count, size int) heddletest.Turn {
	var turns []heddletest.Turn
	for i := range count {
		turns = append(turns, reply(emitting(fmt.Sprint("result-", i), size)))
	}
	return inTurn(append(turns, say("done"))...)
}

// sizeOf is a request's size by the runtime's own estimator.
func sizeOf(req *model.Request) int {
	size := tokens.Tools(req.Tools) + tokens.Text(req.System) + tokens.Text(req.Snapshot)
	for _, message := range req.Messages {
		size += tokens.Message(message)
	}
	return size
}

// shownText joins all the text of a request's messages.
func shownText(req *model.Request) string {
	var text strings.Builder
	for _, message := range req.Messages {
		for _, part := range message.Parts {
			switch {
			case part.Call != nil:
				text.WriteString(part.Call.Arguments)
			case part.Result != nil:
				text.WriteString(part.Result.Text())
			}
			text.WriteString(part.Text + "\n")
		}
	}
	return text.String()
}

func stepRequests(m *heddletest.Model) []*model.Request {
	return slices.DeleteFunc(m.Requests(), asksForSummary)
}

func summaryRequests(m *heddletest.Model) []*model.Request {
	return slices.DeleteFunc(m.Requests(), func(req *model.Request) bool { return !asksForSummary(req) })
}

func lastOf[T any](list []T) T { return list[len(list)-1] }

func contributing(contributions ...window.Contribution) []window.Source {
	return []window.Source{func(context.Context, window.Scope) ([]window.Contribution, error) { return contributions, nil }}
}

// reliefs lists the stage of each relief that was completed, in order.
func (h *harness) reliefs() (stages []string) {
	h.t.Helper()
	for _, e := range h.events(heddle.EventMerged, heddle.EventTrimmed, heddle.EventOverflowed, heddle.EventCompactionCompleted) {
		if e.Relief != nil {
			stages = append(stages, string(e.Relief.Stage))
		}
	}
	return stages
}

func (h *harness) explained(step int) heddle.Explanation {
	h.t.Helper()
	x, err := h.session.Explain(h.ctx, step)
	expect.NoError(h.t, err)
	return x
}

// omits is the opposite of contains.
func omits(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Fatalf("%.2000q contains %.80q", text, part)
		}
	}
}
