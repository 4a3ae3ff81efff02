package telemetry_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/internal/testkit/plugintest"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/server"
	"github.com/heddle/heddle/telemetry"
)

func TestARunStaysInItsCallersTraceOnAnotherNode(t *testing.T) {
	const traceID, spanID = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
	for header, joins := range map[string]bool{"00-" + traceID + "-" + spanID + "-01": true, "00-" + traceID + "-junk-01": false} {
		store, spans, gate := journal.NewMemory(), tracetest.NewSpanRecorder(), plugintest.NewGate()
		node := func(turn heddletest.Turn) *heddle.Agent {
			opts := heddle.Options{Store: store, Model: heddletest.Always(turn)}
			telemetry.Instrument(&opts, telemetry.Options{TracerProvider: sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans))})
			return plugintest.Agent(t, opts)
		}
		first := node(gate.Before(heddletest.Say("never")))
		plugintest.Session(t, first)
		req := httptest.NewRequest(http.MethodPost, "http://localhost/v1/sessions/s1/prompt", strings.NewReader(`{"input":"go"}`))
		req.Header.Set("Content-Type", "application/json")
		req.Header.Set("Traceparent", header)
		answer := httptest.NewRecorder()
		expect.Value(server.New(first, server.Options{DisableAuth: true}))(t).ServeHTTP(answer, req)
		expect.Equal(t, answer.Code, 202, answer.Body.String())
		gate.Await(t)
		plugintest.Interrupt(first)

		second := node(heddletest.Say("done"))
		expect.NoError(t, second.Recover(t.Context()))
		plugintest.AwaitIdle(t, expect.Value(second.Sessions().Get(t.Context(), "s1"))(t))
		expect.NoError(t, second.Close(t.Context()))
		expect.Equal(t, len(spans.Ended()), 4, "a run and a chat on each node")
		for _, span := range spans.Ended() {
			expect.Equal(t, span.SpanContext().TraceID().String() == traceID, joins, header)
			expect.Equal(t, span.Parent().SpanID().String() == spanID, joins && strings.HasPrefix(span.Name(), "invoke_agent"), header)
		}
	}
}
