package plugin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"
)

const (
	stopTimeout = 30 * time.Second
	// closeGrace is how long Close still waits for plugins that it has told to hurry.
	closeGrace = 2 * time.Second
)

func (r *Registry) startInitial(entries roster) {
	if len(entries) == 0 {
		close(r.ready)
	}
	var settled atomic.Int64
	for _, e := range entries {
		go func() {
			if _, err := r.settle(e, e.start(), func(string) {}); err != nil && !errors.Is(err, r.agent.ErrClosed) {
				e.host.Logger.Error("plugin did not start", "error", err)
			}
			if settled.Add(1) == int64(len(entries)) {
				close(r.ready)
			}
		}()
	}
}

func (e *entry) start() error {
	if e.Start == nil {
		return nil
	}
	return e.call("start", func() error { return e.Start(e.life, e.host) })
}

// startWithin cancels the plugin if ctx ends before its Start returns.
func (e *entry) startWithin(ctx context.Context) error {
	detach := context.AfterFunc(ctx, e.cancel)
	err := e.start()
	if !detach() {
		e.cancel() // now, so that the caller sees it
	}
	return err
}

// Register checks a plugin, starts it and adds it from the next step on. If Start
// fails, the plugin stays listed in [StateError]. If ctx ends first, so does
// Start's context.
//
// A plugin with the name of a ready one takes its place and order only once it
// has started: after an error the old one goes on. The old one then stops as
// after [Registry.Unregister].
func (r *Registry) Register(ctx context.Context, p Plugin) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	e, err := r.newEntry(p)
	if err != nil {
		return err
	}
	if err := r.admit(e); err != nil {
		return err
	}
	stopping, err := r.settle(e, e.startWithin(ctx), r.agent.OnChange)
	awaitStop(ctx, stopping)
	return err
}

// admit lists a new plugin as starting, unless a ready one has its name.
func (r *Registry) admit(e *entry) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return r.agent.ErrClosed
	}
	entries := r.entries.with(e)
	if err := r.check(entries); err != nil {
		return err
	}
	r.live[e] = struct{}{}
	if old := r.entries.find(e.Name); old == nil || old.status.State != StateReady {
		r.entries = entries
		r.abortStarts(e.Name, e)
		r.publishIfRequired()
	}
	return nil
}

// abortStarts cancels the plugins of one name that are still starting, except one.
func (r *Registry) abortStarts(name string, except *entry) {
	for e := range r.live {
		if e.Name == name && e != except && e.status.State == StateStarting {
			e.cancel()
		}
	}
}

// settle records the outcome of Start. It returns the plugin that began to stop
// as a result, if any: the one replaced, or e itself if it came too late.
func (r *Registry) settle(e *entry, startErr error, notify func(name string)) (stopping *entry, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	defer close(e.started)
	entries := r.entries.with(e)
	switch {
	case r.closed:
		err = r.agent.ErrClosed
	case startErr != nil:
		err = startErr
	case e.life.Err() != nil:
		err = fmt.Errorf("plugin %q: start: %w", e.Name, e.life.Err())
	default:
		// Others may have registered or changed their tools meanwhile.
		err = r.check(entries)
	}
	if err != nil {
		return r.discard(e, startErr, err), err
	}
	old := r.entries.find(e.Name)
	e.setStatus(StateReady, nil)
	r.entries = entries
	r.publish()
	notify(e.Name)
	if old != nil && old.stopping {
		return old, nil
	}
	return nil, nil
}

// discard gives up on a plugin whose Start has returned. If that succeeded, it begins
// to stop the plugin, and returns it. It needs the lock.
func (r *Registry) discard(e *entry, startErr, why error) (stopping *entry) {
	e.setStatus(StateError, why)
	r.publishIfRequired()
	if startErr != nil {
		e.cancel()
		r.forget(e)
		return nil
	}
	r.stop(e)
	return e
}

// Unregister removes a plugin from the next step on. If no step uses it, it has
// stopped when Unregister returns, unless ctx ended first. Otherwise Unregister
// returns at once, and the plugin stops when the last such step ends.
func (r *Registry) Unregister(ctx context.Context, name string) error {
	stopping, err := r.remove(name)
	awaitStop(ctx, stopping)
	return err
}

func (r *Registry) remove(name string) (stopping *entry, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return nil, r.agent.ErrClosed
	}
	e := r.entries.find(name)
	if e == nil {
		return nil, fmt.Errorf("%w %q", ErrUnknownPlugin, name)
	}
	r.entries = slices.DeleteFunc(r.entries, func(other *entry) bool { return other == e })
	r.abortStarts(name, nil)
	if e.status.State == StateReady {
		r.publish()
		r.agent.OnChange(name)
	} else {
		r.publishIfRequired()
	}
	if e.stopping {
		return e, nil
	}
	return nil, nil
}

// awaitStop waits as a courtesy: the change has been made, whatever happens to ctx.
func awaitStop(ctx context.Context, stopping *entry) {
	if stopping != nil {
		_ = wait(ctx, stopping.stopped)
	}
}

// stop begins to stop a plugin that has started, once. It needs the lock.
func (r *Registry) stop(e *entry) {
	if e.stopping {
		return
	}
	e.stopping = true
	e.cancel()
	go func() {
		defer close(e.stopped)
		var err error
		if e.Stop != nil {
			ctx, cancel := context.WithTimeout(r.patience, stopTimeout)
			defer cancel()
			if err = e.call("stop", func() error { return e.Stop(ctx) }); err != nil {
				e.host.Logger.Error("plugin did not stop cleanly", "error", err)
			}
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.closed && err != nil {
			r.stopErrors = append(r.stopErrors, err)
		}
		r.forget(e)
	}()
}

// forget needs the lock.
func (r *Registry) forget(e *entry) {
	delete(r.live, e)
	if r.closed && len(r.live) == 0 {
		close(r.drained)
	}
}

func (c control) Close(ctx context.Context) error {
	r := c.Registry
	defer r.giveUp()
	r.beginClose()
	err := wait(ctx, r.drained)
	if err != nil {
		r.stopAll()
		r.giveUp()
		grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), closeGrace)
		defer cancel()
		_ = wait(grace, r.drained) // err already says that time ran out
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return errors.Join(err, errors.Join(r.stopErrors...))
}

func (r *Registry) beginClose() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return
	}
	r.guardedAtClose = slices.ContainsFunc(r.entries, (*entry).guardsInput)
	r.closed, r.entries = true, nil
	if len(r.live) == 0 {
		close(r.drained)
	}
	for e := range r.live {
		if e.status.State == StateStarting {
			e.cancel()
		}
	}
	r.publish()
}

func (r *Registry) stopAll() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for e := range r.live {
		if e.status.State == StateReady {
			r.stop(e)
		}
	}
}
