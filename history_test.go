package heddle_test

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
	"github.com/heddle/heddle/internal/testkit/transcript"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/plugin"
	"github.com/heddle/heddle/window"
)

const refundHistory = `{"role":"system","content":"Be kind."}
{"role":"user","content":"Refund order 7","created_at":"2025-03-01T09:30:00Z"}
{"role":"assistant","tool_calls":[{"id":"a","function":{"name":"refund","arguments":"{\"order\":7}"}},{"id":"b","function":{"name":"mail"}}]}
{"role":"tool","tool_call_id":"a","content":"refunded","created_at":"2025-03-01T09:31:00Z"}
{"role":"assistant","content":"Done.","created_at":"2025-03-01T09:32:00Z"}`

// importHistory makes the harness's session one that begins with a file of Chat Completions messages.
func (h *harness) importHistory(file string, opts heddle.HistoryOptions) (repairs []heddle.Repair) {
	h.t.Helper()
	var err error
	opts.Format = heddle.HistoryOpenAI
	h.session, repairs, err = h.agent.Sessions().ImportHistory(h.ctx, strings.NewReader(file), opts)
	expect.NoError(h.t, err)
	return repairs
}

func longHistory(turns int) string {
	var file strings.Builder
	for i := range turns {
		fmt.Fprintf(&file, `{"role":"user","content":"Where is parcel P%dX?"}
{"role":"assistant","tool_calls":[{"id":"c%[1]d","function":{"name":"track"}}]}
{"role":"tool","tool_call_id":"c%[1]d","content":"%[2]s"}
{"role":"assistant","content":"It is at depot %[1]d."}
`, i, strings.Repeat("It was scanned on the way. ", 30))
	}
	return file.String()
}

func TestASessionGoesOnFromAnImportedHistory(t *testing.T) {
	m := heddletest.Always(say("Welcome."))
	h := start(t, heddle.Options{Model: m, Instruction: "Be brief.", Store: openSQLite(t, t.TempDir())})
	repairs := h.importHistory(refundHistory, heddle.HistoryOptions{Session: heddle.SessionOptions{Meta: map[string]string{"user": "u1"}}})
	expect.Equal(t, fmt.Sprintln(len(repairs), repairs[0].Kind, repairs[1].Message, repairs[1].Kind), "2 system_message 3 unanswered_call\n")
	var times []string
	for _, message := range h.messages() {
		times = append(times, message.At.UTC().Format("2006 15:04"))
	}
	expect.Equal(t, times, []string{"2025 09:30", "2025 09:30", "2025 09:31", "2025 09:32"})
	info := expect.Value(h.session.Info(h.ctx))(t)
	expect.Equal(t, []string{info.Title, info.Meta["user"], info.CreatedAt.UTC().Format(time.DateTime), info.UpdatedAt.UTC().Format(time.TimeOnly)},
		[]string{"Refund order 7", "u1", "2025-03-01 09:30:00", "09:32:00"})

	h.complete("Thanks")
	sent := m.Requests()[0]
	expect.NoError(t, transcript.Check(sent.Messages))
	expect.Equal(t, fmt.Sprint(sent.System, len(sent.Messages)), "Be brief.5")
	fork := expect.Value(h.session.Fork(h.ctx, heddle.ForkOptions{Before: new(3)}))(t)
	expect.Equal(t, expect.Value(fork.Info(h.ctx))(t).Messages, 3)

	h.importHistory(refundHistory, heddle.HistoryOptions{KeepSystem: true})
	h.complete("Thanks")
	expect.Equal(t, m.Requests()[1].System, "Be kind.")
}

func TestRegeneratingAnImportedReplyTellsOfItsCalls(t *testing.T) {
	m := heddletest.Always(say("It was refunded."))
	h := start(t, heddle.Options{Model: m})
	h.importHistory(refundHistory, heddle.HistoryOptions{})
	run, rewound, err := h.session.Regenerate(h.ctx, heddle.LastPrompt)
	expect.NoError(t, err)
	expect.Equal(t, rewound.Effects[0], heddle.Effect{CallID: "a", Tool: "refund", Arguments: `{"order":7}`, Result: "refunded"})
	expect.Equal(t, rewound.Effects[1].OutcomeUnknown, true)
	expect.Equal(t, h.wait(run).Text, "It was refunded.")
	expect.Contains(t, toJSON(t, m.Requests()[0].Messages), "Refund order 7", "refunded")
}

func TestGuardrailsScreenAnImportedHistory(t *testing.T) {
	file := strings.NewReplacer("kind", secret, "order 7", secret, `order\"`, secret+`\"`, "refunded", secret, "Done", secret).Replace(refundHistory)
	h := start(t, heddle.Options{Plugins: []plugin.Plugin{masking()}})
	h.importHistory(file, heddle.HistoryOptions{KeepSystem: true})
	lacksSecret(t, "the session", h.export())

	h = start(t, heddle.Options{Plugins: []plugin.Plugin{beforeStore(func(c *plugin.Content) error {
		if c.Kind == plugin.ContentReply {
			c.Block = "no"
		}
		return nil
	})}})
	_, _, err := h.agent.Sessions().ImportHistory(h.ctx, strings.NewReader(file), heddle.HistoryOptions{Format: heddle.HistoryOpenAI, Session: heddle.SessionOptions{ID: "x"}})
	expect.Contains(t, fmt.Sprint(err), "a guardrail blocked it")
	_, err = h.agent.Sessions().Get(h.ctx, "x")
	expect.Equal(t, errors.Is(err, heddle.ErrNotFound), true)
}

func TestALongHistoryIsCompactedByTheFirstRunAndReadBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slowly := func(ctx context.Context, req *model.Request) (*model.Reply, error) {
			select {
			case <-time.After(time.Minute):
				return say("The gist.")(ctx, req)
			case <-ctx.Done():
				return nil, ctx.Err()
			}
		}
		steps := inTurn(reply(call("context_search", map[string]string{"query": "P3X"}), call("context_read", map[string]string{"ref": "message:15"})), say("done"))
		m := heddletest.Always(summarisingWith(slowly, steps))
		h := start(t, heddle.Options{Model: m, Budget: window.Budget{InputTokens: 4000}})
		h.importHistory(longHistory(150), heddle.HistoryOptions{})
		began := time.Now()
		h.ctx = t.Context()
		h.complete("And parcel 3?")
		expect.Equal(t, time.Since(began) > 5*time.Minute, true, "the batches outlast the summary's timeout")
		expect.Equal(t, len(h.events(heddle.EventCompactionCompleted)), 1)
		results := h.results()[150:]
		expect.Contains(t, results[0].Text(), "message:12")
		expect.Contains(t, results[1].Text(), "It is at depot 3.")
	})
}

// BenchmarkImportHistory imports a history and completes its first run. The time and the bytes for each turn should not grow.
func BenchmarkImportHistory(b *testing.B) {
	for _, turns := range []int{2000, 20_000} {
		b.Run(fmt.Sprint(turns), func(b *testing.B) {
			file := longHistory(turns)
			h := start(b, heddle.Options{Model: heddletest.Always(say("The gist."))})
			b.SetBytes(int64(len(file)))
			b.ReportAllocs()
			for b.Loop() {
				h.importHistory(file, heddle.HistoryOptions{})
				h.complete("And now?")
			}
		})
	}
}
