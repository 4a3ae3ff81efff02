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
	runJSON func(context.Context, *View, json.RawMessage) (json.RawMessage, error)
}

// handler is a hook in a view.
type handler struct {
	Hook
	owner *entry
}

// Target is whose handlers a point runs: a [*View], or a [*Registry] for its
// current view. A registry first waits for its initial plugins, unless the
// context is one that a plugin's Start got.
type Target interface {
	enter(ctx context.Context) (*View, error)
	leave(*View)
}

func (v *View) enter(context.Context) (*View, error) { return v, nil }
func (v *View) leave(*View)                          {}

func (r *Registry) enter(ctx context.Context) (*View, error) {
	if ctx.Value(lifeKey{}) == nil {
		if err := r.Ready(ctx); err != nil {
			return nil, err
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return nil, ErrClosed // an empty view would pass every guard
	}
	r.current.users++
	return r.current, nil
}

func (r *Registry) leave(v *View) { v.Release() }

// each calls visit with the point's handlers, which have type F. The first error
// ends it, except for an effect.
func each[F any](ctx context.Context, on Target, p point, visit func(F) error) error {
	view, err := on.enter(ctx)
	if err != nil {
		return err
	}
	defer on.leave(view)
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
func (p Pipeline[T]) Run(ctx context.Context, on Target, value T) (T, error) {
	err := each(ctx, on, p.point, func(handle func(context.Context, T) (T, error)) (err error) {
		value, err = handle(ctx, value)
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
func (g Guard[T]) Run(ctx context.Context, on Target, value T) error {
	return each(ctx, on, g.point, func(handle func(context.Context, T) error) error { return handle(ctx, value) })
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
func (e Effect[T]) Run(ctx context.Context, on Target, value T) error {
	return each(ctx, on, e.point, func(handle func(context.Context, T) error) error { return handle(ctx, value) })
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
func (r Resolver[In, Out]) Run(ctx context.Context, on Target, value In) (Out, error) {
	var out Out
	err := each(ctx, on, r.point, func(handle func(context.Context, In) (Out, error)) (err error) {
		out, err = handle(ctx, value)
		return err
	})
	return out, err
}
