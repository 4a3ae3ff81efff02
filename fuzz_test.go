package heddle_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"regexp"
	"testing"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/internal/testkit/transcript"
	"github.com/heddle/heddle/tool"
)

func exportOf(h *harness) []byte {
	h.t.Helper()
	var out bytes.Buffer
	expect.NoError(h.t, h.session.Export(h.ctx, &out))
	return out.Bytes()
}

var eventCount = regexp.MustCompile(`"events":\d+`)

// reordered makes an export of the events that order picks.
// Changing bytes would seldom get such a one as far as the fold.
func reordered(export, order []byte) []byte {
	header, rest, _ := bytes.Cut(export, []byte("\n"))
	events := bytes.Split(bytes.TrimSpace(rest), []byte("\n"))
	lines := [][]byte{eventCount.ReplaceAll(header, fmt.Appendf(nil, `"events":%d`, len(order)))}
	for _, pick := range order {
		lines = append(lines, events[int(pick)%len(events)])
	}
	return bytes.Join(lines, []byte("\n"))
}

// A refused import stores nothing. One that succeeds can be read, exported,
// forked and continued.
func FuzzImport(f *testing.F) {
	look := simple("look", func(context.Context, *tool.Call) (string, error) { return "seen", nil })
	pay := look
	pay.Name, pay.Policy = "pay", tool.Always(tool.Confirm)
	source := start(f, heddle.Options{
		Model: heddletest.NewModel(reply(call("look", struct{}{}), call("pay", struct{}{})), say("paid")), Tools: []tool.Tool{look, pay},
	})
	f.Add(exportOf(source), []byte{})
	waiting := source.ask("pay")
	f.Add(exportOf(source), []byte{})
	source.answer(waiting.Pending[0], tool.Answer{Decision: tool.Approve})
	f.Add(exportOf(source), []byte{})
	f.Add(exportOf(source), []byte{0, 1, 2, 3, 4, 5, 6, 6})

	f.Fuzz(func(t *testing.T, data, order []byte) {
		if len(order) > 0 {
			data = reordered(data, order)
		}
		scripted := heddletest.Always(say("hello"))
		h := start(t, heddle.Options{Model: scripted})
		sessions := h.agent.Sessions()
		var err error
		if h.session, err = sessions.Import(h.ctx, bytes.NewReader(data), "first"); err != nil {
			if refusal, is := errors.AsType[*heddle.Error](err); !is || refusal.Code != heddle.CodeInvalid {
				t.Fatalf("the refusal is not for invalid input: %v", err)
			}
			if _, err := sessions.Get(h.ctx, "first"); !errors.Is(err, heddle.ErrNotFound) {
				t.Fatalf("a refused import left a session: %v", err)
			}
			return
		}
		_, err = h.session.Info(h.ctx)
		expect.NoError(t, err)
		h.events()
		messages, first := toJSON(t, h.messages()), exportOf(h)

		h.session, err = sessions.Import(h.ctx, bytes.NewReader(first), "second")
		expect.NoError(t, err)
		expect.Equal(t, toJSON(t, h.messages()), messages)
		expect.Equal(t, string(bytes.Replace(exportOf(h), []byte(`"second"`), []byte(`"first"`), 1)), string(first))

		h.session, err = h.session.Fork(h.ctx, heddle.ForkOptions{})
		expect.NoError(t, err)
		h.ask("go on")
		for _, request := range scripted.Requests() {
			expect.NoError(t, transcript.Check(request.Messages))
		}
	})
}
