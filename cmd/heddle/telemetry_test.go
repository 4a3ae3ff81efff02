package main

import (
	"strconv"
	"strings"
	"testing"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/testkit/apitest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/internal/testkit/otlptest"
)

func TestServeExportsTelemetryWithoutContent(t *testing.T) {
	server := apitest.New(apitest.Calling("helper", `{"task":"secret"}`), apitest.Text("secret"), apitest.Text("secret"))
	f, collector := newFixture(t, server, "subagents: [helper.yaml]"), otlptest.New(t)
	f.Write("helper.yaml", "model: {name: small, base_url: "+strconv.Quote(server.URL)+"}")
	f.Env = append(f.Env, "OTEL_EXPORTER_OTLP_ENDPOINT="+collector.URL)
	s := f.serve(t)
	ctx, session := remoteSession(t, s.HTTP, s.Token)
	expect.Value(expect.Value(session.Prompt(ctx, heddle.Text("secret")))(t).Wait(ctx))(t)
	s.terminate(t)
	s.Wait().Expect(0)
	for _, name := range []string{
		"invoke_agent assistant", "chat test", "execute_tool helper", "invoke_agent assistant/helper", "chat small", "gen_ai.client.operation.duration",
	} {
		expect.Equal(t, strings.Contains(collector.Received(), strconv.Quote(name)), true, "whether the collector got "+name)
	}
	expect.Equal(t, strings.Contains(collector.Received(), "secret"), false, "whether it got content")

	f.Env = append(f.Env, "OTEL_TRACES_EXPORTER=zipkin")
	f.Run("serve", "--http", "0").Expect(2, "OTEL_TRACES_EXPORTER")
}

func TestRunExportsTelemetry(t *testing.T) {
	f, collector := newFixture(t, echo(), ""), otlptest.New(t)
	f.Env = append(f.Env, "OTEL_EXPORTER_OTLP_ENDPOINT="+collector.URL, "OTEL_EXPORTER_OTLP_PROTOCOL=http/json",
		"TRACEPARENT=00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01")
	f.Run("run", "hi").Expect(0)
	expect.Contains(t, strings.ToLower(collector.Received()), `"invoke_agent assistant"`, `"heddle.runs"`, "4bf92f3577b34da6a3ce929d0e0e4736")
}
