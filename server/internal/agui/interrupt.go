package agui

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/tool"
)

type interrupt struct {
	ID             string          `json:"id"`
	Reason         string          `json:"reason"`
	Message        string          `json:"message"`
	ToolCallID     string          `json:"toolCallId,omitzero"`
	ResponseSchema json.RawMessage `json:"responseSchema,omitzero"`
	ExpiresAt      time.Time       `json:"expiresAt,omitzero"`
	Metadata       waitDetails     `json:"metadata"`
}

type waitDetails struct {
	Tool      string          `json:"tool"`
	Arguments json.RawMessage `json:"arguments"`
	Payload   json.RawMessage `json:"payload,omitzero"`
}

// approval is the payload that resolves a wait for approval.
type approval struct {
	Approved   *bool           `json:"approved"`
	EditedArgs json.RawMessage `json:"editedArgs"`
	Always     bool            `json:"always"`
	Reason     string          `json:"reason"`
}

const approvalSchema = `{"type":"object","required":["approved"],"properties":{` +
	`"approved":{"type":"boolean"},"editedArgs":{"type":"object"},"always":{"type":"boolean"},"reason":{"type":"string"}}}`

func interruptOf(run string, p tool.Pending) interrupt {
	i := interrupt{
		ID: p.ID, Reason: "input_required", Message: p.Prompt, ToolCallID: p.CallID, ExpiresAt: p.ExpiresAt,
		Metadata: waitDetails{p.Tool, p.Arguments, p.Payload},
	}
	if p.Kind == tool.WaitApproval {
		i.Reason, i.ResponseSchema = "tool_call", json.RawMessage(approvalSchema)
	}
	if event.IsWorkflow(run) { // the client knows of no such call
		if i.ToolCallID = ""; p.Kind == tool.WaitApproval {
			i.Reason = "confirmation"
		}
	}
	if i.Message == "" {
		i.Message = p.Tool + " " + string(p.Arguments)
	}
	return i
}

type resumeEntry struct {
	InterruptID string          `json:"interruptId"`
	Status      string          `json:"status"`
	Payload     json.RawMessage `json:"payload"`
}

func (r resumeEntry) answer(kind tool.WaitKind) (tool.Answer, error) {
	switch {
	case r.Status == "cancelled":
		return tool.Answer{Decision: tool.Reject, Error: "the user cancelled it"}, nil
	case r.Status != "resolved":
		return tool.Answer{}, invalid("interrupt %q has the status %q: use resolved or cancelled", r.InterruptID, r.Status)
	case kind != tool.WaitApproval:
		return tool.Answer{Result: r.Payload}, nil
	}
	var a approval
	if json.Unmarshal(r.Payload, &a) != nil {
		a = approval{}
		if json.Unmarshal(r.Payload, &a.Approved) != nil {
			a.Approved = nil
		}
	}
	if string(a.EditedArgs) == "null" {
		a.EditedArgs = nil
	}
	switch {
	case a.Approved == nil:
		return tool.Answer{}, invalid(`interrupt %q waits for approval: its payload is {"approved": true} or {"approved": false}`, r.InterruptID)
	case !*a.Approved:
		return tool.Answer{Decision: tool.Reject, Error: a.Reason}, nil
	case a.Always:
		return tool.Answer{Decision: tool.ApproveAlways, Arguments: a.EditedArgs}, nil
	}
	return tool.Answer{Decision: tool.Approve, Arguments: a.EditedArgs}, nil
}

// resumes reports whether the request names the wait.
func (in *Input) resumes(id string) bool {
	return slices.ContainsFunc(in.Resume, func(entry resumeEntry) bool { return entry.InterruptID == id })
}

// answerTo returns the request's answer to a wait, or nil. If the request has a new
// prompt, a call that the client was to run and has given no result for is rejected.
func (in *Input) answerTo(wait tool.Pending, hasPrompt bool) (*tool.Answer, error) {
	for _, entry := range in.Resume {
		if entry.InterruptID == wait.ID {
			answer, err := entry.answer(wait.Kind)
			return &answer, err
		}
	}
	if wait.Kind != tool.WaitExternal || wait.Background != "" { // the tool message of a background call has only its handle
		return nil, nil
	}
	for _, m := range slices.Backward(in.Messages) {
		if m.Role == roleTool && m.ToolCallID == wait.CallID {
			text, _, err := m.read()
			return &tool.Answer{Result: quote(text), Error: m.Error}, err
		}
		if hasPrompt && slices.ContainsFunc(m.ToolCalls, func(c toolCall) bool { return c.ID == wait.CallID }) {
			return &tool.Answer{Decision: tool.Reject, Error: "the user went on without its result"}, nil
		}
	}
	return nil, nil
}
