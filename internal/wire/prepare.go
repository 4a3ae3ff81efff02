package wire

import (
	"strings"

	"github.com/heddle/heddle/internal/jsonx"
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
	if !prepares && !e.params.CallInPrompt {
		return req
	}
	prepared := *req
	if prepares {
		preparer.Prepare(&prepared)
	}
	if e.params.CallInPrompt {
		askForCall(&prepared)
	}
	return &prepared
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
