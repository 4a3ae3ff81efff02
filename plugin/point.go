package plugin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
)

type kind string

const (
	kindPipeline kind = "pipeline"
	kindGuard    kind = "guard"
	kindEffect   kind = "effect"
	kindResolver kind = "resolver"
	kindNotice   kind = "notice"
)

// point is what all handlers of one name must agree on.
type point struct {
	name string
	kind kind
	// out is set for a resolver only.
	in, out reflect.Type
}

func (p point) String() string {
	if p.out != nil {
		return fmt.Sprintf("the %s from %v to %v", p.kind, p.in, p.out)
	}
	return fmt.Sprintf("the %s of %v", p.kind, p.in)
}

// Hook is a handler for a point, made by the point's Handle method.
type Hook struct {
	point point
	// handler is a function of the type that the point's Handle takes.
	handler any
	// runJSON runs the whole point, for callers that know only its name.
	runJSON func(context.Context, *Registry, json.RawMessage) (json.RawMessage, error)
}

// handler is a hook in a view.
type handler struct {
	Hook
	owner *entry
}

// each calls visit with the point's handlers, which have type F. The first error
// ends it, except for an effect.
func each[F any](ctx context.Context, plugins *Registry, p point, visit func(F) error) error {
	view, err := plugins.enter(ctx)
	if err != nil {
		return err
	}
	defer view.Release()
	handlers := view.handlers[p.name]
	if len(handlers) == 0 && p.kind == kindResolver {
		return errNoResolver(p.name)
	}
	var errs []error
	for _, h := range handlers {
		if h.point != p {
			return fmt.Errorf("%w: %q is %s, not %s", ErrUnknownPoint, p.name, h.point, p)
		}
		if err := h.owner.call(p.name, func() error { return visit(h.handler.(F)) }); err != nil {
			if p.kind != kindEffect {
				return err
			}
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

func errNoResolver(name string) error {
	return fmt.Errorf("%w: no plugin resolves %q", ErrUnknownPoint, name)
}

// Pipeline is a point whose handlers each get the output of the one before.
type Pipeline[T any] struct{ point point }

// NewPipeline returns the pipeline of that name.
func NewPipeline[T any](name string) Pipeline[T] {
	return Pipeline[T]{point{name: name, kind: kindPipeline, in: reflect.TypeFor[T]()}}
}

// Handle returns a hook for [Plugin.Hooks].
func (p Pipeline[T]) Handle(handle func(context.Context, T) (T, error)) Hook {
	return newHook(p.point, handle, p.Run)
}

// Run returns the last handler's output, or value if there is none. An error stops the chain.
func (p Pipeline[T]) Run(ctx context.Context, plugins *Registry, value T) (T, error) {
	err := each(ctx, plugins, p.point, func(handle func(context.Context, T) (T, error)) (err error) {
		mend := func(output T) T { return output }
		if watched, ok := any(value).(watcher[T]); ok {
			mend = watched.watch()
		}
		value, err = handle(ctx, value)
		value = mend(value)
		return err
	})
	if err != nil {
		return *new(T), err
	}
	return value, nil
}

// Guard is a point whose handlers may each reject a value.
type Guard[T any] struct{ point point }

// NewGuard returns the guard of that name.
func NewGuard[T any](name string) Guard[T] {
	return Guard[T]{point{name: name, kind: kindGuard, in: reflect.TypeFor[T]()}}
}

// Handle returns a hook for [Plugin.Hooks]. An error or a panic rejects.
func (g Guard[T]) Handle(handle func(context.Context, T) error) Hook {
	return newHook(g.point, handle, withoutOutput(g.Run))
}

// Run returns the first rejection, or nil if all handlers pass or there is none.
func (g Guard[T]) Run(ctx context.Context, plugins *Registry, value T) error {
	return each(ctx, plugins, g.point, func(handle func(context.Context, T) error) error { return handle(ctx, value) })
}

// Effect is a point whose handlers are told of something.
type Effect[T any] struct{ point point }

// NewEffect returns the effect of that name.
func NewEffect[T any](name string) Effect[T] {
	return Effect[T]{point{name: name, kind: kindEffect, in: reflect.TypeFor[T]()}}
}

// Handle returns a hook for [Plugin.Hooks].
func (e Effect[T]) Handle(handle func(context.Context, T) error) Hook {
	return newHook(e.point, handle, withoutOutput(e.Run))
}

// Run calls every handler, and joins their errors.
func (e Effect[T]) Run(ctx context.Context, plugins *Registry, value T) error {
	return each(ctx, plugins, e.point, func(handle func(context.Context, T) error) error { return handle(ctx, value) })
}

// Resolver is a point that one plugin answers. A second cannot register.
type Resolver[In, Out any] struct{ point point }

// NewResolver returns the resolver of that name.
func NewResolver[In, Out any](name string) Resolver[In, Out] {
	return Resolver[In, Out]{point{name, kindResolver, reflect.TypeFor[In](), reflect.TypeFor[Out]()}}
}

// Handle returns a hook for [Plugin.Hooks].
func (r Resolver[In, Out]) Handle(handle func(context.Context, In) (Out, error)) Hook {
	return newHook(r.point, handle, r.Run)
}

// Run returns the handler's answer, or [ErrUnknownPoint] if there is none.
func (r Resolver[In, Out]) Run(ctx context.Context, plugins *Registry, value In) (Out, error) {
	var out Out
	err := each(ctx, plugins, r.point, func(handle func(context.Context, In) (Out, error)) (err error) {
		out, err = handle(ctx, value)
		return err
	})
	return out, err
}
