package heddle_test

import (
	"context"
	"testing"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/internal/testkit/testenv"
	"github.com/heddle/heddle/internal/testkit/transcript"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/window"
)

func TestRealTranscriptsReadBackWholeAfterAReopen(t *testing.T) {
	for _, name := range []string{"coding", "support"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			trace, err := transcript.Read(testenv.Data(t, "traces", name+".jsonl"))
			expect.NoError(t, err)
			dir, next := t.TempDir(), trace.Replies()
			store := openSQLite(t, dir)
			h := start(t, heddle.Options{
				Model: heddletest.Always(summarising(func(context.Context, *model.Request) (*model.Reply, error) { return next() })),
				Store: store, Instruction: trace.System, Tools: trace.Tools(), DisableGuard: true,
				Budget: window.Budget{InputTokens: 32_000}, Limits: heddle.Limits{Steps: len(trace.Messages)},
			})
			h.ctx = t.Context() // a whole replay may outlast the harness's patience
			for _, prompt := range trace.Prompts() {
				h.complete(prompt)
			}
			expect.NoError(t, h.agent.Close(h.ctx))
			expect.NoError(t, store.Close())

			h = h.restart(func(o *heddle.Options) { o.Store = openSQLite(t, dir) })
			stored := h.messages()
			expect.Equal(t, len(stored), len(trace.Messages))
			for n, want := range trace.Messages {
				expect.Equal(t, toJSON(t, stored[n].Message), toJSON(t, want))
			}
			if len(h.events(heddle.EventCompactionCompleted)) == 0 {
				t.Error("the replay made no summary")
			}
		})
	}
}
