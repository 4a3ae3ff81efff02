package main

import (
	"context"
	"errors"
	"os"
	"sync"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/cmd/heddle/internal/terminal"
	"github.com/heddle/heddle/config"
	"github.com/heddle/heddle/internal/api"
)

// reloader applies a server's changed files, and logs how that went.
type reloader struct {
	app  *app
	mu   sync.Mutex
	work *servedWork
}

func (r *reloader) reload(ctx context.Context) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	files, err := r.work.group.Reload(ctx)
	if err != nil {
		r.work.log.Error("the configuration was not reloaded, and the old one stays", "error", err)
		if _, inFiles := errors.AsType[*config.Error](err); inFiles || errors.Is(err, heddle.ErrInvalid) {
			err = api.Errorf(heddle.CodeInvalid, "%v", err)
		}
	}
	for i, file := range files {
		if file != nil {
			err = errors.Join(err, r.follow(ctx, r.work.group[i], file))
		}
	}
	return err
}

// follow does what is due once an agent has its new file.
func (r *reloader) follow(ctx context.Context, runtime *config.Runtime, file *config.File) (err error) {
	agent := runtime.Agent
	r.work.warnOf(file)
	agent.Logger().Warn("the configuration was reloaded") // a server's log shows no lower level
	if r.work.keyless[agent.ID()] && file.CheckModel() == nil {
		err = agent.Recover(ctx)
		r.work.keyless[agent.ID()] = err != nil
	}
	if jobsErr := runtime.DeclareJobs(ctx); jobsErr != nil {
		agent.Logger().Error("the rest was reloaded, but not all of the schedule", "error", jobsErr)
		return jobsErr
	}
	return err
}

// reloadOn reloads at each of the hangups, if there are any, until ctx ends. If one means
// that the server's terminal has gone, it calls stop instead.
func (r *reloader) reloadOn(ctx context.Context, hangups <-chan os.Signal, stop func()) {
	hadTerminal := terminal.Is(r.app.stderr.file)
	go func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-hangups:
				if hadTerminal && !terminal.Is(r.app.stderr.file) {
					stop()
					return
				}
				_ = r.reload(ctx) // it is in the log
			}
		}
	}()
}
