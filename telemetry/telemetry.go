// Package telemetry reports an agent's runs, model calls and tool calls to
// OpenTelemetry, under the GenAI semantic conventions.
//
// A run is an invoke_agent span, whose children are chat and execute_tool spans.
// No prompt, reply, argument, result or error message is recorded unless
// [Options.CaptureContent] is set.
package telemetry

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0" // the last version that has the GenAI names
	"go.opentelemetry.io/otel/semconv/v1.41.0/genaiconv"
	"go.opentelemetry.io/otel/trace"

	"github.com/heddle/heddle"
)

const scope = "github.com/heddle/heddle/telemetry"

// Options configures [Instrument]. The zero value uses OpenTelemetry's global providers.
type Options struct {
	TracerProvider trace.TracerProvider
	MeterProvider  metric.MeterProvider
	// CaptureContent puts messages, tool arguments, results and error messages on
	// spans. Each chat span then holds its whole request.
	CaptureContent bool
}

func (o Options) withDefaults() Options {
	if o.TracerProvider == nil {
		o.TracerProvider = otel.GetTracerProvider()
	}
	if o.MeterProvider == nil {
		o.MeterProvider = otel.GetMeterProvider()
	}
	return o
}

func (o Options) meter() metric.Meter {
	return o.MeterProvider.Meter(scope, metric.WithSchemaURL(semconv.SchemaURL))
}

// Instrument adds spans and metrics to an agent's options. Call it last before
// [heddle.New]: its spans then include the time of the other middleware.
func Instrument(agent *heddle.Options, o Options) {
	r := newRecorder(o.withDefaults())
	r.startCounts(cmp.Or(agent.ID, "default"))
	agent.TraceOf = traceOf
	agent.ObserveRun = r.observeRun(agent.ObserveRun)
	agent.ModelMiddleware = slices.Insert(slices.Clip(agent.ModelMiddleware), 0, r.observeModel)
	agent.ToolMiddleware = slices.Insert(slices.Clip(agent.ToolMiddleware), 0, r.observeTool)
}

type recorder struct {
	tracer               trace.Tracer
	duration, firstChunk metric.Float64Histogram
	tokens               metric.Int64Histogram
	ended                metric.Int64Counter
	content              bool
}

func newRecorder(o Options) *recorder {
	meter := o.meter()
	seconds := metric.WithExplicitBucketBoundaries(geometric(0.01, 2)...)
	duration, durationErr := genaiconv.NewClientOperationDuration(meter, seconds)
	firstChunk, firstChunkErr := genaiconv.NewClientOperationTimeToFirstChunk(meter, seconds)
	tokens, tokensErr := genaiconv.NewClientTokenUsage(meter, metric.WithExplicitBucketBoundaries(geometric(1, 4)...))
	ended, endedErr := meter.Int64Counter("heddle.runs", metric.WithUnit("{run}"), metric.WithDescription("Runs that have ended in this process."))
	if err := errors.Join(durationErr, firstChunkErr, tokensErr, endedErr); err != nil {
		otel.Handle(err) // the instruments that failed record nothing
	}
	return &recorder{
		tracer:   o.TracerProvider.Tracer(scope, trace.WithSchemaURL(semconv.SchemaURL)),
		duration: duration.Inst(), firstChunk: firstChunk.Inst(), tokens: tokens.Inst(), ended: ended, content: o.CaptureContent,
	}
}

// startCounts reports zeros, so that the first run with each outcome shows as an increase.
func (r *recorder) startCounts(agent string) {
	for _, reason := range []heddle.StopReason{heddle.StopCompleted, heddle.StopFailed, heddle.StopCancelled, heddle.StopLimitReached, heddle.StopByGuard} {
		r.countRuns(context.Background(), agent, reason, 0)
	}
}

func (r *recorder) countRuns(ctx context.Context, agent string, reason heddle.StopReason, n int64) {
	r.ended.Add(ctx, n, metric.WithAttributes(semconv.GenAIAgentName(agent), attribute.String("stop_reason", string(reason))))
}

// geometric returns the bounds of a histogram's buckets.
func geometric(first, factor float64) []float64 {
	bounds := make([]float64, 14)
	for i := range bounds {
		bounds[i], first = first, first*factor
	}
	return bounds
}

// operation is a span, and the measurement of its duration.
type operation struct {
	trace.Span
	recorder *recorder
	started  time.Time
	// dimensions are the attributes that metrics have too. They take few values.
	dimensions []attribute.KeyValue
	// capture reports whether content belongs on the span.
	capture bool
}

// start begins an operation, whose first dimension is its name.
func (r *recorder) start(ctx context.Context, subject string, kind trace.SpanKind, dimensions ...attribute.KeyValue) (context.Context, *operation) {
	name := strings.TrimSpace(dimensions[0].Value.AsString() + " " + subject)
	ctx, span := r.tracer.Start(ctx, name, trace.WithSpanKind(kind), trace.WithAttributes(dimensions...))
	if run, ok := ctx.Value(runKey{}).(heddle.RunInfo); ok {
		span.SetAttributes(semconv.GenAIAgentName(run.AgentID), semconv.GenAIConversationID(run.SessionID))
	}
	return ctx, &operation{span, r, time.Now(), dimensions, r.content && span.IsRecording()}
}

func (op *operation) describe(dimension attribute.KeyValue) {
	op.dimensions = append(op.dimensions, dimension)
	op.SetAttributes(dimension)
}

// redescribe replaces the value of a dimension that the operation started with.
func (op *operation) redescribe(dimension attribute.KeyValue) {
	op.dimensions = slices.DeleteFunc(op.dimensions, func(old attribute.KeyValue) bool { return old.Key == dimension.Key })
	op.describe(dimension)
}

// fail leaves the message out unless content is captured, since it may quote some.
func (op *operation) fail(kind, message string) {
	op.describe(semconv.ErrorTypeKey.String(kind))
	if !op.capture {
		message = ""
	}
	op.SetStatus(codes.Error, bounded(message))
}

func (op *operation) end(ctx context.Context) {
	op.recorder.duration.Record(ctx, time.Since(op.started).Seconds(), metric.WithAttributes(op.dimensions...))
	op.End()
}
