package telemetry_test

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/internal/testkit/apitest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/internal/testkit/plugintest"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/provider/gemini"
	"github.com/heddle/heddle/provider/openai"
	"github.com/heddle/heddle/telemetry"
	"github.com/heddle/heddle/tool"
	"github.com/heddle/heddle/toolkit/ask"
)

// observe lets use work with a session, and returns the spans in the order of their ends.
func observe(t *testing.T, opts heddle.Options, content bool, use func(*heddle.Session)) ([]sdktrace.ReadOnlySpan, metricdata.ResourceMetrics) {
	spans, reader := tracetest.NewSpanRecorder(), sdkmetric.NewManualReader()
	telemetry.Instrument(&opts, telemetry.Options{
		TracerProvider: sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans)),
		MeterProvider:  sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader)),
		CaptureContent: content,
	})
	agent := plugintest.Agent(t, opts)
	use(plugintest.Session(t, agent))
	expect.NoError(t, agent.Close(t.Context()))
	if len(spans.Started()) != len(spans.Ended()) {
		t.Fatalf("%d spans started, and %d ended", len(spans.Started()), len(spans.Ended()))
	}
	var metrics metricdata.ResourceMetrics
	expect.NoError(t, reader.Collect(t.Context(), &metrics))
	return spans.Ended(), metrics
}

func dump(span sdktrace.ReadOnlySpan) string {
	var text strings.Builder
	fmt.Fprintf(&text, "\n%s\n%s\n%s: %s\n", span.Name(), span.SpanKind(), span.Status().Code, span.Status().Description)
	for _, a := range span.Attributes() {
		fmt.Fprintf(&text, "%s=%v\n", a.Key, a.Value.AsInterface())
	}
	return text.String()
}

func has(t *testing.T, span sdktrace.ReadOnlySpan, lines ...string) {
	t.Helper()
	for _, line := range lines {
		if !strings.Contains(dump(span), "\n"+line+"\n") {
			t.Errorf("there is no %q in:%s", line, dump(span))
		}
	}
}

// lookUp is a run on a real provider, with one call, in which all content has the word "secret".
func lookUp(t *testing.T, content bool) ([]sdktrace.ReadOnlySpan, metricdata.ResourceMetrics) {
	server := apitest.New(
		apitest.Reply{Calls: []apitest.Call{{ID: "c1", Name: "look", Arguments: `{"for":"secret"}`}}, Usage: model.Usage{InputTokens: 50, OutputTokens: 5}},
		apitest.Reply{Text: "secret reply", Usage: model.Usage{InputTokens: 70, CachedTokens: 40, OutputTokens: 7}},
	)
	defer server.Close()
	return observe(t, heddle.Options{
		ID: "shop", Instruction: "secret instruction", Model: gemini.New(gemini.Options{Model: "test", BaseURL: server.URL}),
		Tools: []tool.Tool{{Name: "look", Run: func(context.Context, *tool.Call) (tool.Result, error) { return tool.Text("secret\xff"), nil }}},
	}, content, func(s *heddle.Session) { plugintest.Run(t, s, "secret prompt") })
}

func TestSpansFollowTheConventionsAndHoldNoContent(t *testing.T) {
	spans, _ := lookUp(t, false)
	if len(spans) != 4 {
		t.Fatalf("there are %d spans", len(spans))
	}
	has(t, spans[0], "gen_ai.response.finish_reasons=[tool_call]")
	has(t, spans[1], "execute_tool look", "internal", "gen_ai.operation.name=execute_tool", "gen_ai.tool.name=look", "gen_ai.tool.call.id=c1")
	has(t, spans[2], "chat test", "client", "gen_ai.operation.name=chat", "gen_ai.provider.name=gcp.gemini", "gen_ai.request.model=test",
		"gen_ai.response.model=test", "gen_ai.usage.input_tokens=70", "gen_ai.usage.cache_read.input_tokens=40", "gen_ai.usage.output_tokens=7")
	has(t, spans[3], "invoke_agent shop", "gen_ai.operation.name=invoke_agent", "gen_ai.usage.input_tokens=120", "heddle.run.stop_reason=completed")
	for i, span := range spans {
		has(t, span, "gen_ai.conversation.id=s1", "gen_ai.agent.name=shop", "Unset: ")
		if i < 3 && !span.Parent().Equal(spans[3].SpanContext()) || strings.Contains(dump(span), "secret") {
			t.Errorf("this span is not the run's child, or has content:%s", dump(span))
		}
	}
}

func TestContentOnRequest(t *testing.T) {
	spans, _ := lookUp(t, true)
	has(t, spans[1], `gen_ai.tool.call.arguments={"for":"secret"}`, "gen_ai.tool.call.result=secret\uFFFD")
	has(t, spans[2], `gen_ai.system_instructions=[{"type":"text","content":"secret instruction"}]`,
		`gen_ai.input.messages=[{"role":"user","parts":[{"type":"text","content":"secret prompt"}]},`+
			`{"role":"assistant","parts":[{"type":"tool_call","id":"c1","name":"look","arguments":{"for":"secret"}}]},`+
			`{"role":"tool","parts":[{"type":"tool_call_response","id":"c1","response":"secret`+"\uFFFD"+`"}]}]`,
		`gen_ai.output.messages=[{"role":"assistant","parts":[{"type":"text","content":"secret reply"}],"finish_reason":"stop"}]`)
}

func TestMetrics(t *testing.T) {
	_, metrics := lookUp(t, false)
	got := map[string]int64{}
	label := func(m metricdata.Metrics, set attribute.Set, key attribute.Key) string {
		value, _ := set.Value(key)
		if set.HasValue("gen_ai.conversation.id") {
			t.Errorf("%s has a series for each session", m.Name)
		}
		return m.Name + " " + m.Unit + " " + value.AsString()
	}
	for _, m := range metrics.ScopeMetrics[0].Metrics {
		switch data := m.Data.(type) {
		case metricdata.Histogram[int64]:
			for _, point := range data.DataPoints {
				got[label(m, point.Attributes, "gen_ai.token.type")] += point.Sum
			}
		case metricdata.Histogram[float64]:
			for _, point := range data.DataPoints {
				got[label(m, point.Attributes, "gen_ai.operation.name")] += int64(point.Count)
			}
		}
	}
	want := map[string]int64{
		"gen_ai.client.token.usage {token} input": 120, "gen_ai.client.token.usage {token} output": 12,
		"gen_ai.client.operation.duration s chat": 2, "gen_ai.client.operation.duration s execute_tool": 1,
		"gen_ai.client.operation.duration s invoke_agent": 1, "gen_ai.client.operation.time_to_first_chunk s chat": 2,
	}
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Fatalf("got %v", got)
	}
}

func TestFailuresAreMarkedWithoutTheirMessages(t *testing.T) {
	spans, _ := observe(t, heddle.Options{
		Model: heddletest.NewModel(
			heddletest.Reply(heddletest.Call("fails", nil), heddletest.Call("refuses", nil), heddletest.Call("panics", nil)),
			heddletest.Fail(&model.Error{Failure: model.FailureQuota, Message: "secret"})),
		Limits: heddle.Limits{ParallelCalls: 1},
		Tools: []tool.Tool{
			{Name: "fails", Run: func(context.Context, *tool.Call) (tool.Result, error) { return tool.Result{}, errors.New("secret") }},
			{Name: "refuses", Run: func(context.Context, *tool.Call) (tool.Result, error) { return tool.Result{IsError: true}, nil }},
			{Name: "panics", Run: func(context.Context, *tool.Call) (tool.Result, error) { panic("secret") }},
		},
	}, false, func(s *heddle.Session) { plugintest.Wait(t, plugintest.Start(t, s, "go")) })
	for i, kind := range []string{"_OTHER", "tool_error", "_OTHER", "quota", "model_quota"} {
		has(t, spans[i+1], "error.type="+kind, "Error: ")
	}
}

func TestAFailedRequestNamesTheSessionsOwnModel(t *testing.T) {
	spans, _ := observe(t, heddle.Options{}, false, func(s *heddle.Session) {
		s.SetModel(heddletest.NewModel())
		plugintest.Wait(t, plugintest.Start(t, s, "go"))
	})
	has(t, spans[0], "chat scripted", "gen_ai.request.model=scripted", "error.type=_OTHER")
}

func TestAWaitSplitsARunIntoSpansAndOtherObserversStillRun(t *testing.T) {
	var told []heddle.Phase
	spans, _ := observe(t, heddle.Options{
		Model: heddletest.NewModel(heddletest.Reply(heddletest.Call("ask_question", `{"question":"Which?"}`)), heddletest.Say("ok")),
		Tools: []tool.Tool{ask.New()},
		ObserveRun: func(ctx context.Context, _ heddle.RunInfo) (context.Context, func(heddle.Result)) {
			return ctx, func(result heddle.Result) { told = append(told, result.Phase) }
		},
	}, false, func(s *heddle.Session) {
		run, err := s.Answer(t.Context(), plugintest.Run(t, s, "go").Pending[0].ID, tool.TextAnswer("red"))
		expect.NoError(t, err)
		plugintest.Wait(t, run)
	})
	has(t, spans[1], "heddle.call.suspended=true")
	has(t, spans[2], "heddle.run.phase=waiting", "heddle.run.resumed=false")
	has(t, spans[5], "heddle.run.phase=terminal", "heddle.run.resumed=true")
	if spans[1].Status().Code == codes.Error || strings.Contains(dump(spans[2]), "usage") || fmt.Sprint(told) != "[waiting terminal]" {
		t.Fatalf("the other observer was told %v, and the spans are:%s%s", told, dump(spans[1]), dump(spans[2]))
	}
}

func TestTheRootPackageLinksNoOpenTelemetry(t *testing.T) {
	out, err := exec.Command("go", "list", "-deps", "github.com/heddle/heddle").Output()
	if err != nil || strings.Contains(string(out), "opentelemetry") {
		t.Fatalf("%v\n%s", err, out)
	}
}

func TestAChatSpanNamesWhoAnswered(t *testing.T) {
	down := apitest.New(apitest.Error(401, "no"))
	defer down.Close()
	up := apitest.New(apitest.Raw(`data: {"id":"r1","model":"spare-2030","choices":[{"delta":{"content":"hi"},"finish_reason":"stop"}]}` + "\n\n"))
	defer up.Close()
	m := model.Fallback(gemini.New(gemini.Options{Model: "main", BaseURL: down.URL}), openai.New(openai.Options{Model: "spare", BaseURL: up.URL}))
	spans, _ := observe(t, heddle.Options{Model: m}, false, func(s *heddle.Session) { plugintest.Run(t, s, "go") })
	has(t, spans[0], "gen_ai.request.model=main", "gen_ai.provider.name=openai", "gen_ai.response.model=spare-2030", "gen_ai.response.id=r1")
}
