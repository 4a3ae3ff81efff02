package wire

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/heddle/heddle/internal/text/jsonx"
	"github.com/heddle/heddle/model"
)

const (
	// manyRefused is the number of refused tools that suggests a fault common to
	// all. Most servers name only one tool in each refusal.
	manyRefused = 8
	// probeTokens is the lowest output limit that every API takes.
	probeTokens = 16
)

// plainTool is a tool that any server takes, if it takes tools.
var plainTool = model.Tool{
	Name: "echo", Description: "Repeats a text.",
	Parameters: []byte(`{"type":"object","properties":{"text":{"type":"string"}}}`),
}

// simplifyNamed moves each tool that a refusal names on to its next form.
func (n *negotiation) simplifyNamed(ctx context.Context, named, tools []model.Tool, reason string) (bool, error) {
	forms, dropped := map[string]toolForm{}, 0
	for _, tool := range named {
		form := n.nextForm(tool)
		forms[tool.Name], n.named[tool.Name] = form, true
		if form == leftOut {
			dropped++
			n.reasons[tool.Name] = reason
		}
	}
	// Aliases lose nothing, so every tool that needs them gets them at once.
	for _, form := range slices.Compact(slices.Sorted(maps.Values(forms))) {
		if form == safeKeys || form < leftOut && len(n.named) >= manyRefused {
			for _, tool := range tools {
				if n.nextForm(tool) <= form {
					forms[tool.Name] = max(forms[tool.Name], form)
				}
			}
		}
	}
	if dropped == len(tools) || dropped > 0 && len(n.named) >= manyRefused {
		if ok, err := n.takesTools(ctx); !ok {
			return false, err
		}
	}
	return n.adopt(func(r *Rules) {
		for name, form := range forms {
			r.Tools[name] = form
			delete(n.guessed, name)
		}
	}), nil
}

// simplifyAll answers a refusal of a schema that names no tool. That is weak
// evidence, so the request is first repeated as it is. Then each refusal makes the
// mildest change that is left, to all tools. Last, the refused tools are left out.
func (n *negotiation) simplifyAll(ctx context.Context, tools []model.Tool, reason string) (bool, error) {
	if !n.repeated {
		n.repeated = true
		return true, nil
	}
	byForm := map[toolForm][]string{}
	for _, tool := range tools {
		form := n.nextForm(tool)
		byForm[form] = append(byForm[form], tool.Name)
	}
	mildest := slices.Min(slices.Collect(maps.Keys(byForm)))
	if mildest == leftOut {
		return n.leaveOutRefused(ctx, tools, reason)
	}
	return n.adopt(func(r *Rules) {
		for _, name := range byForm[mildest] {
			if _, known := n.guessed[name]; !known {
				n.guessed[name] = r.Tools[name]
			}
			r.Tools[name] = mildest
		}
	}), nil
}

func (n *negotiation) rulesBeforeGuesses() Rules {
	rules := n.rules.clone()
	maps.Copy(rules.Tools, n.guessed)
	maps.DeleteFunc(rules.Tools, func(_ string, form toolForm) bool { return form == asDeclared })
	return rules
}

// provenRules returns the rules to keep after an answer. Guesses are among them
// only if the server still refuses the tools without them.
func (n *negotiation) provenRules(ctx context.Context) Rules {
	if len(n.guessed) == 0 {
		return n.rules
	}
	before := n.rulesBeforeGuesses()
	if refused, _ := n.probe(ctx, before, before.offered(n.req)...); refused { // A failed probe proves nothing.
		return n.rules
	}
	return before
}

// nextForm returns the first form after a tool's present one that changes more
// than the order of its schema's members.
func (n *negotiation) nextForm(tool model.Tool) toolForm {
	canonical := func(form toolForm) []byte {
		schema, _, _ := form.schema(tool.Parameters) // It has been sent, so it is valid.
		sorted, _ := jsonx.Canonical(schema)
		return sorted
	}
	present := n.rules.Tools[tool.Name]
	sent := canonical(present)
	for form := present + 1; form < leftOut; form++ {
		if !bytes.Equal(sent, canonical(form)) {
			return form
		}
	}
	return leftOut
}

// leaveOutRefused finds the tools that the server refuses in any form and leaves
// them out. The other tools return to the forms that they had before the guesses.
func (n *negotiation) leaveOutRefused(ctx context.Context, tools []model.Tool, reason string) (bool, error) {
	if ok, err := n.takesTools(ctx); !ok {
		return false, err
	}
	refused, err := n.bisect(ctx, tools)
	if len(refused) == 0 || err != nil {
		return false, err
	}
	return n.adopt(func(r *Rules) {
		*r = n.rulesBeforeGuesses()
		clear(n.guessed)
		for _, tool := range refused {
			r.Tools[tool.Name], n.reasons[tool.Name] = leftOut, reason
		}
	}), nil
}

// bisect returns the tools that the server refuses on their own.
func (n *negotiation) bisect(ctx context.Context, tools []model.Tool) ([]model.Tool, error) {
	if refused, err := n.probe(ctx, n.rules, tools...); !refused || err != nil {
		return nil, err
	}
	if len(tools) == 1 {
		return tools, nil
	}
	first, err := n.bisect(ctx, tools[:len(tools)/2])
	if err != nil {
		return nil, err
	}
	second, err := n.bisect(ctx, tools[len(tools)/2:])
	return slices.Concat(first, second), err
}

// takesTools reports whether the server takes any tool. If it does not, its
// refusal is of more use to the caller than an answer without tools.
func (n *negotiation) takesTools(ctx context.Context) (bool, error) {
	if n.tookPlainTool {
		return true, nil
	}
	refused, err := n.probe(ctx, n.rules, plainTool)
	n.tookPlainTool = !refused && err == nil
	return n.tookPlainTool, err
}

// probe reports whether the server refuses the tools, in a request without the history.
func (n *negotiation) probe(ctx context.Context, rules Rules, tools ...model.Tool) (refused bool, err error) {
	client, err := n.client.withRules(rules)
	if err != nil {
		return false, err
	}
	req := &model.Request{Tools: tools, Messages: []*model.Message{UserText("Say OK.")}, MaxTokens: probeTokens, Env: n.req.Env}
	err = client.stream(ctx, req, func(model.Chunk, error) bool { return true })
	failure, ok := errors.AsType[*model.Error](err)
	switch {
	case ok && complaintOf(failure).blamesSchema():
		return true, nil
	case ok && failure.Failure == model.FailureInvalid, errors.Is(err, model.ErrEmptyReply):
		return false, nil // These may come from the probe's low output limit.
	}
	return false, err
}
