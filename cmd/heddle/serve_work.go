package main

import (
	"context"
	"fmt"
	"log/slog"

	"golang.org/x/sync/errgroup"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/cluster"
	"github.com/heddle/heddle/config"
	"github.com/heddle/heddle/internal/api"
	"github.com/heddle/heddle/store/postgres"
)

// servedWork starts and drains the work of a server's agents: in this process alone or, on PostgreSQL, as one node of a cluster.
type servedWork struct {
	app     *app
	workers int
	log     *slog.Logger

	node *cluster.Node
	// group is set by start.
	group config.Group
	// keyless has the ids of the agents whose unfinished runs are left alone, for want of the model's key.
	keyless map[string]bool
}

// share gives an agent that is about to be made its workers, and its place in the node.
func (w *servedWork) share(ctx context.Context, options *heddle.Options) (err error) {
	options.Limits.Workers = w.workers
	switch store, shared := options.Store.(*postgres.Store); {
	case !shared, w.group != nil: // a reload keeps the node
	case w.node == nil:
		w.node, err = cluster.New(ctx, store, cluster.Options{AgentID: options.ID, Workers: w.workers, Logger: w.log})
		options.Dispatcher = w.node
	default:
		options.Dispatcher, err = w.node.Add(options.ID)
	}
	return err
}

// start takes up what earlier processes left, and the files' schedules.
func (w *servedWork) start(ctx context.Context, group config.Group, files []*config.File) error {
	w.group, w.keyless = group, map[string]bool{}
	for _, file := range files {
		w.warnOf(file)
		// A run that is taken up without a key would fail, and could then not be resumed.
		if err := file.CheckModel(); err != nil && w.node != nil {
			return api.Errorf(codeMissingKey, "%s%v", w.about(file), err)
		} else if err != nil {
			w.keyless[file.Name()] = true
			w.app.warnf("%s%v; until then prompts fail, and unfinished runs are left as they are", w.about(file), err)
		}
	}
	if w.node != nil {
		if err := w.node.StartAll(group.Agents()...); err != nil {
			return err
		}
	}
	for i, r := range group {
		var err error
		if w.node == nil && !w.keyless[r.Agent.ID()] {
			err = r.Agent.Recover(ctx)
		}
		if err == nil {
			err = r.DeclareJobs(ctx)
		}
		if err != nil {
			return fmt.Errorf("%s%w", w.about(files[i]), err)
		}
	}
	return nil
}

func (w *servedWork) warnOf(file *config.File) {
	for _, warning := range file.Warnings() {
		w.app.warnf("%s%s", w.about(file), warning)
	}
}

// about starts a message about one of several agents.
func (w *servedWork) about(file *config.File) string {
	if len(w.group) == 1 {
		return ""
	}
	return "agent " + file.Name() + ": "
}

// drain closes all agents at once, so that none takes new work while another finishes its steps.
func (w *servedWork) drain(ctx context.Context) error {
	if w.node != nil {
		return w.node.Close(ctx)
	}
	var closing errgroup.Group
	for _, agent := range w.group.Agents() {
		closing.Go(func() error { return agent.Close(ctx) })
	}
	return closing.Wait()
}
