package client_test

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"iter"
	"maps"
	"path/filepath"
	"slices"
	"testing"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/client"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/plugin"
	"github.com/heddle/heddle/schedule"
	"github.com/heddle/heddle/server"
	"github.com/heddle/heddle/state"
	"github.com/heddle/heddle/store/sqlite"
	"github.com/heddle/heddle/tool"
	"github.com/heddle/heddle/window"
)

// These interfaces are met by package heddle's types and the client's alike, with no adapter.
type (
	anyRun[R any] interface {
		Retry(context.Context) (R, error)
		ID() string
		Stop(context.Context) error
		Wait(context.Context) (heddle.Result, error)
		Result(context.Context) (heddle.Result, error)
		Events(context.Context) iter.Seq2[heddle.Event, error]
	}
	anySession[S any, R anyRun[R]] interface {
		ID() string
		Info(context.Context) (heddle.SessionInfo, error)
		Prompt(context.Context, heddle.Prompt) (R, error)
		Answer(context.Context, string, tool.Answer) (R, error)
		Resume(context.Context) (R, error)
		Run(context.Context, string) (R, error)
		Stop(context.Context) error
		Compact(context.Context) error
		SetContext(context.Context, []window.Contribution) error
		Fork(context.Context, heddle.ForkOptions) (S, error)
		Rename(context.Context, string) error
		Rewind(context.Context, int) (heddle.Rewound, error)
		Edit(context.Context, int, heddle.Prompt) (R, heddle.Rewound, error)
		Regenerate(context.Context, int) (R, heddle.Rewound, error)
		Branches(context.Context) ([]heddle.Branch, error)
		SwitchBranch(context.Context, int) (heddle.Rewound, error)
		Export(context.Context, io.Writer) error
		Messages(context.Context, int) iter.Seq2[heddle.Message, error]
		Steps(context.Context, int) iter.Seq2[heddle.Step, error]
		Timeline(context.Context, int64) iter.Seq2[heddle.Event, error]
		Events(context.Context, int64) iter.Seq2[heddle.Event, error]
	}
	anySessions[S any] interface {
		Create(context.Context, heddle.SessionOptions) (S, error)
		Get(context.Context, string) (S, error)
		Open(context.Context, string) (S, error)
		Import(context.Context, io.Reader, string) (S, error)
		List(context.Context, heddle.ListOptions) (heddle.SessionPage, error)
		Archived(context.Context, heddle.ListOptions) (heddle.SessionPage, error)
		Archive(context.Context, string) error
		Unarchive(context.Context, string) error
		Delete(context.Context, string) error
		CleanArchive(context.Context) ([]string, error)
	}
	anySchedule interface {
		Add(context.Context, schedule.Spec) (schedule.Job, error)
		Get(context.Context, string) (schedule.Job, error)
		List(context.Context, schedule.Query) ([]schedule.Job, error)
		Cancel(context.Context, string) (schedule.Job, error)
		Delete(context.Context, string) error
	}
	anyPlugins interface {
		RunAction(ctx context.Context, plugin, action string, payload json.RawMessage) (json.RawMessage, error)
	}
)

// anySettings takes a context for the client's sake, so the local agent needs [localSettings].
type anySettings interface {
	EnvNames(context.Context) ([]string, error)
	SetEnv(context.Context, map[string]string) error
	PatchEnv(context.Context, map[string]*string) error
	Instruction(context.Context) (string, error)
	SetInstruction(context.Context, string) error
}

type localSettings struct{ *heddle.Agent }

func (l localSettings) EnvNames(context.Context) ([]string, error) {
	return slices.Sorted(maps.Keys(l.Env())), nil
}
func (l localSettings) SetEnv(_ context.Context, env map[string]string) error {
	return l.Agent.SetEnv(env)
}
func (l localSettings) PatchEnv(_ context.Context, patch map[string]*string) error {
	return l.Agent.PatchEnv(patch)
}
func (l localSettings) Instruction(context.Context) (string, error) {
	return l.Agent.Instruction(), nil
}
func (l localSettings) SetInstruction(_ context.Context, text string) error {
	return l.Agent.SetInstruction(text)
}

// subject is one way to use an agent.
type subject[S anySession[S, R], R anyRun[R]] struct {
	sessions anySessions[S]
	schedule anySchedule
	plugins  anyPlugins
	settings anySettings
	explain  func(S, context.Context, int) (heddle.Explanation, error)

	// agent is the one behind it, and release opens its puppet's gate.
	agent   *heddle.Agent
	release func()
}

func TestBehaviour(t *testing.T) {
	t.Run("local", func(t *testing.T) {
		behaviour(t, func(_ *testing.T, a *heddle.Agent) subject[*heddle.Session, *heddle.Run] {
			return subject[*heddle.Session, *heddle.Run]{
				sessions: a.Sessions(), schedule: a.Schedule(), plugins: a.Plugins(), settings: localSettings{a},
				explain: func(s *heddle.Session, ctx context.Context, step int) (heddle.Explanation, error) {
					return s.Explain(ctx, step)
				},
			}
		})
	})
	eachTransport(t, func(t *testing.T, scheme string) {
		behaviour(t, func(t *testing.T, agent *heddle.Agent) subject[*client.Session, *client.Run] {
			addr, _ := serve(t, agent, scheme, server.Options{})
			a := dial(t, scheme, addr, client.Options{})
			return subject[*client.Session, *client.Run]{
				sessions: a.Sessions(), schedule: a.Schedule(), plugins: a.Plugins(), settings: a, explain: (*client.Session).Explain,
			}
		})
	})
}

func behaviour[S anySession[S, R], R anyRun[R]](t *testing.T, connect func(*testing.T, *heddle.Agent) subject[S, R]) {
	for name, test := range map[string]func(subject[S, R], *testing.T, context.Context){
		"streams a reply":        subject[S, R].streamsReply,
		"takes all of a prompt":  subject[S, R].takesWholePrompt,
		"reports a failed run":   subject[S, R].reportsFailedRun,
		"retries a failed run":   subject[S, R].retriesFailedRun,
		"waits for approval":     subject[S, R].waitsForApproval,
		"runs an external tool":  subject[S, R].runsExternalTool,
		"steers, queues, stops":  subject[S, R].steersQueuesAndStops,
		"pushes context":         subject[S, R].pushesContext,
		"reads a long history":   subject[S, R].readsLongHistory,
		"keeps odd ids apart":    subject[S, R].keepsOddIDsApart,
		"lists and archives":     subject[S, R].listsAndArchives,
		"forks and imports":      subject[S, R].forksAndImports,
		"goes back and renames":  subject[S, R].goesBackAndRenames,
		"changes settings":       subject[S, R].changesSettings,
		"runs actions, and jobs": subject[S, R].runsActionsAndJobs,
	} {
		t.Run(name, func(t *testing.T) {
			agent, release := newAgent(t, shop(t))
			s := connect(t, agent)
			s.agent, s.release = agent, release
			test(s, t, within(t))
		})
	}
}

func openStore(t *testing.T) *sqlite.Store {
	store := expect.Value(sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "heddle.db"), sqlite.Options{}))(t)
	t.Cleanup(func() { expect.NoError(t, store.Close()) })
	return store
}

// shop has a tool that needs approval, a slot and a plugin.
func shop(t *testing.T) heddle.Options {
	type item struct {
		Name string `json:"name"`
	}
	cart := state.NewSlot("cart", state.Append[string]())
	buy := tool.New("buy", "Buy an item.", func(_ context.Context, call *tool.Call, in item) (string, error) {
		cart.Write(call, []string{in.Name})
		return in.Name, nil
	})
	buy.Policy = tool.Always(tool.Confirm)
	find := plugin.NewAction("find", "Find an item.", func(_ context.Context, in item) (item, error) {
		if in.Name == "" {
			return in, errors.New("the shelf is empty")
		}
		return in, nil
	})
	return heddle.Options{
		Store: openStore(t), Tools: []tool.Tool{buy}, Slots: []state.Declaration{cart}, Limits: heddle.Limits{QueuedPrompts: 3},
		Plugins: []plugin.Plugin{{Name: "stock", Actions: []plugin.Action{find}}},
	}
}

func coded(code heddle.Code) error { return &heddle.Error{Code: code} }

func asJSON(t *testing.T, value any) string { return string(expect.Value(json.Marshal(value))(t)) }
