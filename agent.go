package heddle

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"log/slog"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/heddle/heddle/internal/dotenv"
	"github.com/heddle/heddle/internal/jsonx"
	"github.com/heddle/heddle/internal/pluginhost"
	"github.com/heddle/heddle/internal/scheduler"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/plugin"
)

// Agent makes sessions and owns their background work. It opens no port, and is
// safe for concurrent use.
type Agent struct {
	opts      Options
	store     journal.Store
	log       *slog.Logger
	config    *liveConfig
	tools     *agentTools
	registry  *plugin.Registry
	host      *plugin.Host
	plugins   pluginhost.Control
	schedule  *scheduler.Scheduler
	residents residents
	parents   parents

	// ctx ends when Close runs out of patience.
	ctx    context.Context
	cancel context.CancelCauseFunc
	// open ends when Close starts.
	open context.Context
	shut context.CancelFunc
	// drained is closed when no step runs any more, or Close has left the last behind.
	drained   chan struct{}
	admission sync.Mutex
	workers   sync.WaitGroup
	closeOnce sync.Once
	closeErr  error
}

// New checks the options and returns an agent, whose plugins and schedule start
// in the background.
func New(opts Options) (*Agent, error) {
	opts = opts.withDefaults()
	a := &Agent{opts: opts, store: opts.Store, log: opts.Logger, drained: make(chan struct{})}
	a.residents.agent = a
	env, envErr := initialEnv(opts)
	var toolsErr, schemaErr error
	a.tools, toolsErr = newAgentTools(a)
	a.opts.OutputSchema, schemaErr = outputSchema(opts.OutputSchema)
	if err := errors.Join(jsonx.ErrMaxDepth, opts.check(), envErr, toolsErr, schemaErr); err != nil {
		return nil, errorf(CodeInvalid, "%w", err)
	}
	a.config = newLiveConfig(opts.Instruction, env)
	a.open, a.shut = context.WithCancel(context.Background())
	a.ctx, a.cancel = context.WithCancelCause(context.Background())
	if err := a.startServices(); err != nil {
		a.cancel(ErrClosed)
		return nil, errorf(CodeInvalid, "%w", err)
	}
	return a, nil
}

func initialEnv(opts Options) (map[string]string, error) {
	env := map[string]string{}
	maps.Copy(env, opts.Env)
	if opts.Path != "" {
		file, err := dotenv.Load(filepath.Join(opts.Path, ".env"))
		if err != nil {
			return nil, err
		}
		maps.Copy(env, file)
	}
	return env, checkEnv(env)
}

// ID returns the agent's id.
func (a *Agent) ID() string { return a.opts.ID }

// Config returns a copy of [Options.Config].
func (a *Agent) Config() json.RawMessage { return slices.Clone(a.opts.Config) }

// Logger returns the agent's logger.
func (a *Agent) Logger() *slog.Logger { return a.log }

// Sessions returns the agent's sessions.
func (a *Agent) Sessions() *Sessions { return &Sessions{a} }

// Plugins returns the agent's plugin registry.
func (a *Agent) Plugins() *plugin.Registry { return a.registry }

// PluginHost returns the agent as its plugins see it, with data and settings of its own.
func (a *Agent) PluginHost() *plugin.Host { return a.host }

// Schedule returns the agent's scheduled jobs.
func (a *Agent) Schedule() *Schedule { return &Schedule{a.schedule} }

// Ready waits until each of the first plugins has started or failed. Runs wait
// for that by themselves.
func (a *Agent) Ready(ctx context.Context) error {
	if a.isClosing() {
		return ErrClosed
	}
	return a.plugins.Ready(ctx)
}

// Recover resumes, in the background, every run that an earlier process left
// unfinished, and watches the waits that expire. A server calls it once at start.
func (a *Agent) Recover(ctx context.Context) error {
	for head, err := range a.heads(ctx, journal.Query{Unfinished: true}) {
		if err == nil {
			err = a.wake(ctx, head.ID.Session)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// newID returns a prefix followed by 100 random bits.
func newID(prefix string) string { return prefix + strings.ToLower(rand.Text()[:20]) }
