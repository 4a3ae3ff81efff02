// Package transfer has the tool by which a model hands its session to another agent.
package transfer

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/heddle/heddle/internal/text/jsonx"
	"github.com/heddle/heddle/tool"
)

var notInName = regexp.MustCompile(`[^A-Za-z0-9_-]+`)

type arguments struct {
	Reason string `json:"reason,omitempty" jsonschema:"Why you hand over, and what is left to do."`
}

// ToolName returns the name of the tool that hands over to an agent.
func ToolName(agent string) string { return "transfer_to_" + notInName.ReplaceAllString(agent, "_") }

// Tool returns the tool that hands over to an agent. It only gives the result: the engine acts on that.
func Tool(agent, description string) tool.Tool {
	description = fmt.Sprintf("%s\n\nHands the conversation over to the agent %q, which sees all of it and answers from then on.", description, agent)
	t := tool.New(ToolName(agent), strings.TrimSpace(description), func(context.Context, *tool.Call, arguments) (string, error) {
		return fmt.Sprintf("The conversation was handed to the agent %q, which goes on from here.", agent), nil
	})
	t.Idempotent, t.Serial = true, true // so that a second transfer in a batch knows of the first
	return t
}

// Reason returns the reason in a call's arguments, if they have one.
func Reason(written string) string {
	var parsed arguments
	_ = jsonx.Unmarshal([]byte(written), &parsed) // a tool that has taken this one's place may have other arguments
	return parsed.Reason
}
