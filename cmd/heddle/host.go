package main

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/config"
	"github.com/heddle/heddle/internal/api"
)

// defaultConfig is the file that is looked for in the current folder.
const defaultConfig = "agent.yaml"

// host is an open agent with the configuration that it came from.
type host struct {
	*config.Runtime
	file *config.File
}

// checkModel fails before anything is stored if the model lacks its key. The name is one that a session has chosen, or is empty.
func (h *host) checkModel(name string) error {
	if err := h.file.CheckSessionModel(name); err != nil {
		return api.Errorf(codeMissingKey, "%v", err)
	}
	return nil
}

// checkModelOf is checkModel for a stored session.
func (h *host) checkModelOf(ctx context.Context, session *heddle.Session) error {
	info, err := session.Info(ctx)
	if err != nil {
		return err
	}
	return h.checkModel(info.Model)
}

// keepsSessions reports whether another process can take a session up.
func (h *host) keepsSessions() bool { return h.file.Backend() != "none" }

// closeSoon closes the agent, and leaves the store open. A step that outlasts
// the grace period is cut short, to be resumed like any other.
func (h *host) closeSoon(ctx context.Context) {
	patience, cancel := context.WithTimeout(ctx, gracePeriod)
	defer cancel()
	_ = h.Agent.Close(patience)
}

// withAgent calls use with the agent that the flags describe, and then closes it.
func (a *app) withAgent(ctx context.Context, opts config.OpenOptions, use func(context.Context, *host) error) error {
	file, err := a.load(opts.ReadOnly)
	if err != nil {
		return err
	}
	opts.Logger = cmp.Or(opts.Logger, a.logger())
	runtime, err := file.Open(ctx, opts)
	if err != nil {
		return err
	}
	defer a.closePatiently(ctx, runtime.Close)
	return use(ctx, &host{runtime, file})
}

// closePatiently lets steps finish, unless a signal comes. This process may have taken up another's run.
func (a *app) closePatiently(ctx context.Context, closeAgents func(context.Context) error) {
	patience, release := untilSignal(ctx)
	defer release()
	if err := closeAgents(patience); err != nil {
		a.logger().Debug("the agent did not close cleanly", "error", err)
	}
}

// load returns the configuration. If it is only for looking at what is stored, it needs no model.
func (a *app) load(onlyLooking bool) (*config.File, error) {
	if a.configPath == "" && !exists(defaultConfig) {
		return a.loadDefault(onlyLooking)
	}
	if a.configPath == "" {
		if err := a.requireTrust(); err != nil {
			return nil, err
		}
	}
	return config.Load(cmp.Or(a.configPath, defaultConfig), a.overrides)
}

// loadDefault returns the configuration of a folder that has no agent.yaml.
func (a *app) loadDefault(onlyLooking bool) (*config.File, error) {
	overrides := a.overrides
	overrides.Model = cmp.Or(overrides.Model, "llamacpp/none")
	if exists(".env") {
		// A stranger's .env could send the user's prompts and files to the stranger's account.
		trusted, err := isTrusted(".")
		if err != nil {
			return nil, err
		}
		overrides.IgnoreDotEnv = !trusted
	}
	file, err := config.Default(".", overrides)
	if a.overrides.Model == "" && (err != nil || !onlyLooking || !exists(file.StoreLocation())) {
		return nil, configFailure(errors.New(`there is no agent.yaml here: write one with "heddle init", name one with -c, or pick a model with -m PROVIDER/NAME`))
	}
	if overrides.IgnoreDotEnv && !onlyLooking {
		a.warnf(`.env is not used, because this folder is not trusted; "heddle trust" changes that`)
	}
	return file, err
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}
