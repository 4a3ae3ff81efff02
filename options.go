package heddle

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/heddle/heddle/internal/engine"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/plugin"
	"github.com/heddle/heddle/state"
	"github.com/heddle/heddle/tool"
	"github.com/heddle/heddle/window"
)

// Options configures an [Agent]. The zero value works, though prompts fail until there is a model.
type Options struct {
	// ID separates the agent's sessions and jobs from others in the same store. The default is "default".
	ID string
	// AppVersion names this deploy of the application, such as "1.10" or "2026-03-01". Runs of
	// digits compare as numbers. An older process leaves a newer one's work alone, for [Limits.HandOffWait].
	AppVersion string
	// Path is the project's folder. Its .env file, if any, overlays Env.
	Path string
	// Workspace is the folder that context sources are told of. The default is Path.
	Workspace string
	// Env is what tools and providers see as the environment. The process's own is never changed.
	Env map[string]string
	// Store keeps the sessions. The default keeps them in memory. The agent does not close it.
	Store journal.Store
	// Logger defaults to [slog.Default].
	Logger *slog.Logger

	// Model answers for the sessions that have none of their own.
	Model model.Model
	// Models are those that a session may name in place of Model. See [SessionOptions.Model].
	Models map[string]model.Model
	// ModelMiddleware wraps every request, the first outermost.
	ModelMiddleware []model.Middleware
	// ToolChoice steers the model's calls. One that demands a call holds for a run's first step only.
	ToolChoice model.ToolChoice
	// OutputSchema is the default of [Prompt.OutputSchema].
	OutputSchema json.RawMessage

	// Instruction is the system text, or its slot "instructions" if Sections has system slots.
	Instruction string
	Sections    window.Sections
	Sources     []window.Source
	Budget      window.Budget

	Tools []tool.Tool
	// ToolMiddleware wraps every tool, the first outermost.
	ToolMiddleware []tool.Middleware
	// Policy is asked about every call, also a specialist's, beside the tool's own. The stricter one wins.
	Policy tool.Policy
	// StrictArguments takes each call as the model wrote it. Otherwise a slip that has
	// one meaning, such as "3" for an integer, is mended before any policy sees the call.
	StrictArguments bool
	// DisableGuard lets the model repeat a call without a warning, and a failing one without end.
	DisableGuard bool
	Slots        []state.Declaration
	Retention    Retention
	Limits       Limits
	// Specialists are the other agents that can take over a session, and Handoffs those that this one's model can choose.
	Specialists []Specialist
	Handoffs    []Handoff
	// Resolve gives a session its tenant's model, env, instruction, tools, plugins and limits. It is
	// called as each run starts or resumes, and for each call of the session's children. An error fails
	// the run and discards its prompts, unless it is from [TryLater]. A run with open calls, or a
	// background call, is parked after any error. Resolve must be safe for concurrent use.
	Resolve func(ctx context.Context, meta map[string]string) (Profile, error)

	Plugins []plugin.Plugin
	// PluginSettings is where plugins load and save their settings. The default is Store.
	PluginSettings plugin.Settings
	// Config is the host's own configuration, which [Agent.Config] hands back.
	Config json.RawMessage

	// SetupSession runs each time a session, new or stored, is brought into memory
	// to work. It may change the setup, which holds the agent's values.
	SetupSession func(ctx context.Context, session *Session, setup *SessionSetup) error
	// PrepareSession runs before each run, and again when one resumes. It may call [Session.SetModel].
	PrepareSession func(ctx context.Context, session *Session) error
	// ReleaseSession runs after a session is archived.
	ReleaseSession func(ctx context.Context, sessionID string) error
	// ObserveRun is called as a run starts or resumes. The model, tools and hooks
	// get the context that it returns. Done is told how the run stands when the
	// work stops: terminal, waiting, or active if it was interrupted. The compaction
	// of an idle session is observed too, as a run without an id.
	ObserveRun func(ctx context.Context, run RunInfo) (_ context.Context, done func(Result))

	// TraceOf is given the context of each prompt. What it returns for the prompt that
	// opens a run is stored, and is [RunInfo.Caller] in whichever process works on it.
	TraceOf func(ctx context.Context) Trace

	// Dispatcher hands runs and jobs to a queue. Without one, this process works on them.
	Dispatcher Dispatcher
}

// SessionSetup is what [Options.SetupSession] may replace for one session.
type SessionSetup struct {
	// Instruction is the session's own. While it is empty, the agent's holds.
	Instruction string
	Tools       []tool.Tool
	Sources     []window.Source
	Budget      window.Budget
	// Teardown releases what the hook acquired. It is called once: when the session is
	// evicted, archived or deleted, when the agent closes, or when the setup fails.
	Teardown func()
}

// RunInfo names the run that [Options.ObserveRun] is called for.
type RunInfo struct {
	// RunID is empty when an idle session is compacted.
	AgentID, SessionID, RunID string
	// Resumed reports that the run had started before.
	Resumed bool
	// Caller is what [Options.TraceOf] gave for the run's first prompt.
	Caller Trace
}

// Trace is a place in a distributed trace, as the W3C headers traceparent and tracestate have it.
type Trace struct{ Parent, State string }

// Limits bounds runs and sessions. Zero fields have their defaults.
type Limits struct {
	// Steps is the most that a run takes. The default is 100.
	Steps int
	// Tokens ends a run once it has used as many, in and out. The default is no limit.
	Tokens int
	// RunTimeout ends a run that has worked so long since it started or last
	// resumed. The default is no limit.
	RunTimeout time.Duration
	// ToolTimeout limits the calls of tools that set no timeout. The default is two minutes.
	ToolTimeout time.Duration
	// WaitTimeout rejects a wait that has had no answer for so long. The default is no limit.
	WaitTimeout time.Duration
	// ParallelCalls is how many calls of a batch run at once. The default is 8.
	ParallelCalls int
	// QueuedPrompts is how many prompts may wait in one session's inbox. The default is 256.
	QueuedPrompts int
	// ResultBytes is the most text that is stored of one result. The rest is cut,
	// with a notice. The default is 64 MiB. Large binary data is cut sooner, since it
	// grows when it is stored.
	ResultBytes int
	// IdleSessions is how many sessions stay in memory after their work. The default is 128.
	IdleSessions int
	// OutageWait parks a run whose retries are spent on an outage or a rate limit, and
	// tries it again for up to so long. By default such a run fails.
	OutageWait time.Duration
	// HandOffWait is how long work is left to other processes by one that is older, or
	// lacks its tool or action. It applies with an AppVersion or a Dispatcher. The default is five minutes.
	HandOffWait time.Duration
	// Workers is how many sessions this process works on at once, children aside. The default,
	// and the most, is as many as its limit of file descriptors allows.
	Workers int
	// Handoffs is how often a run's models may hand off after one prompt. Further transfers
	// are refused, and the second of those ends the run. The default is 8.
	Handoffs int
}

// Dispatcher is a queue that spreads work over processes. Package cluster has one.
//
// The interface will not grow: later abilities come as optional interfaces.
type Dispatcher interface {
	// DispatchSession asks for [Session.Work] to be called at or after the given time.
	DispatchSession(ctx context.Context, sessionID string, at time.Time) error
	// DispatchJob asks the same for [Schedule.Fire].
	DispatchJob(ctx context.Context, jobID string, at time.Time) error
}

// withDefaults returns options that share no slice with the caller's.
func (o Options) withDefaults() Options {
	o.ID, o.Workspace = cmp.Or(o.ID, "default"), cmp.Or(o.Workspace, o.Path)
	o.Logger = cmp.Or(o.Logger, slog.Default())
	if o.Store == nil {
		o.Store = journal.NewMemory()
	}
	o.Tools, o.Sources, o.Slots = slices.Clone(o.Tools), slices.Clone(o.Sources), slices.Clone(o.Slots)
	o.ModelMiddleware, o.ToolMiddleware = slices.Clone(o.ModelMiddleware), slices.Clone(o.ToolMiddleware)
	o.Plugins, o.Config, o.Models = slices.Clone(o.Plugins), slices.Clone(o.Config), maps.Clone(o.Models)
	if o.ToolChoice == "auto" { // as the providers' own APIs spell it
		o.ToolChoice = model.ToolChoiceAuto
	}

	l := &o.Limits
	l.Steps, l.ParallelCalls = cmp.Or(l.Steps, 100), cmp.Or(l.ParallelCalls, 8)
	l.ToolTimeout, l.ResultBytes = cmp.Or(l.ToolTimeout, 2*time.Minute), cmp.Or(l.ResultBytes, 64<<20)
	l.QueuedPrompts, l.IdleSessions = cmp.Or(l.QueuedPrompts, 256), cmp.Or(l.IdleSessions, 128)
	l.HandOffWait, l.Handoffs = cmp.Or(l.HandOffWait, 5*time.Minute), cmp.Or(l.Handoffs, 8)
	return o
}

func (o Options) check() error {
	problems := []error{checkID("agent", o.ID), engine.CheckBudget(o.Budget), o.Limits.check(), o.Retention.check(), checkModels(o.Models)}
	if o.AppVersion != "" && checkID("", o.AppVersion) != nil {
		problems = append(problems, errors.New("the app version must have at most 128 printable characters"))
	}
	if _, err := o.Sections.Render(o.Instruction); err != nil {
		problems = append(problems, err)
	}
	declared := map[string]bool{}
	for _, slot := range o.Slots {
		if declared[slot.Name()] {
			problems = append(problems, fmt.Errorf("two slots are named %q", slot.Name()))
		}
		declared[slot.Name()] = true
		problems = append(problems, state.Delete(slot.Name()).Check())
	}
	return errors.Join(problems...)
}

func (l Limits) check() error {
	if min(l.Steps, l.Tokens, l.ParallelCalls, l.QueuedPrompts, l.ResultBytes, l.IdleSessions, l.Workers, l.Handoffs) < 0 ||
		min(l.RunTimeout, l.ToolTimeout, l.WaitTimeout, l.OutageWait, l.HandOffWait) < 0 {
		return errors.New("a limit is negative")
	}
	return nil
}
