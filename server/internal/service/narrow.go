package service

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/api"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/server/auth"
	"github.com/heddle/heddle/state"
	"github.com/heddle/heddle/tool"
)

// narrow refuses parameters that the caller may not send, and adds who the caller is.
func (a *Access) narrow(ctx context.Context, in any) error {
	switch in := in.(type) {
	case *api.AnswerParams:
		return a.narrowAnswer(ctx, in)
	case *api.SignalParams:
		return a.narrowSignal(in)
	}
	if !a.isUser() {
		return nil
	}
	switch in := in.(type) {
	case *api.CreateParams:
		return a.narrowCreate(ctx, &in.SessionOptions)
	case *api.ListParams:
		return a.narrowList(in)
	case *api.PromptParams:
		return a.CheckPrompt(in.Local())
	case *api.EditParams:
		return a.CheckPrompt(in.Local())
	case *api.CallParams:
		return a.checkWorkflow(in.Local())
	default:
		return nil
	}
}

func (a *Access) narrowCreate(ctx context.Context, in *api.SessionOptions) (err error) {
	open, opts := a.gate.open, in.Local()
	if opts.Instruction != "" && !open.Instruction {
		return notOpen("the instruction", "instruction")
	}
	if opts.Tools != nil {
		return forbidden("a user cannot choose among the agent's tools")
	}
	if err := cmp.Or(a.checkTools(opts.ExternalTools), a.checkMeta(opts.Meta), onlyFields(opts, "ID", "Meta", "Instruction", "Model", "ExternalTools")); err != nil {
		return err
	}
	in.Meta = a.owner().stamp(in.Meta)
	in.ID, err = a.newID(ctx, in.ID)
	return err
}

// narrowList refuses to filter by meta that the user cannot see, which would show it.
func (a *Access) narrowList(in *api.ListParams) error {
	err := a.checkMeta(in.Meta)
	in.Meta = a.owner().stamp(in.Meta)
	return err
}

func (a *Access) checkMeta(meta map[string]string) error {
	own := a.owner().stamp(nil)
	for _, key := range slices.Sorted(maps.Keys(meta)) {
		switch {
		case key != metaUser && key != metaTenant:
			if !listed(a.gate.open.Meta, key) {
				return notOpen(quoted("the meta", key), "meta")
			}
		case own[key] == "" || meta[key] != own[key]:
			return forbidden("the meta %q comes from the user's token", key)
		}
	}
	return nil
}

// CheckPrompt refuses a prompt that holds what is not open to the caller.
func (a *Access) CheckPrompt(prompt heddle.Prompt) error {
	if !a.isUser() {
		return nil
	}
	if prompt.Background != "" {
		if err := a.CheckBackground(); err != nil {
			return err
		}
	}
	for key := range prompt.State.All() {
		if err := a.checkState(key); err != nil {
			return err
		}
	}
	if err := a.checkTools(prompt.ExternalTools); err != nil {
		return err
	}
	return onlyFields(prompt, "Text", "Images", "Background", "State", "OutputSchema", "ExternalTools", "FollowUp", "RejectWaits", "IdempotencyKey")
}

func (a *Access) checkWorkflow(workflow heddle.Workflow) error {
	if !listed(a.gate.open.Workflows, workflow.Tool) {
		return notOpen(quoted("the workflow", workflow.Tool), "workflows")
	}
	for key := range workflow.State.All() {
		if err := a.checkState(key); err != nil {
			return err
		}
	}
	return onlyFields(workflow, "Tool", "Arguments", "State", "IdempotencyKey")
}

func (a *Access) narrowSignal(in *api.SignalParams) error {
	if a.caller.Name != "" {
		in.By = a.caller.Name
	}
	if a.isUser() && !listed(a.gate.open.Signals, in.Name) {
		return notOpen(quoted("the signal", in.Name), "signals")
	}
	return nil
}

// CheckBackground reports whether the caller may give the model text other than their own messages.
func (a *Access) CheckBackground() error {
	if a.isUser() && !a.gate.open.Background {
		return notOpen("background, context and system messages", "background")
	}
	return nil
}

// WithoutReadOnly drops the keys that the caller can see but not set, for a protocol whose clients send back what they saw.
func (a *Access) WithoutReadOnly(s state.State) state.State {
	if !a.isUser() {
		return s
	}
	return keepKeys(s, func(key string) bool { return listed(a.gate.open.State, key) || !listed(a.gate.open.ReadState, key) })
}

func (a *Access) checkState(key string) error {
	if !listed(a.gate.open.State, key) || key == state.KeyToolGuard {
		return notOpen(quoted("the state", key), "state")
	}
	return nil
}

func (a *Access) checkTools(tools []model.Tool) error {
	for _, t := range tools {
		if !listed(a.gate.open.Tools, t.Name) {
			return notOpen(quoted("the tool", t.Name), "tools")
		}
	}
	return nil
}

func (a *Access) narrowAnswer(ctx context.Context, in *api.AnswerParams) error {
	if a.caller.Name != "" {
		in.By = a.caller.Name
	}
	switch {
	case a.isUser() && in.Claim != "":
		return forbidden("a user cannot answer under a claim")
	case a.caller.Role == auth.Operator:
		return nil
	case a.caller.Role == auth.Worker && in.Wait:
		return forbidden("a worker cannot wait for a run's result")
	case a.caller.Role == auth.Worker && in.Claim == "":
		return forbidden("a worker answers only the calls that it has claimed, so its answer needs the claim")
	case a.caller.Role == auth.Worker:
		return nil // the session takes the answer only if that claim holds the wait
	}
	session, err := a.gate.sessions.Get(ctx, in.SessionID)
	if err != nil {
		return err
	}
	info, err := session.Info(ctx)
	if err != nil {
		return err
	}
	if at := slices.IndexFunc(info.Pending, func(p tool.Pending) bool { return p.ID == in.PendingID }); at >= 0 {
		return a.checkAnswer(info.Pending[at], in.Local())
	}
	// An empty answer ends no wait, and gets the error that says what became of this one.
	in.AnswerRequest = api.AnswerRequest{}
	return nil
}

// Sign returns the answer to an open wait with the caller's name on it, if it is theirs to give.
func (a *Access) Sign(wait tool.Pending, answer tool.Answer) (tool.Answer, error) {
	answer.By = a.caller.Name
	return answer, a.checkAnswer(wait, answer)
}

func (a *Access) checkAnswer(wait tool.Pending, answer tool.Answer) error {
	switch {
	case !a.MayAnswer(wait):
		return a.notTheirs(wait)
	case !a.isUser():
		return nil
	case answer.Arguments != nil:
		return forbidden("a user cannot change the arguments of a call")
	}
	for _, write := range answer.Writes {
		if err := a.checkState(write.Key); err != nil {
			return err
		}
	}
	return onlyFields(answer, "Decision", "Result", "Error", "Writes", "By")
}

// MayAnswer reports whether a wait is the caller's to answer.
func (a *Access) MayAnswer(wait tool.Pending) bool {
	switch a.caller.Role {
	case auth.User:
		return wait.Kind == tool.WaitQuestion ||
			wait.Kind == tool.WaitApproval && listed(a.gate.open.Approve, wait.Tool) ||
			wait.Kind == tool.WaitExternal && listed(a.gate.open.Tools, wait.Tool) ||
			wait.Kind == tool.WaitSignal && listed(a.gate.open.Signals, wait.Name)
	default:
		return a.caller.Role == auth.Operator
	}
}

func (a *Access) notTheirs(wait tool.Pending) error {
	switch {
	case a.isUser() && wait.Kind == tool.WaitApproval:
		return notOpen(quoted("the approval of", wait.Tool), "approve")
	case a.isUser() && wait.Kind == tool.WaitExternal:
		return notOpen(quoted("the tool", wait.Tool), "tools")
	case a.isUser() && wait.Kind == tool.WaitSignal:
		return notOpen("this signal", "signals")
	default:
		return forbidden("a %s cannot answer a wait of the kind %s", roleName(a.caller.Role), wait.Kind)
	}
}

// onlyFields refuses a struct that has any other field set. So a field that is
// added later stays the operator's until it is named.
func onlyFields[T any](value T, names ...string) error {
	for field, v := range reflect.ValueOf(value).Fields() {
		if !v.IsZero() && !slices.Contains(names, field.Name) {
			return forbidden("a user cannot set %s", field.Name)
		}
	}
	return nil
}

// listed reports whether a name is among those that the operator has listed.
func listed(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		start, open := strings.CutSuffix(pattern, "*")
		return pattern == name || open && strings.HasPrefix(name, start)
	})
}

func quoted(what, name string) string { return fmt.Sprintf("%s %.100q", what, name) }

func notOpen(what, key string) error {
	return forbidden("the operator has not opened %s to users, which auth.users.%s does", what, key)
}
