package plugin

import (
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/state"
	"github.com/heddle/heddle/tool"
)

// The points that the agent's loop fires. After a crash a handler may be called
// again for the same thing. The maps and slices in a value are shared: replace
// them, and change none in place.
var (
	// RunInput may rewrite a prompt as a run takes it into the history. The inbox has
	// stored the original by then: to keep text out of the store, use [BeforeStore].
	RunInput = NewPipeline[Input]("run.input")
	// ToolCall may reject a call before it runs. The model reads the reason.
	ToolCall = NewGuard[*tool.Call]("tool.call")
	// ToolResult may rewrite a call's result before it is stored. If a handler changes
	// or removes a part of Content and leaves Raw as it was, Raw is dropped.
	ToolResult = NewPipeline[Outcome]("tool.result")
	// Continue may keep a run going when the model ends its turn without calls.
	Continue = NewPipeline[Continuation]("run.continue")
	// RunEnd is told of a run's end, after that is committed.
	RunEnd = NewEffect[Ending]("run.end")
	// BackgroundEnd is told that a background call has ended or was cancelled, after that is committed.
	BackgroundEnd = NewEffect[*tool.Call]("background.end")
)

var loopPoints = map[string]point{
	RunInput.point.name:      RunInput.point,
	ToolCall.point.name:      ToolCall.point,
	ToolResult.point.name:    ToolResult.point,
	Continue.point.name:      Continue.point,
	Erase.point.name:         Erase.point,
	RunEnd.point.name:        RunEnd.point,
	BeforeStore.point.name:   BeforeStore.point,
	BackgroundEnd.point.name: BackgroundEnd.point,
	RunReply.point.name:      RunReply.point,
}

// Input is the value of [RunInput]. Only a change to Parts has an effect.
type Input struct {
	SessionID string            `json:"session_id"`
	RunID     string            `json:"run_id"`
	Meta      map[string]string `json:"meta,omitempty"`
	Parts     []model.Part      `json:"parts"`
}

// Outcome is the value of [ToolResult]. Only a change to Result has an effect.
type Outcome struct {
	Call   *tool.Call  `json:"call"`
	Result tool.Result `json:"result"`
}

// Continuation is the value of [Continue]. Only a change to Prompt has an effect.
type Continuation struct {
	SessionID string            `json:"session_id"`
	RunID     string            `json:"run_id"`
	Meta      map[string]string `json:"meta,omitempty"`
	State     state.State       `json:"state"`
	// Text is the reply that would end the run.
	Text string `json:"text"`
	// Count is how often this run was already continued.
	Count int `json:"count"`
	// Prompt, if a handler sets it, is sent to the model, and the run goes on.
	Prompt string `json:"prompt,omitzero"`
}

// Ending is the value of [RunEnd].
type Ending struct {
	SessionID string            `json:"session_id"`
	RunID     string            `json:"run_id"`
	Meta      map[string]string `json:"meta,omitempty"`
	// StopReason is a heddle.StopReason, such as "completed".
	StopReason string      `json:"stop_reason"`
	Text       string      `json:"text"`
	State      state.State `json:"state"`
	Usage      model.Usage `json:"usage"`
}
