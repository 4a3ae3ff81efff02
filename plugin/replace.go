package plugin

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/heddle/heddle/internal/pluginhost"
)

// Replace implements [pluginhost.Replacer].
func (c control) Replace(ctx context.Context, change pluginhost.Change[Plugin]) error {
	r := c.Registry
	var added roster
	for _, p := range change.Add {
		if added.find(p.Name) != nil {
			return fmt.Errorf("two plugins are named %q", p.Name)
		}
		e, err := r.newEntry(p)
		if err != nil {
			return err
		}
		added = append(added, e)
	}
	if err := r.admitAll(change, added); err != nil {
		return err
	}
	startErrors := make([]error, len(added))
	for i, e := range added {
		startErrors[i] = e.startWithin(ctx)
	}
	return r.settleAll(change, added, startErrors)
}

// after returns the plugins as a change would leave them, or why it cannot be made. It needs the lock.
func (r *Registry) after(change pluginhost.Change[Plugin], added roster) (roster, error) {
	if r.closed {
		return nil, r.agent.ErrClosed
	}
	entries := slices.DeleteFunc(slices.Clone(r.entries), func(e *entry) bool { return slices.Contains(change.Remove, e.Name) })
	for _, e := range added {
		entries = entries.with(e)
	}
	return entries, checkTogether(entries, change.CheckTools)
}

// admitAll counts the plugins as starting, and does not list them yet.
func (r *Registry) admitAll(change pluginhost.Change[Plugin], added roster) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, err := r.after(change, added); err != nil {
		return err
	}
	for _, e := range added {
		r.live[e] = struct{}{}
	}
	return nil
}

// settleAll makes the whole change, or else stops the plugins that have started for it.
func (r *Registry) settleAll(change pluginhost.Change[Plugin], added roster, startErrors []error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	entries, err := r.after(change, added)
	if err == nil {
		err = errors.Join(startErrors...)
	}
	for _, e := range added {
		close(e.started)
		if err == nil && e.life.Err() != nil {
			err = fmt.Errorf("plugin %q: start: %w", e.Name, e.life.Err())
		}
	}
	if err != nil {
		for i, e := range added {
			r.discard(e, startErrors[i], err)
		}
		return err
	}
	for _, e := range added {
		e.setStatus(StateReady, nil)
		r.abortStarts(e.Name, e)
	}
	for _, name := range change.Remove {
		r.abortStarts(name, nil)
	}
	r.entries = entries
	r.publish()
	change.Commit()
	return nil
}
