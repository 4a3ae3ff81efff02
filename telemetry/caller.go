package telemetry

import (
	"context"

	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/tracectx"
)

// traceOf returns the span in ctx or else the one that the caller's headers name, if they are valid.
func traceOf(ctx context.Context) heddle.Trace {
	if !trace.SpanContextFromContext(ctx).IsValid() {
		parent, state := tracectx.From(ctx)
		ctx = join(ctx, heddle.Trace{Parent: parent, State: state})
	}
	headers := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, headers)
	return heddle.Trace{Parent: headers["traceparent"], State: headers["tracestate"]}
}

// join makes the caller's span, if there is one, the parent of the next.
func join(ctx context.Context, caller heddle.Trace) context.Context {
	return propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{"traceparent": caller.Parent, "tracestate": caller.State})
}
