package otelenv_test

import (
	"log/slog"
	"os"
	"strings"
	"testing"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/cmd/heddle/internal/otelenv"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/internal/testkit/otlptest"
	"github.com/heddle/heddle/internal/testkit/plugintest"
)

// setEnv makes the settings, each NAME=value without "OTEL_", the only ones.
func setEnv(t *testing.T, settings string) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "OTEL_") {
			t.Setenv(name, "")
		}
	}
	for setting := range strings.FieldsSeq(settings) {
		name, value, _ := strings.Cut(setting, "=")
		t.Setenv("OTEL_"+name, value)
	}
}

func setup(t *testing.T) (*otelenv.Exports, error) {
	return otelenv.Setup(t.Context(), otelenv.Options{Logger: slog.New(slog.DiscardHandler)})
}

func TestExport(t *testing.T) {
	const endpoint, span, metric = "EXPORTER_OTLP_ENDPOINT=URL ", `"invoke_agent default"`, `"gen_ai.client.token.usage"`
	for name, c := range map[string]struct {
		env        string
		has, lacks []string
	}{
		"http": {endpoint + "EXPORTER_OTLP_HEADERS=authorization=k1", []string{"/v1/traces k1", "/v1/metrics k1", span, metric, `"heddle"`}, []string{"secret"}},
		"grpc": {endpoint + "EXPORTER_OTLP_PROTOCOL=grpc", []string{"TraceService/Export", "MetricsService/Export", span, metric}, []string{"/v1/"}},
		"json": {endpoint + "EXPORTER_OTLP_PROTOCOL=http/json", []string{`"resourceSpans"`, span, metric}, []string{"secret"}},
		"mixed": {endpoint + "EXPORTER_OTLP_PROTOCOL=grpc EXPORTER_OTLP_METRICS_PROTOCOL=http/protobuf",
			[]string{"TraceService/Export", "/v1/metrics", span, metric}, nil},
		"content":      {endpoint + "INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY", []string{"secret"}, nil},
		"no content":   {endpoint + "INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=false", []string{span}, []string{"secret"}},
		"service":      {endpoint + "SERVICE_NAME=shop RESOURCE_ATTRIBUTES=team=books", []string{`"shop"`, `"books"`}, []string{`"heddle"`}},
		"traces only":  {"EXPORTER_OTLP_TRACES_ENDPOINT=URL/v1/traces", []string{span}, []string{metric}},
		"metrics only": {endpoint + "TRACES_EXPORTER=none METRICS_EXPORTER=otlp", []string{metric}, []string{span}},
		"sampler":      {endpoint + "TRACES_SAMPLER=always_off", []string{metric}, []string{span}},
	} {
		t.Run(name, func(t *testing.T) {
			collector := otlptest.New(t)
			setEnv(t, strings.ReplaceAll(c.env, "URL", collector.URL))
			exports, err := setup(t)
			expect.NoError(t, err)
			options := heddle.Options{Model: heddletest.Always(plugintest.Costing(10, heddletest.Say("secret")))}
			exports.Instrument(&options)
			agent := plugintest.Agent(t, options)
			plugintest.Run(t, plugintest.Session(t, agent), "secret")
			expect.NoError(t, agent.Close(t.Context()))
			expect.NoError(t, exports.Shutdown(t.Context()))
			for wanted, texts := range map[bool][]string{true: c.has, false: c.lacks} {
				for _, text := range texts {
					if got := collector.Received(); strings.Contains(got, text) != wanted {
						t.Errorf("%s should be there: %t\n%s", text, wanted, got)
					}
				}
			}
		})
	}
}

func TestNothingIsInstrumentedUnlessAsked(t *testing.T) {
	endpoint := "EXPORTER_OTLP_ENDPOINT=" + otlptest.New(t).URL
	for _, env := range []string{"", "SERVICE_NAME=shop", endpoint + " SDK_DISABLED=TRUE", endpoint + " TRACES_EXPORTER=none METRICS_EXPORTER=none"} {
		setEnv(t, env)
		exports, err := setup(t)
		expect.NoError(t, err)
		var options heddle.Options
		if exports.Instrument(&options); options.ObserveRun != nil || options.ModelMiddleware != nil || exports.Shutdown(t.Context()) != nil {
			t.Errorf("%q turned telemetry on", env)
		}
	}
}

func TestABadSettingIsNamed(t *testing.T) {
	collector := otlptest.New(t)
	for _, bad := range []string{
		"TRACES_EXPORTER=zipkin", "EXPORTER_OTLP_METRICS_PROTOCOL=thrift", "RESOURCE_ATTRIBUTES=team",
		"EXPORTER_OTLP_TRACES_ENDPOINT=" + strings.TrimPrefix(collector.URL, "http://"),
	} {
		setEnv(t, "EXPORTER_OTLP_ENDPOINT="+collector.URL+" "+bad)
		name, _, _ := strings.Cut(bad, "=")
		if _, err := setup(t); err == nil || !strings.Contains(err.Error(), "OTEL_"+name) {
			t.Errorf("%s: got %v", bad, err)
		}
	}
}
