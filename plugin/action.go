package plugin

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/heddle/heddle/internal/text/jsonx"
	"github.com/heddle/heddle/internal/tools/schema"
	"github.com/heddle/heddle/tool"
)

// Action is an operation that the host application, the schedule and the model
// can run by name. [NewAction] makes one of a typed function.
type Action struct {
	// Name follows the rule of [Plugin.Name].
	Name        string `json:"name"`
	Description string `json:"description,omitzero"`
	// Schema is the JSON Schema that a payload must match. Without one, any object does.
	Schema json.RawMessage `json:"schema,omitzero"`
	// ReadOnly declares that the action changes nothing. The model can then run it
	// through plugin_read, which is repeated after a crash.
	ReadOnly bool `json:"read_only,omitzero"`
	// HostOnly keeps the action from the model, which can neither see nor run it.
	HostOnly bool `json:"host_only,omitzero"`
	// Policy is asked, beside the agent's, when the model runs the action. The
	// call's arguments have the members plugin, action and payload.
	Policy tool.Policy `json:"-"`
	// Run gets a payload that matches Schema, and returns JSON or nothing.
	Run func(ctx context.Context, payload json.RawMessage) (json.RawMessage, error) `json:"-"`

	err      error
	compiled *schema.Schema
	// decodes reports what the schema lets through but the Go type cannot hold.
	decodes func(payload json.RawMessage) error
}

// NewAction makes an action of a function. The schema comes from In, a struct,
// as for [tool.New]. Out is encoded by encoding/json.
func NewAction[In, Out any](name, description string, run func(context.Context, In) (Out, error)) Action {
	a := Action{Name: name, Description: description}
	a.Schema, a.err = schema.ForObject[In]()
	a.decodes = func(payload json.RawMessage) error {
		_, err := schema.Decode[In](payload)
		return err
	}
	if run == nil {
		return a
	}
	a.Run = func(ctx context.Context, payload json.RawMessage) (json.RawMessage, error) {
		in, err := schema.Decode[In](payload)
		if err != nil {
			return nil, fmt.Errorf("%w: %w", ErrPayload, err)
		}
		out, err := run(ctx, in)
		if err != nil {
			return nil, err
		}
		return encode(out)
	}
	return a
}

// compile checks the action and prepares its schema.
func (a *Action) compile() (err error) {
	switch {
	case !validName.MatchString(a.Name):
		return errors.New(nameRule)
	case a.err != nil:
		return a.err
	case a.Run == nil:
		return errors.New("it has no function")
	}
	source := a.Schema
	if len(source) == 0 {
		source = json.RawMessage("{}")
	}
	a.compiled, err = schema.Compile(source)
	return err
}

// accept returns the payload to run with, in which nothing or null is {}.
func (a *Action) accept(payload json.RawMessage) (json.RawMessage, error) {
	if payload = bytes.TrimSpace(payload); len(payload) == 0 || string(payload) == "null" {
		payload = json.RawMessage("{}")
	}
	err := jsonx.Check(payload)
	if err == nil && !jsonx.IsObject(payload) {
		err = errors.New("it must be a JSON object")
	}
	if err == nil {
		// With a name given twice, the schema would see one value and a struct a blend of both.
		err = jsonv2.Unmarshal(payload, new(jsontext.Value))
	}
	if err == nil {
		err = a.compiled.Validate(payload)
	}
	if err == nil && a.decodes != nil {
		err = a.decodes(payload)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrPayload, err)
	}
	return payload, nil
}

// action finds the named one among some of the plugin's actions.
func (e *entry) action(among []Action, name string) (*Action, error) {
	names := make([]string, len(among))
	for i := range among {
		if names[i] = among[i].Name; names[i] == name {
			return &among[i], nil
		}
	}
	return nil, fmt.Errorf("%w %q: plugin %q has [%s]", ErrUnknownAction, name, e.Name, strings.Join(names, ", "))
}

func (e *entry) runAction(ctx context.Context, action *Action, payload json.RawMessage) (json.RawMessage, error) {
	var out json.RawMessage
	err := e.call("action "+action.Name, func() error {
		payload, err := action.accept(payload)
		if err != nil {
			return err
		}
		if out, err = action.Run(ctx, payload); err != nil {
			return err
		}
		if len(out) == 0 {
			out = json.RawMessage("null")
		}
		if !json.Valid(out) {
			return errors.New("the result is not JSON")
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return out, nil
}

func (c control) CheckAction(plugin, action string, payload json.RawMessage) error {
	e, _, err := c.lookup(plugin)
	if err != nil {
		return err
	}
	found, err := e.action(e.Actions, action)
	if err != nil {
		return err
	}
	return e.call("action "+action, func() error {
		_, err := found.accept(payload)
		return err
	})
}

// RunAction checks the payload and runs an action, first waiting for a plugin
// that is starting. No policy applies: the caller is the host application. Unless the
// action is ReadOnly it may store its payload, so that passes [BeforeStore] first.
func (r *Registry) RunAction(ctx context.Context, plugin, action string, payload json.RawMessage) (json.RawMessage, error) {
	e, status, err := r.lookup(plugin)
	if err != nil {
		return nil, err
	}
	if status.State == StateStarting && ctx.Value(lifeKey{}) != e {
		if err := wait(ctx, e.started); err != nil {
			return nil, err
		}
	}
	view := r.acquire()
	defer view.Release()
	if e = view.entries.find(plugin); e == nil {
		if status, err = r.Status(plugin); err != nil {
			return nil, err
		}
		return nil, fmt.Errorf("%w: %s", ErrNotReady, status.whyNotReady())
	}
	found, err := e.action(e.Actions, action)
	if err == nil && !found.ReadOnly && r.agent.ScreenPayload != nil {
		payload, err = r.agent.ScreenPayload(ctx, payload)
	}
	if err != nil {
		return nil, err
	}
	return e.runAction(ctx, found, payload)
}

type (
	keyKey  struct{}
	callKey struct{}
)

// WithKey returns a context from which an action reads key with [Key].
func WithKey(ctx context.Context, key string) context.Context {
	return context.WithValue(ctx, keyKey{}, key)
}

// Key returns the idempotency key of the running action, which is the same on
// every attempt: that of a scheduled firing, or of the model's call. Otherwise it
// is what the caller gave [WithKey], or empty.
func Key(ctx context.Context) string {
	key, _ := ctx.Value(keyKey{}).(string)
	return key
}

// CallFrom returns the tool call through which the model runs an action, with
// its session, meta and state. It is nil for any other caller.
func CallFrom(ctx context.Context) *tool.Call {
	call, _ := ctx.Value(callKey{}).(*tool.Call)
	return call
}
