package engine

import (
	"context"
	"encoding/json"

	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/state"
	"github.com/heddle/heddle/tool"
	"github.com/heddle/heddle/window"
)

// Config is the part of an agent's configuration that a reload replaces. It is immutable.
// Fields without a comment are those of heddle.Options, with the defaults filled in.
type Config struct {
	Workspace string

	Model           model.Model
	Models          map[string]model.Model
	ModelMiddleware []model.Middleware
	ToolChoice      model.ToolChoice
	OutputSchema    json.RawMessage
	Sections        window.Sections
	Sources         []window.Source
	Budget          window.Budget

	Tools           []tool.Tool
	ToolMiddleware  []tool.Middleware
	Policy          tool.Policy
	StrictArguments bool
	DisableGuard    bool
	Slots           []state.Declaration
	Limits          Limits
	Resolve         func(ctx context.Context, meta map[string]string) (*Profile, error)

	// ErrTimeLimit is the cause with which a run is cancelled after Limits.RunTimeout.
	ErrTimeLimit error
	// Catalog is set by [Engine.Compile].
	Catalog *Catalog
}

// Compile gives a configuration its catalog. The error is about the tools.
func (e *Engine) Compile(config Config) (_ *Config, err error) {
	config.Catalog, err = newCatalog(e, config.Tools)
	return &config, err
}

// Config returns the latest configuration. A step uses its view's instead.
func (e *Engine) Config() *Config { return e.Settings.Latest().Config }
