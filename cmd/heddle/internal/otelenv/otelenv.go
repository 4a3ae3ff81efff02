// Package otelenv exports an agent's telemetry as the standard OTEL_* variables say.
package otelenv

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"

	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetricgrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetrichttp"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	metricnoop "go.opentelemetry.io/otel/metric/noop"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"
	tracenoop "go.opentelemetry.io/otel/trace/noop"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/telemetry"
)

// protocol is how a signal is exported.
type protocol string

const (
	off      protocol = ""
	overHTTP protocol = "http/protobuf"
	overGRPC protocol = "grpc"
)

// Setup reads the process's environment. Instrument adds telemetry to an agent's
// options, and shutdown, called after the agent has closed, sends what is left.
// Unless an endpoint or an exporter is set, both do nothing.
func Setup(ctx context.Context) (instrument func(*heddle.Options), shutdown func(context.Context) error, err error) {
	var traces, metrics protocol
	if setting("OTEL_SDK_DISABLED") != "true" {
		if traces, err = protocolOf("TRACES"); err == nil {
			metrics, err = protocolOf("METRICS")
		}
		if err != nil {
			return nil, nil, err
		}
	}
	if traces == off && metrics == off {
		return func(*heddle.Options) {}, func(context.Context) error { return nil }, nil
	}
	service, err := resource.New(ctx, resource.WithAttributes(semconv.ServiceName("heddle")), resource.WithTelemetrySDK(), resource.WithFromEnv())
	if err != nil {
		return nil, nil, fmt.Errorf("OTEL_RESOURCE_ATTRIBUTES: %w", err)
	}
	p := &providers{Options: telemetry.Options{
		TracerProvider: tracenoop.NewTracerProvider(),
		MeterProvider:  metricnoop.NewMeterProvider(),
		CaptureContent: slices.Contains([]string{"true", "span_only", "span_and_event"}, setting("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT")),
	}}
	if err := errors.Join(p.exportTraces(ctx, traces, service), p.exportMetrics(ctx, metrics, service)); err != nil {
		return nil, nil, errors.Join(err, p.shutdown(ctx))
	}
	return func(agent *heddle.Options) { telemetry.Instrument(agent, p.Options) }, p.shutdown, nil
}

func setting(name string) string { return strings.ToLower(strings.TrimSpace(os.Getenv(name))) }

// otlpSetting returns a signal's own variable, or else the general one.
func otlpSetting(signal, option string) (name, value string) {
	if name = "OTEL_EXPORTER_OTLP_" + signal + "_" + option; setting(name) == "" {
		name = "OTEL_EXPORTER_OTLP_" + option
	}
	return name, setting(name)
}

func protocolOf(signal string) (protocol, error) {
	name, endpoint := otlpSetting(signal, "ENDPOINT")
	switch exporter := setting("OTEL_" + signal + "_EXPORTER"); {
	case exporter == "none", exporter == "" && endpoint == "":
		return off, nil
	case exporter != "" && exporter != "otlp":
		return off, fmt.Errorf("OTEL_%s_EXPORTER is %q: use otlp or none", signal, exporter)
	}
	// An exporter would ignore a bad endpoint, and send to its default one.
	if u, err := url.Parse(endpoint); endpoint != "" && (err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https") {
		return off, fmt.Errorf("%s must be a URL that starts with http:// or https://", name)
	}
	switch name, value := otlpSetting(signal, "PROTOCOL"); protocol(value) {
	case off, overHTTP, "http/json": // the exporter of traces reads the encoding itself
		return overHTTP, nil
	case overGRPC:
		return overGRPC, nil
	default:
		return off, fmt.Errorf("%s is %q: use %s, http/json or %s", name, value, overHTTP, overGRPC)
	}
}

type providers struct {
	telemetry.Options
	stops []func(context.Context) error
}

func (p *providers) exportTraces(ctx context.Context, over protocol, service *resource.Resource) (err error) {
	var exporter sdktrace.SpanExporter
	switch over {
	case off:
		return nil
	case overHTTP:
		exporter, err = otlptracehttp.New(ctx)
	case overGRPC:
		exporter, err = otlptracegrpc.New(ctx)
	}
	if err != nil {
		return fmt.Errorf("exporting traces: %w", err)
	}
	provider := sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter), sdktrace.WithResource(service))
	p.TracerProvider, p.stops = provider, append(p.stops, provider.Shutdown)
	return nil
}

func (p *providers) exportMetrics(ctx context.Context, over protocol, service *resource.Resource) (err error) {
	var exporter sdkmetric.Exporter
	switch over {
	case off:
		return nil
	case overHTTP:
		exporter, err = otlpmetrichttp.New(ctx)
	case overGRPC:
		exporter, err = otlpmetricgrpc.New(ctx)
	}
	if err != nil {
		return fmt.Errorf("exporting metrics: %w", err)
	}
	provider := sdkmetric.NewMeterProvider(sdkmetric.WithReader(sdkmetric.NewPeriodicReader(exporter)), sdkmetric.WithResource(service))
	p.MeterProvider, p.stops = provider, append(p.stops, provider.Shutdown)
	return nil
}

func (p *providers) shutdown(ctx context.Context) (err error) {
	for _, stop := range p.stops {
		err = errors.Join(err, stop(ctx))
	}
	return err
}
