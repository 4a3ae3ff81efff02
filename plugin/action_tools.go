package plugin

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/heddle/heddle/tool"
)

const (
	readTool = "plugin_read"
	callTool = "plugin_call"

	requestSchema = `{"type":"object","properties":{` +
		`"plugin":{"type":"string"},"action":{"type":"string"},` +
		`"payload":{"type":"object","description":"The action's input, as its schema describes it."}` +
		`},"additionalProperties":false`
)

// request is the arguments of both tools.
type request struct {
	Plugin  string          `json:"plugin"`
	Action  string          `json:"action"`
	Payload json.RawMessage `json:"payload"`
}

// catalog is the plugins of one view that offer the model actions.
type catalog roster

// offered returns the actions that the model may know of.
func (e *entry) offered() []Action {
	return slices.DeleteFunc(slices.Clone(e.Actions), func(a Action) bool { return a.HostOnly })
}

// actionTools returns the tools through which the model reaches the plugins' actions.
func actionTools(entries roster) []tool.Tool {
	c := catalog(slices.DeleteFunc(slices.Clone(entries), func(e *entry) bool { return len(e.offered()) == 0 }))
	if len(c) == 0 {
		return nil
	}
	return []tool.Tool{{
		Name: readTool,
		Description: "Without an action, describe one plugin's actions, or all, with their payload schemas. " +
			"With an action that is read-only, run it. The plugins and their actions:" + c.summary(),
		Parameters: json.RawMessage(requestSchema + `}`),
		Idempotent: true,
		Run:        c.run,
		Policy:     c.policy,
		Preview:    preview,
	}, {
		Name:        callTool,
		Description: "Run a plugin's action. Look up its payload schema with " + readTool + " first.",
		Parameters:  json.RawMessage(requestSchema + `,"required":["plugin","action"]}`),
		Run:         c.run,
		Policy:      c.policy,
		Preview:     preview,
	}}
}

func (c catalog) summary() string {
	var text strings.Builder
	for _, e := range c {
		actions := e.offered()
		names := make([]string, len(actions))
		for i, action := range actions {
			if names[i] = action.Name; action.ReadOnly {
				names[i] += " (read-only)"
			}
		}
		fmt.Fprintf(&text, "\n- %s: %s.", e.Name, strings.Join(names, ", "))
		if e.Description != "" {
			text.WriteString(" " + e.Description)
		}
	}
	return text.String()
}

// route finds what a call names. The action is nil for a request to describe,
// and so is the plugin for a request to describe all.
func (c catalog) route(call *tool.Call) (*entry, *Action, json.RawMessage, error) {
	var req request
	if err := json.Unmarshal(call.Arguments, &req); err != nil {
		return nil, nil, nil, fmt.Errorf("invalid arguments: %w", err)
	}
	reads := call.Name == readTool
	e := roster(c).find(req.Plugin)
	if reads && req.Action == "" && (e != nil || req.Plugin == "") {
		return e, nil, nil, nil
	}
	if e == nil {
		return nil, nil, nil, fmt.Errorf("%w %q; these have actions:%s", ErrUnknownPlugin, req.Plugin, c.summary())
	}
	action, err := e.action(e.offered(), req.Action)
	if err == nil && reads && !action.ReadOnly {
		err = fmt.Errorf("action %q is not read-only: run it with %s, or leave out the action to see its schema", req.Action, callTool)
	}
	return e, action, req.Payload, err
}

// policy allows a call that cannot run, so that the model reads what is wrong
// with it and nobody is asked to approve it.
func (c catalog) policy(ctx context.Context, call *tool.Call) (tool.Permission, error) {
	e, action, payload, err := c.route(call)
	if err != nil || action == nil || action.Policy == nil {
		return tool.Allow, nil
	}
	permission := tool.Allow
	err = e.call("policy of action "+action.Name, func() (err error) {
		if _, invalid := action.accept(payload); invalid == nil {
			permission, err = action.Policy(ctx, call)
		}
		return err
	})
	if err != nil {
		return tool.Deny, err
	}
	return permission, nil
}

func (c catalog) run(ctx context.Context, call *tool.Call) (tool.Result, error) {
	e, action, payload, err := c.route(call)
	switch {
	case err != nil:
		return tool.Result{}, err
	case e == nil:
		return c.describe(ctx)
	case action == nil:
		return catalog{e}.describe(ctx)
	}
	out, err := e.runAction(context.WithValue(WithKey(ctx, call.Key), callKey{}, call), action, payload)
	if err != nil {
		return tool.Result{}, err
	}
	text := string(out)
	_ = json.Unmarshal(out, &text) // a JSON string is shown unquoted, and all else as it is
	return tool.Text(text), nil
}

func (c catalog) describe(ctx context.Context) (tool.Result, error) {
	type description struct {
		Name        string `json:"plugin"`
		Description string `json:"description,omitzero"`
		Availability
		Actions []Action `json:"actions"`
	}
	all := make([]description, len(c))
	for i, e := range c {
		all[i] = description{e.Name, e.Description, e.availability(ctx), e.offered()}
	}
	text, err := encode(all)
	return tool.Text(string(text)), err
}

func preview(_ context.Context, call *tool.Call) string {
	var req request
	if json.Unmarshal(call.Arguments, &req) != nil || req.Action == "" {
		return ""
	}
	return strings.TrimSpace(fmt.Sprintf("%s.%s %s", req.Plugin, req.Action, req.Payload))
}
