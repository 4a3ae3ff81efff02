package plugin

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"

	"github.com/heddle/heddle/internal/text/jsonx"
)

// Pipeline runs the named [Pipeline] on JSON. Without a handler it returns value.
func (r *Registry) Pipeline(ctx context.Context, name string, value json.RawMessage) (json.RawMessage, error) {
	return r.runPoint(ctx, kindPipeline, name, value)
}

// Guard runs the named [Guard] on JSON. Without a handler it passes.
func (r *Registry) Guard(ctx context.Context, name string, value json.RawMessage) error {
	_, err := r.runPoint(ctx, kindGuard, name, value)
	return err
}

// Effect runs the named [Effect] on JSON. Without a handler it does nothing.
func (r *Registry) Effect(ctx context.Context, name string, value json.RawMessage) error {
	_, err := r.runPoint(ctx, kindEffect, name, value)
	return err
}

// Resolve runs the named [Resolver] on JSON. Without a handler it returns [ErrUnknownPoint].
func (r *Registry) Resolve(ctx context.Context, name string, value json.RawMessage) (json.RawMessage, error) {
	return r.runPoint(ctx, kindResolver, name, value)
}

func (r *Registry) runPoint(ctx context.Context, kind kind, name string, value json.RawMessage) (out json.RawMessage, err error) {
	if len(value) == 0 {
		value = json.RawMessage("null")
	}
	if err := jsonx.Check(value); err != nil {
		return nil, fmt.Errorf("point %q: %w: %w", name, ErrPayload, err)
	}
	view, err := r.enter(ctx)
	if err != nil {
		return nil, err
	}
	defer view.Release()
	handlers := view.handlers[name]
	switch {
	case len(handlers) == 0 && kind == kindResolver:
		return nil, errNoResolver(name)
	case len(handlers) == 0:
		return value, nil
	case handlers[0].point.kind != kind:
		return nil, fmt.Errorf("%w: %q is %s, and no %s", ErrUnknownPoint, name, handlers[0].point, kind)
	}
	// The value's own JSON methods are a plugin's code too.
	if panicked := handlers[0].owner.call(name, func() error {
		out, err = handlers[0].runJSON(view.Bind(ctx), r, value)
		return nil
	}); panicked != nil {
		return nil, panicked
	}
	return out, err
}

// newHook leaves the hook without a handler if handle is nil, for registration to refuse.
func newHook[F, In, Out any](p point, handle F, run func(context.Context, *Registry, In) (Out, error)) Hook {
	if reflect.ValueOf(handle).IsNil() {
		return Hook{point: p}
	}
	return Hook{p, handle, func(ctx context.Context, plugins *Registry, value json.RawMessage) (json.RawMessage, error) {
		var in In
		if err := json.Unmarshal(value, &in); err != nil {
			return nil, fmt.Errorf("point %q: %w: %w", p.name, ErrPayload, err)
		}
		out, err := run(ctx, plugins, in)
		if err != nil {
			return nil, err
		}
		return encode(out)
	}}
}

func withoutOutput[T any](run func(context.Context, *Registry, T) error) func(context.Context, *Registry, T) (struct{}, error) {
	return func(ctx context.Context, plugins *Registry, value T) (struct{}, error) {
		return struct{}{}, run(ctx, plugins, value)
	}
}

func encode[T any](value T) (json.RawMessage, error) {
	data, err := jsonx.MarshalPlain(value)
	if err != nil {
		return nil, fmt.Errorf("the result is not JSON: %w", err)
	}
	return data, nil
}
