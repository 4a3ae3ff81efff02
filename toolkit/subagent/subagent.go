// Package subagent lets a model, or a durable tool, hand a task to another agent.
//
// Each call runs a child session and returns its final text, so the child's
// reading and false starts stay out of the parent's context. The child has no
// more permissions than its parent. Its approvals and questions surface on the
// parent, a stop reaches it, its usage adds to the parent's, and after a crash
// both go on from their journals.
package subagent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/plugin"
	"github.com/heddle/heddle/tool"
)

// noTimeout lifts the parent's limit on a call. The child's own limits hold.
const noTimeout = 100 * 365 * 24 * time.Hour

// Child is an agent to which tasks can be handed.
type Child struct {
	// Name is the name of its tool.
	Name string
	// Description tells the parent's model what the child is good for.
	Description string
	// Agent needs an id of its own, and should have the parent's store. It stays
	// the caller's to close.
	Agent *heddle.Agent
	// Policy is asked before a task is handed over.
	Policy tool.Policy
	// Background lets the parent go on while the child works, as [tool.Tool.Background] does.
	Background bool
}

// New returns the plugin "subagents", for one agent, with a tool for each child.
func New(children ...Child) plugin.Plugin {
	t := &team{children: slices.Clone(children)}
	tools := make([]tool.Tool, len(children))
	for i, child := range children {
		description := strings.TrimSpace(child.Description + "\n\nThis hands a task to a sub-agent, and returns its final answer. " +
			"It sees nothing of this conversation and remembers no earlier task.")
		tools[i] = tool.New(child.Name, description, func(ctx context.Context, call *tool.Call, in arguments) (tool.Result, error) {
			return t.delegate(ctx, child, call, in.Task)
		})
		tools[i].Idempotent, tools[i].Timeout, tools[i].Policy, tools[i].Background = true, noTimeout, child.Policy, child.Background
	}
	return plugin.Plugin{Name: "subagents", Description: "Other agents, as tools.", Start: t.start, Tools: tools, Hooks: t.hooks()}
}

type arguments struct {
	Task string `json:"task" jsonschema:"what to do, with all that is needed to do it, and what the answer should hold"`
}

// team is one agent's children.
type team struct {
	children []Child
	parent   *heddle.Agent
	// tasks holds the children of unfinished runs and background calls, by the run's id and the assignment's key.
	tasks plugin.Data[task]
}

// task is a call's child session.
type task struct {
	ParentSession string `json:"parent_session"`
	ParentRun     string `json:"parent_run"`
	ParentCall    string `json:"parent_call"`
	Child         string `json:"child"`
	ChildSession  string `json:"child_session"`
}

func (t *team) start(ctx context.Context, host *plugin.Host) error {
	parent := heddle.AgentFrom(ctx)
	if parent == nil || t.parent != nil {
		return errors.New("the plugin belongs to one agent and starts once: make a new one for each use")
	}
	for _, child := range t.children {
		if child.Agent == nil {
			return fmt.Errorf("sub-agent %q has no agent", child.Name)
		}
		if err := parent.Adopt(child.Agent); err != nil {
			return fmt.Errorf("sub-agent %q: %w", child.Name, err)
		}
	}
	t.parent, t.tasks = parent, plugin.NewData[task](host, "tasks")
	// A crash may have come between the end of a run or a call and its hook.
	if err := t.dismiss(ctx, "", t.callEnded); err != nil && ctx.Err() == nil {
		host.Logger.Warn("could not stop a sub-agent whose parent run has ended", "error", err)
	}
	return nil
}

// hooks stop the children that wait, and so have no call at work that could do it.
func (t *team) hooks() []plugin.Hook {
	return []plugin.Hook{
		plugin.RunEnd.Handle(func(ctx context.Context, end plugin.Ending) error {
			return t.dismiss(ctx, end.RunID+"/", t.callEnded)
		}),
		plugin.BackgroundEnd.Handle(func(ctx context.Context, call *tool.Call) error {
			return t.dismiss(ctx, call.RunID+"/"+call.Key, func(_ context.Context, task task) (bool, error) { return task.ParentCall == call.ID, nil })
		}),
	}
}

// dismiss stops and forgets the tasks under a prefix that are over.
func (t *team) dismiss(ctx context.Context, prefix string, isOver func(context.Context, task) (bool, error)) (problems error) {
	for entry, err := range t.tasks.List(ctx, prefix) {
		over := false
		if err == nil {
			over, err = isOver(ctx, entry.Value)
		}
		if err == nil && over {
			err = t.dismissOne(ctx, entry.Key, entry.Value)
		}
		problems = errors.Join(problems, err)
	}
	return problems
}

func (t *team) dismissOne(ctx context.Context, key string, task task) error {
	if i := slices.IndexFunc(t.children, func(c Child) bool { return c.Name == task.Child }); i >= 0 {
		session, err := t.children[i].Agent.Sessions().Get(ctx, task.ChildSession)
		if err == nil {
			_, err = halt(ctx, session)
		}
		if err != nil && !errors.Is(err, heddle.ErrNotFound) {
			return err
		}
	}
	return t.tasks.Delete(ctx, key)
}

// callEnded reports whether a task's call has ended in the background, or else with its run.
func (t *team) callEnded(ctx context.Context, task task) (bool, error) {
	session, err := t.parent.Sessions().Get(ctx, task.ParentSession)
	if err != nil {
		return false, err
	}
	info, err := session.Info(ctx)
	for _, call := range info.Background {
		if call.RunID == task.ParentRun && call.CallID == task.ParentCall {
			return call.Status == "ended" || call.Status == "cancelled", err
		}
	}
	return info.RunID != task.ParentRun || info.Phase == heddle.PhaseTerminal, err
}
