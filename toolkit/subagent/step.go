package subagent

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/plugin"
	"github.com/heddle/heddle/tool"
)

// Delegate is an agent that the durable tools of one other agent can prompt as a step.
// The other agent's model is not told of it.
type Delegate struct{ team *team }

// NewDelegate names an agent, which is as in [Child]. Give its [Delegate.Plugin] to the parent.
func NewDelegate(name string, agent *heddle.Agent) *Delegate {
	return &Delegate{&team{children: []Child{{Name: name, Agent: agent}}}}
}

// Plugin returns the plugin "subagent-NAME". It binds the delegate to the parent's
// permissions, and stops it when the call that prompted it has ended.
func (d *Delegate) Plugin() plugin.Plugin {
	t := d.team
	return plugin.Plugin{Name: "subagent-" + t.children[0].Name, Description: "Another agent, for durable tools.", Start: t.start, Hooks: t.hooks()}
}

// Prompt runs a prompt in a new child session, as a step of a [tool.Tool.Durable] call, and
// returns the final text. After a crash it finds that session, and does not prompt it again.
// The child's waits become the call's, and its usage counts. If it does not complete, the
// error is a [*tool.StepError].
func Prompt(ctx context.Context, call *tool.Call, name string, to *Delegate, prompt heddle.Prompt) (string, error) {
	end, err := to.step(ctx, call, name, prompt, promptAndWait)
	return end.Text, err
}

// Ask is [Prompt] for a T, as in [heddle.Ask].
func Ask[T any](ctx context.Context, call *tool.Call, name string, to *Delegate, prompt heddle.Prompt) (value T, err error) {
	end, err := to.step(ctx, call, name, prompt, func(ctx context.Context, session *heddle.Session, prompt heddle.Prompt) (heddle.Result, error) {
		_, result, err := heddle.Ask[T](ctx, session, prompt)
		return result, err
	})
	if err != nil {
		return value, err
	}
	if err := json.Unmarshal(end.Output, &value); err != nil {
		return value, &tool.StepError{Name: name, Message: fmt.Sprintf("its value is not a %T: %v", value, err)}
	}
	return value, nil
}

// progress is where a child stood at the end of one step.
type progress struct {
	Phase heddle.Phase `json:"phase"`
	// Pending is what it waits for, and Usage what it has spent until then.
	Pending tool.Pending    `json:"pending,omitzero"`
	Usage   model.Usage     `json:"usage,omitzero"`
	Text    string          `json:"text,omitzero"`
	Output  json.RawMessage `json:"output,omitzero"`
	Failure string          `json:"failure,omitzero"`
}

type prompter func(context.Context, *heddle.Session, heddle.Prompt) (heddle.Result, error)

// step follows a child to its end. That takes one more step, "name#2" and so on,
// after each of the child's waits, and whenever the child outlasts a step's timeout.
func (d *Delegate) step(ctx context.Context, call *tool.Call, name string, prompt heddle.Prompt, send prompter) (progress, error) {
	if d.team.parent == nil || d.team.parent.ID() != call.AgentID {
		return progress{}, fmt.Errorf("sub-agent %q is not this agent's: add its Plugin to Options.Plugins", d.team.children[0].Name)
	}
	digest := sha256.Sum256([]byte(name))
	a := assignment{child: d.team.children[0], call: call, key: fmt.Sprintf("%s_%x", call.Key, digest[:10])} // a shorter one may look like a card number
	prompt.IdempotencyKey = a.key
	a.prompt = func(ctx context.Context, session *heddle.Session) (heddle.Result, error) {
		return send(ctx, session, prompt)
	}
	for n, step := 2, name; ; n, step = n+1, fmt.Sprintf("%s#%d", name, n) {
		recorded, err := tool.IdempotentStep(ctx, call, step, func(ctx context.Context, _ string) (tool.Result, error) { return d.advance(ctx, a) })
		var now progress
		if err == nil {
			err = json.Unmarshal(recorded.Raw, &now)
		}
		switch {
		case err != nil:
			return progress{}, err
		case now.Failure != "":
			return progress{}, &tool.StepError{Name: name, Message: now.Failure}
		case now.Phase == heddle.PhaseTerminal:
			return now, nil
		case now.Phase == heddle.PhaseWaiting:
			answer, err := tool.Ask(ctx, call, step, *relay(now.Pending, now.Usage), 0)
			if _, answered := errors.AsType[*tool.StepError](err); err != nil && !answered {
				return progress{}, err
			}
			a.answer, a.relayed = &answer, now.Pending.ID
		}
	}
}

// advance is one step. Its value is a result, so that the usage counts, with a progress as Raw.
func (d *Delegate) advance(ctx context.Context, a assignment) (recorded tool.Result, err error) {
	result, err := d.team.advance(ctx, a)
	now := progress{Phase: result.Phase}
	switch {
	case err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded):
		now.Phase = heddle.PhaseActive
	case err != nil:
		return recorded, err
	case result.Phase == heddle.PhaseWaiting:
		now.Pending, now.Usage = nextWait(result), usageOf(result)
	case result.Error != nil:
		now.Failure, recorded.Usage = failure(result), usageOf(result)
	default:
		now.Text, now.Output, recorded.Usage = result.Text, result.Output, usageOf(result)
	}
	recorded.Raw, err = json.Marshal(now)
	return recorded, err
}
