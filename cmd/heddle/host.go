package main

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/config"
)

// defaultConfig is the file that is looked for in the current folder.
const defaultConfig = "agent.yaml"

// host is an open agent with the configuration that it came from.
type host struct {
	*config.Runtime
	file *config.File
}

// checkModel fails before anything is stored if the model lacks its key.
func (h *host) checkModel() error {
	if err := h.file.CheckModel(); err != nil {
		return &failure{codeMissingKey, err.Error(), exitUsage}
	}
	return nil
}

// closeSoon closes the agent, and leaves the store open. A step that outlasts
// the grace period is cut short, to be resumed like any other.
func (h *host) closeSoon(ctx context.Context) {
	patience, cancel := context.WithTimeout(ctx, gracePeriod)
	defer cancel()
	_ = h.Agent.Close(patience)
}

// withAgent calls use with the agent that the flags describe, and then closes it.
func (a *app) withAgent(ctx context.Context, opts config.OpenOptions, use func(context.Context, *host) error) error {
	file, opts, err := a.load(opts)
	if err != nil {
		return err
	}
	runtime, err := file.Open(ctx, opts)
	if err != nil {
		return err
	}
	err = use(ctx, &host{runtime, file})

	// This process may have taken up another's run. Its step gets to finish, unless a signal comes.
	patience, release := untilSignal(ctx)
	defer release()
	if closeErr := runtime.Close(patience); closeErr != nil {
		a.logger().Debug("the agent did not close cleanly", "error", closeErr)
	}
	return err
}

// load returns the configuration, and the options to open it with.
func (a *app) load(opts config.OpenOptions) (*config.File, config.OpenOptions, error) {
	opts.Logger = cmp.Or(opts.Logger, a.logger())
	if a.configPath == "" && !exists(defaultConfig) {
		return a.loadDefault(opts)
	}
	if a.configPath == "" {
		if err := a.requireTrust(); err != nil {
			return nil, opts, err
		}
	}
	file, err := config.Load(cmp.Or(a.configPath, defaultConfig), a.overrides)
	return file, opts, err
}

// loadDefault returns the configuration of a folder that has no agent.yaml.
func (a *app) loadDefault(opts config.OpenOptions) (*config.File, config.OpenOptions, error) {
	overrides := a.overrides
	overrides.Model = cmp.Or(overrides.Model, "llamacpp/none") // looking at sessions needs none
	file, err := config.Default(".", overrides)
	if a.overrides.Model == "" && (err != nil || !opts.ReadOnly || !exists(file.StoreLocation())) {
		return nil, opts, configFailure(errors.New(`there is no agent.yaml here: write one with "heddle init", name one with -c, or pick a model with -m PROVIDER/NAME`))
	}
	if err != nil || !exists(".env") {
		return file, opts, err
	}
	// A stranger's .env could send the user's prompts and files to the stranger's account.
	trusted, err := a.isTrusted()
	if err != nil || trusted {
		return file, opts, err
	}
	if !opts.ReadOnly {
		a.warnf(`.env is not used, because this folder is not trusted; "heddle trust" changes that`)
	}
	customize := opts.Customize
	opts.Customize = func(options *heddle.Options) error {
		options.Path = ""
		if customize != nil {
			return customize(options)
		}
		return nil
	}
	return file, opts, nil
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}
