// Package tracectx carries a caller's W3C trace headers to package telemetry, so
// that those who receive them need not link OpenTelemetry.
package tracectx

import "context"

type key struct{}

type headers struct{ parent, state string }

// With returns a context that holds a traceparent and a tracestate, unchecked.
func With(ctx context.Context, parent, state string) context.Context {
	return context.WithValue(ctx, key{}, headers{parent, state})
}

// From undoes [With].
func From(ctx context.Context) (parent, state string) {
	h, _ := ctx.Value(key{}).(headers)
	return h.parent, h.state
}
