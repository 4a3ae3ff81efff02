// Package otelenv exports an agent's telemetry as the standard OTEL_* variables say,
// and keeps its metrics for Prometheus.
package otelenv

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetricgrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetrichttp"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	otelprometheus "go.opentelemetry.io/otel/exporters/prometheus"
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

// Options configures [Setup].
type Options struct {
	// Logger gets the errors of the exporters, which work in the background.
	Logger *slog.Logger
	// Prometheus keeps metrics for [Exports.Prometheus], whatever the variables say.
	Prometheus bool
}

// Exports is where a process's telemetry goes.
type Exports struct {
	telemetry.Options
	// Prometheus answers a scrape, if it was asked for.
	Prometheus http.Handler

	stops []func(context.Context) error
}

// Setup reads the process's environment. Unless an endpoint or an exporter is
// set there, nothing is sent anywhere.
func Setup(ctx context.Context, opts Options) (_ *Exports, err error) {
	var traces, metrics protocol
	if setting("OTEL_SDK_DISABLED") != "true" {
		if traces, err = protocolOf("TRACES"); err == nil {
			metrics, err = protocolOf("METRICS")
		}
		if err != nil {
			return nil, err
		}
	}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { opts.Logger.Warn("telemetry failed", "error", err) }))
	service, err := resource.New(ctx, resource.WithAttributes(semconv.ServiceName("heddle")), resource.WithTelemetrySDK(), resource.WithFromEnv())
	if err != nil && (traces != off || metrics != off) {
		return nil, fmt.Errorf("OTEL_RESOURCE_ATTRIBUTES: %w", err)
	}
	e := &Exports{Options: telemetry.Options{
		TracerProvider: tracenoop.NewTracerProvider(),
		MeterProvider:  metricnoop.NewMeterProvider(),
		CaptureContent: slices.Contains([]string{"true", "span_only", "span_and_event"}, setting("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT")),
	}}
	if err := errors.Join(e.exportTraces(ctx, traces, service), e.exportMetrics(ctx, metrics, opts.Prometheus, service)); err != nil {
		return nil, errors.Join(err, e.Shutdown(ctx))
	}
	return e, nil
}

// Instrument adds telemetry to an agent's options, if any is kept or sent.
func (e *Exports) Instrument(agent *heddle.Options) {
	if len(e.stops) > 0 {
		telemetry.Instrument(agent, e.Options)
	}
}

// Shutdown sends what is left. Call it after the agent has closed.
func (e *Exports) Shutdown(ctx context.Context) (err error) {
	for _, stop := range e.stops {
		err = errors.Join(err, stop(ctx))
	}
	return err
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

func (e *Exports) exportTraces(ctx context.Context, over protocol, service *resource.Resource) (err error) {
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
	e.TracerProvider, e.stops = provider, append(e.stops, provider.Shutdown)
	return nil
}

func (e *Exports) exportMetrics(ctx context.Context, over protocol, scraped bool, service *resource.Resource) (err error) {
	if over == off && !scraped {
		return nil
	}
	var exporter sdkmetric.Exporter
	switch over {
	case off:
	case overHTTP:
		exporter, err = otlpmetrichttp.New(ctx)
	case overGRPC:
		exporter, err = otlpmetricgrpc.New(ctx)
	}
	if err != nil {
		return fmt.Errorf("exporting metrics: %w", err)
	}
	options := []sdkmetric.Option{sdkmetric.WithResource(service)}
	if scraped {
		var reader sdkmetric.Reader
		if reader, e.Prometheus, err = newPrometheus(); err != nil {
			return fmt.Errorf("keeping metrics for Prometheus: %w", err)
		}
		options = append(options, sdkmetric.WithReader(reader))
	}
	if exporter != nil {
		options = append(options, sdkmetric.WithReader(sdkmetric.NewPeriodicReader(exporter)))
	}
	provider := sdkmetric.NewMeterProvider(options...)
	e.MeterProvider, e.stops = provider, append(e.stops, provider.Shutdown)
	return nil
}

// newPrometheus returns a reader of metrics, and the handler that shows them with those of the process and of Go.
func newPrometheus() (sdkmetric.Reader, http.Handler, error) {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), collectors.NewGoCollector())
	reader, err := otelprometheus.New(otelprometheus.WithRegisterer(registry), otelprometheus.WithoutScopeInfo())
	return reader, promhttp.HandlerFor(registry, promhttp.HandlerOpts{}), err
}
