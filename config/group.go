package config

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/heddle/heddle"
)

// Group is running agents that share a store, in the order of their files.
type Group []*Runtime

// OpenGroup is [File.Open] for all that [LoadGroup] returned, or for one file from [Load].
// The functions in o are called for each agent. If there are several, each one's log names it.
func OpenGroup(ctx context.Context, files []*File, o OpenOptions) (group Group, err error) {
	if len(files) == 0 || !slices.Equal(files, files[0].members()) {
		return nil, errors.New("config: OpenGroup takes the files of one call of LoadGroup, in their order")
	}
	shared, err := files[0].openStorage(ctx, files[0].Backend(), o.Logger)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, shared.release()) }()
	for _, f := range files {
		own := o
		if len(files) > 1 {
			own.Logger = cmp.Or(o.Logger, slog.Default()).With("agent", f.Name())
		}
		r, err := f.start(ctx, shared.hold(), own)
		if err != nil {
			return nil, errors.Join(f.named(err), group.Close(ctx))
		}
		group = append(group, r)
	}
	return group, nil
}

// named says which of several agents an error is about.
func (f *File) named(err error) error {
	if err == nil || len(f.group) < 2 {
		return err
	}
	return fmt.Errorf("agent %s: %w", f.Name(), err)
}

// Agents returns each runtime's agent.
func (g Group) Agents() []*heddle.Agent {
	agents := make([]*heddle.Agent, len(g))
	for i, r := range g {
		agents[i] = r.Agent
	}
	return agents
}

// Reload is [Runtime.Reload] for all agents. A mistake in any file leaves all as they were.
// An agent whose new plugins do not start stays as it was, while the others change.
// So even with an error, the result has each agent's new file, or nil if that has not changed.
func (g Group) Reload(ctx context.Context) (applied []*File, err error) {
	applied = make([]*File, len(g))
	shared := g[0].parts.storage
	shared.mu.Lock()
	defer shared.mu.Unlock()
	if slices.ContainsFunc(g.Agents(), isClosing) {
		return applied, heddle.ErrClosed
	}
	first, err := g[0].source.file.reread()
	if err != nil {
		return applied, err
	}
	files := first.members()
	for i, r := range g {
		err = errors.Join(err, files[i].checkReplaces(r.source.file))
	}
	if err != nil {
		return applied, err
	}
	for i, r := range g {
		if failure := r.apply(ctx, files[i]); failure != nil {
			err = errors.Join(err, files[i].named(failure))
		} else {
			applied[i] = files[i]
		}
	}
	return applied, err
}

// Close closes all runtimes at once, and then the store. It may be called twice.
func (g Group) Close(ctx context.Context) error {
	var closing errgroup.Group
	for _, r := range g {
		closing.Go(func() error { return r.Close(ctx) })
	}
	return closing.Wait()
}
