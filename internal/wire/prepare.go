package wire

import (
	"strings"

	"github.com/heddle/heddle/internal/text/jsonx"
	"github.com/heddle/heddle/model"
)

// Preparer is a [Format] that moves some of a request before it is encoded.
type Preparer interface {
	// Prepare changes the fields of req, but nothing that they refer to.
	Prepare(req *model.Request)
}

// prepare returns req with what the model refuses as a setting put in words.
func (e *encoder) prepare(req *model.Request) *model.Request {
	preparer, prepares := e.format.(Preparer)
	if !prepares && !e.params.CallInPrompt && !e.params.SchemaInSystem {
		return req
	}
	prepared := *req
	if prepares {
		preparer.Prepare(&prepared)
	}
	if e.params.CallInPrompt {
		askForCall(&prepared)
	}
	if e.params.SchemaInSystem {
		StateSchema(&prepared)
	}
	return &prepared
}

// StateSchema moves the output schema to the end of the system text.
func StateSchema(req *model.Request) {
	if schema, err := ParseSchema(req.OutputSchema); err == nil { // Format.Fields reports a bad one.
		sentence := "Give your final answer as JSON alone, with no code fence, that matches this schema: " + string(schema.JSON())
		req.System, req.OutputSchema = strings.TrimSpace(req.System+"\n\n"+sentence), nil
	}
}

// askForCall turns a demand for a call into a sentence after the snapshot.
func askForCall(req *model.Request) {
	choice, err := toolChoice(req)
	if err != nil || choice == model.ToolChoiceAuto || choice == model.ToolChoiceNone {
		return
	}
	sentence := "Call the tool " + string(choice) + " in this reply."
	if req.ToolChoice == model.ToolChoiceRequired {
		sentence = "Call at least one tool in this reply."
	}
	req.ToolChoice, req.Snapshot = model.ToolChoiceAuto, strings.TrimSpace(req.Snapshot+"\n\n"+sentence)
}

// ExtraFields returns an extra body as JSON, whatever Go types it is made of.
func ExtraFields(body map[string]any) Object {
	data, _ := jsonx.Marshal(body) // [New] reports one that is not JSON.
	fields, _ := ParseObject(data)
	return fields
}
