// Package batch holds the mechanics of running tools: sets of tools with their
// schemas, the order within a batch, one call's execution, and the guard.
package batch

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/heddle/heddle/internal/text/clip"
	"github.com/heddle/heddle/internal/tools/schema"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/tool"
)

// Tool is a tool with its schema compiled.
type Tool struct {
	tool.Tool
	Schema *schema.Schema
}

// Set holds tools by name. It is not changed once it is shared.
type Set map[string]*Tool

var anyObject = json.RawMessage(`{"type":"object","properties":{}}`)

// NewSet checks and compiles tools, and reports all their problems together.
func NewSet(tools []tool.Tool) (Set, error) {
	set := make(Set, len(tools))
	var problems []error
	for _, t := range tools {
		if len(t.Parameters) == 0 {
			t.Parameters = anyObject
		}
		compiled, schemaErr := schema.Compile(t.Parameters)
		switch err := t.Check(); {
		case err != nil:
			problems = append(problems, err)
		case schemaErr != nil:
			problems = append(problems, fmt.Errorf("tool %q: %w", t.Name, schemaErr))
		case set[t.Name] != nil:
			problems = append(problems, fmt.Errorf("two tools are named %q", t.Name))
		default:
			set[t.Name] = &Tool{Tool: t, Schema: compiled}
		}
	}
	return set, errors.Join(problems...)
}

// External returns the tools that definitions declare and the host runs.
func External(definitions []model.Tool) []tool.Tool {
	tools := make([]tool.Tool, len(definitions))
	for i, d := range definitions {
		tools[i] = tool.Tool{Name: d.Name, Description: d.Description, Parameters: d.Parameters}
		tools[i].Idempotent, tools[i].Background, tools[i].Timeout = d.Idempotent, d.Background, time.Duration(d.TimeoutSeconds)*time.Second
		if d.Permission != "" {
			tools[i].Policy = tool.Always(tool.Permission(d.Permission))
		}
	}
	return tools
}

// Names lists the tools in order.
func (s Set) Names() []string { return slices.Sorted(maps.Keys(s)) }

// Clash reports a name that both sets have.
func (s Set) Clash(other Set) error {
	for _, name := range other.Names() {
		if s[name] != nil {
			return fmt.Errorf("two tools are named %q", name)
		}
	}
	return nil
}

// Definitions describes the tools to the model, by name, so that the bytes do
// not depend on the order in which they were added.
func (s Set) Definitions() []model.Tool {
	var definitions []model.Tool
	for _, name := range s.Names() {
		t := s[name]
		definitions = append(definitions, model.Tool{Name: name, Description: clip.Clean(t.Description), Parameters: t.Schema.JSON})
	}
	return definitions
}
