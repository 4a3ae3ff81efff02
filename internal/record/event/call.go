package event

import (
	"encoding/base64"
	"encoding/json"
	"math"

	"github.com/heddle/heddle/internal/text/clip"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/state"
	"github.com/heddle/heddle/tool"
)

// CallStarted is committed before a call has any effect. Call is its index in the batch.
// As an event's CallUndone, it says that the tool was not entered after all.
type CallStarted struct {
	Call       int    `json:"call"`
	ID         string `json:"id"`
	Name       string `json:"name"`
	Idempotent bool   `json:"idempotent,omitzero"`
}

// CallWaiting is a call that needs an answer.
type CallWaiting struct {
	Call    int          `json:"call"`
	Pending tool.Pending `json:"pending"`
	// Suspended reports that the tool itself asked to wait, and is called again with the answer.
	Suspended bool `json:"suspended,omitzero"`
	// Step names the wait among those of a durable call, which may have several open.
	Step string `json:"step,omitzero"`
	// Offer is the key of the item by which workers find an external call.
	Offer string `json:"offer,omitzero"`
}

// Answered ends the wait of a call.
type Answered struct {
	Call    int          `json:"call"`
	Pending tool.Pending `json:"pending"`
	Answer  tool.Answer  `json:"answer"`
	// Expired reports that nobody answered in time.
	Expired bool `json:"expired,omitzero"`
	// Signal reports that the answer uses up the oldest signal of the wait's name.
	Signal bool `json:"signal,omitzero"`
}

// CallEnded is a call's whole result, with its writes.
type CallEnded struct {
	Call   int              `json:"call"`
	Result model.ToolResult `json:"result"`
	Raw    json.RawMessage  `json:"raw,omitzero"`
	Writes []state.Write    `json:"writes,omitempty"`
	// Guard updates the count of this call's consecutive failures.
	Guard *state.Write `json:"guard,omitzero"`
	Usage model.Usage  `json:"usage,omitzero"`
	// Unknown reports that the call started and may have taken effect.
	Unknown bool `json:"unknown,omitzero"`
	// Direct ends the run after the merge with this result. Tripped ends it because the call failed too often.
	Direct  bool `json:"direct,omitzero"`
	Tripped bool `json:"tripped,omitzero"`
	// Revealed lists the deferred tools that the call found.
	Revealed []string `json:"revealed,omitempty"`
	// Transfer names the agent that the call asked to hand off to. It has succeeded unless the result is an error.
	Transfer string `json:"transfer,omitzero"`
	// Detached is the handle under which the call goes on in the background. The result only says so.
	Detached string `json:"detached,omitzero"`
}

// storedSize is about how many bytes the result takes in a record.
func (c *CallEnded) storedSize() int {
	size := len(c.Raw)
	for _, part := range c.Result.Content {
		_, stored := clip.Storable(part.Text, math.MaxInt)
		if size += stored; part.Image != nil {
			size += base64.StdEncoding.EncodedLen(len(part.Image.Data))
		}
	}
	return size
}

// Merged closes a batch. Its results become one message, unless the run is a workflow.
type Merged struct {
	Message   int             `json:"message"`
	Changes   []state.Change  `json:"changes,omitempty"`
	Conflicts []string        `json:"conflicts,omitempty"`
	Failures  []state.Failure `json:"failures,omitempty"`
	// Cuts shorten the results that are too large to show.
	Cuts []Cut `json:"cuts,omitempty"`
}
