package screen

import (
	"encoding/json"
	"slices"

	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/plugin"
	"github.com/heddle/heddle/state"
	"github.com/heddle/heddle/tool"
	"github.com/heddle/heddle/window"
)

// This file walks the public types. No walk changes what it is given.

// each returns a copy of values, each of which has been edited.
func each[T any](values []T, edit func(*T)) []T {
	values = slices.Clone(values)
	for i := range values {
		edit(&values[i])
	}
	return values
}

// edited returns an edited copy of what value points to, or nil.
func edited[T any](value *T, edit func(*T)) *T {
	if value == nil {
		return nil
	}
	value = new(*value)
	edit(value)
	return value
}

func (s *Screen) parts(kind plugin.ContentKind, parts []model.Part) []model.Part {
	return each(s.Calls(parts), func(part *model.Part) {
		s.image(kind, part.Image)
		if text := s.Text(kind, part.Text); text != part.Text {
			part.Text, part.Opaque = text, nil // opaque data signs the old text, and may hold a copy of it
		}
	})
}

// Calls walks the arguments of the calls among parts.
func (s *Screen) Calls(parts []model.Part) []model.Part {
	return each(parts, func(part *model.Part) {
		part.Call = edited(part.Call, func(call *model.ToolCall) {
			call.Arguments = string(s.JSON(plugin.ContentArguments, json.RawMessage(call.Arguments)))
		})
	})
}

// Result walks a tool's result.
func (s *Screen) Result(result tool.Result) tool.Result {
	result.Content, result.Raw = s.parts(plugin.ContentResult, result.Content), s.JSON(plugin.ContentResult, result.Raw)
	return result
}

// Writes walks what a call writes to the state.
func (s *Screen) Writes(writes []state.Write) []state.Write {
	return each(writes, func(w *state.Write) { w.Key, w.Value = s.Fixed(w.Key), s.JSON(plugin.ContentState, w.Value) })
}

func (s *Screen) changes(changes []state.Change) []state.Change {
	return each(changes, func(c *state.Change) { c.Key, c.Value = s.Fixed(c.Key), s.JSON(plugin.ContentState, c.Value) })
}

func (s *Screen) state(values state.State) state.State {
	changed := map[string]any{}
	for key, value := range values.All() {
		if s.Fixed(key); key == state.KeyToolGuard {
			continue
		}
		if answer := s.JSON(plugin.ContentState, value); !slices.Equal(answer, value) {
			changed[key] = answer
		}
	}
	values, _ = values.SetMany(changed) // the values are still JSON
	return values
}

// Contributions walks those that are not trusted.
func (s *Screen) Contributions(contributions []window.Contribution) []window.Contribution {
	return each(contributions, func(c *window.Contribution) {
		if !c.Trusted {
			c.Key, c.Text = s.Fixed(c.Key), s.Text(plugin.ContentContext, c.Text)
		}
	})
}

// Answer walks the answer to a wait.
func (s *Screen) Answer(a tool.Answer) tool.Answer {
	a.Result, a.Error = s.JSON(plugin.ContentAnswer, a.Result), s.Text(plugin.ContentAnswer, a.Error)
	a.Arguments, a.Writes, a.By = s.JSON(plugin.ContentArguments, a.Arguments), s.Writes(a.Writes), s.Fixed(a.By)
	return a
}

func (s *Screen) pending(p tool.Pending) tool.Pending {
	p.Prompt, p.Payload = s.Text(plugin.ContentResult, p.Prompt), s.JSON(plugin.ContentResult, p.Payload)
	p.Arguments, p.Name = s.JSON(plugin.ContentArguments, p.Arguments), s.Fixed(p.Name)
	return p
}

func (s *Screen) tools(tools []model.Tool) {
	for _, t := range tools {
		s.Fixed(t.Name)
		s.Fixed(t.Description)
		s.JSON(plugin.ContentFixed, t.Parameters)
	}
}

// Payload walks the payload of an action. The session that it names is not rewritten.
func (s *Screen) Payload(payload json.RawMessage) json.RawMessage {
	s.keep(plugin.ContentArguments, s.Fixed(SessionIn(payload)))
	return s.JSON(plugin.ContentArguments, payload)
}

// SessionIn returns the session_id of an action's payload, or "".
func SessionIn(payload json.RawMessage) string {
	var target struct {
		SessionID string `json:"session_id"`
	}
	_ = json.Unmarshal(payload, &target) // a payload need not have one
	return target.SessionID
}
