package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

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

	Handoffs []Handoff
	// Specialists is set in the first agent's configuration, and Specialist in each of those.
	Specialists []*Config
	Specialist  Specialist

	// ErrTimeLimit is the cause with which a run is cancelled after Limits.RunTimeout.
	ErrTimeLimit error
	// Catalog is set by [Engine.Compile].
	Catalog *Catalog
	// transfers gives, by a tool's name, the agent that it hands off to.
	transfers map[string]string
}

// Compile gives a configuration, and each of its specialists, a catalog. The error is about the tools and the hand-offs.
func (e *Engine) Compile(config Config) (*Config, error) {
	team := e.Team(&config)
	first, problems := e.compileMember(config, team)
	first.Specialists = nil
	for _, member := range config.Specialists {
		compiled, err := e.compileMember(*member, team)
		if first.Specialists = append(first.Specialists, compiled); err != nil {
			problems = errors.Join(problems, fmt.Errorf("specialist %q: %w", member.Specialist.Name, err))
		}
	}
	return first, problems
}

// Config returns the latest configuration. A step uses its view's instead.
func (e *Engine) Config() *Config { return e.Settings.Latest().Config }
