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
	host *host

	mu sync.Mutex
	// keyless holds while unfinished runs are left alone, for want of the model's key.
	keyless bool
}

func (r *reloader) reload(ctx context.Context) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	file, err := r.host.Reload(ctx)
	if err != nil {
		r.host.Agent.Logger().Error("the configuration was not reloaded, and the old one stays", "error", err)
		if _, inFiles := errors.AsType[*config.Error](err); inFiles {
			return api.Errorf(heddle.CodeInvalid, "%v", err)
		}
		return err
	}
	for _, warning := range file.Warnings() {
		r.app.warnf("%s", warning)
	}
	r.host.Agent.Logger().Warn("the configuration was reloaded") // a server's log shows no lower level
	if r.keyless && file.CheckModel() == nil {
		err = r.host.Agent.Recover(ctx)
		r.keyless = err != nil
	}
	if jobsErr := r.host.DeclareJobs(ctx); jobsErr != nil {
		r.host.Agent.Logger().Error("the rest was reloaded, but not all of the schedule", "error", jobsErr)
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
