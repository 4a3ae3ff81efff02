package provider_test

import (
	"bytes"
	"context"
	"log/slog"
	"os"
	"strings"
	"testing"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/testkit/apitest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/internal/testkit/testenv"
	"github.com/heddle/heddle/internal/testkit/transcript"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/window"
)

// goOn imports a history, and has its first run answered by a server that refuses what the real one would.
func goOn(t *testing.T, f format, file []byte, budget int) (*heddle.Session, []heddle.Repair, []*apitest.Request) {
	server := apitest.NewFunc(func(*apitest.Request) apitest.Reply { return apitest.Text("Noted.") })
	t.Cleanup(server.Close)
	m := f.at(server)
	agent := expect.Value(heddle.New(heddle.Options{Model: m, Budget: window.Budget{InputTokens: budget}, Logger: slog.New(slog.DiscardHandler)}))(t)
	t.Cleanup(func() { expect.NoError(t, agent.Close(context.Background())) })
	session, repairs, err := agent.Sessions().ImportHistory(t.Context(), bytes.NewReader(file), heddle.HistoryOptions{Format: heddle.HistoryOpenAI, KeepSystem: true})
	expect.NoError(t, err)
	result := expect.Value(expect.Value(session.Prompt(t.Context(), heddle.Text("Go on.")))(t).Wait(t.Context()))(t)
	expect.NoError(t, server.Err())
	expect.Equal(t, result.Text, "Noted.")
	explained := expect.Value(session.Explain(t.Context(), 0, m))(t)
	expect.Equal(t, explained.Exact, true, explained.Note)
	return session, repairs, server.Requests()
}

func TestAMendedHistoryIsAccepted(t *testing.T) {
	const file = `{"role":"tool","tool_call_id":"gone","content":"orphan"}
		{"role":"assistant","content":" ","reasoning_content":"hm","tool_calls":[{"id":"functions.look:0","function":{"name":"files/look up","arguments":"[1"}}]}
		{"role":"user","content":""}
		{"role":"assistant","content":[{"type":"image_url","image_url":"data:image/gif;base64,R0lGODlhAQABAAAAACwAAAAAAQABAAACAkQBADs="}]}
		{"role":"system","content":"The user is back."}
		{"role":"assistant","content":"Hello."}
		{"role":"assistant","tool_calls":[{"id":"functions.look:0","function":{}},{"function":{"name":"f"}}]}
		{"role":"tool","tool_call_id":"functions.look:0","content":"","is_error":true}`
	eachFormat(t, func(t *testing.T, f format) {
		_, _, requests := goOn(t, f, []byte(file), 0)
		expect.Equal(t, len(requests), 1)
	})
}

func TestRealTranscriptsAreImportedGoOnAndReadBackWhole(t *testing.T) {
	for _, name := range []string{"coding", "support"} {
		t.Run(name, func(t *testing.T) {
			path := testenv.Data(t, "traces", name+".jsonl")
			file, trace := expect.Value(os.ReadFile(path))(t), expect.Value(transcript.Read(path))(t)
			eachFormat(t, func(t *testing.T, f format) {
				for _, budget := range []int{1_000_000, 32_000} {
					session, repairs, requests := goOn(t, f, file, budget)
					expect.Equal(t, repairs, []heddle.Repair{})
					last := requests[len(requests)-1]
					expect.Equal(t, last.System, trace.System)
					if compacted := strings.Contains(last.Messages[0].Text, "<conversation_summary>"); compacted != (budget == 32_000) {
						t.Errorf("with a budget of %d, having a summary is %t", budget, compacted)
					}
					var stored []*model.Message
					for message, err := range session.Messages(t.Context(), 0) {
						expect.NoError(t, err)
						stored = append(stored, &message.Message)
					}
					expect.Equal(t, len(stored), len(trace.Messages)+2)
					for n, want := range trace.Messages {
						expect.Equal(t, stored[n], want)
					}
				}
			})
		})
	}
}
