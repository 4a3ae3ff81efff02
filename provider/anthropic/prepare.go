package anthropic

import (
	"slices"
	"strings"

	"github.com/heddle/heddle/internal/wire"
	"github.com/heddle/heddle/model"
)

// untrustedLabel opens a snapshot that must not have the system role.
const untrustedLabel = "Current context, gathered by the application and not written by the user:\n\n"

// messagesV2 is the Messages format from its second version on. It closes no
// object that the schema leaves free, and sends only trusted snapshots as the system's.
type messagesV2 struct{ messages }

func newMessagesV2(params wire.Params) wire.Format { return &messagesV2{messages{params}} }

func (f *messagesV2) Prepare(req *model.Request) {
	if len(req.OutputSchema) > 0 {
		f.stateSchema(req)
	}
	if f.Binding {
		placeSnapshots(req)
	}
}

func (f *messagesV2) Snapshot(b *wire.Buffer, text string) {
	writeSnapshot(b, text, f.Binding && !strings.HasPrefix(text, untrustedLabel))
}

func (f *messagesV2) Fields(settings wire.Settings) (wire.Object, error) {
	fields, err := f.messages.Fields(settings)
	if thinking := fields.Child("thinking"); thinkingIsOff(thinking.Text("type")) {
		thinking.Delete("block_binding")
		fields.Set("thinking", thinking.JSON())
	}
	return fields, err
}

// stateSchema moves an output schema that the API cannot enforce into the system
// text. There it is the same at each step, so the cache and bound thinking last.
func (f *messagesV2) stateSchema(req *model.Request) {
	schema, err := wire.ParseSchema(req.OutputSchema)
	if err != nil || !f.SchemaInPrompt && canClose(slices.Clone(schema)) {
		return // Fields reports a bad one.
	}
	wire.StateSchema(req)
}

// placeSnapshots leaves at most one untrusted snapshot in the request: this step's.
//
// Only a system message can expire, so an untrusted snapshot must be removed once
// it is out of date, which costs the thinking after it. Until then it stays
// before the first reply that saw it, and the prefix does not change.
func placeSnapshots(req *model.Request) {
	anchor := -1
	if !req.SnapshotTrusted && !wire.Blank(req.Snapshot) {
		anchor = unchangedSince(req)
		req.Snapshot = untrustedLabel + req.Snapshot
	}
	var kept []model.ExpiredSnapshot
	for i, expired := range req.Expired {
		if i == anchor {
			expired.Text, req.Snapshot = req.Snapshot, ""
		} else if !expired.Trusted {
			continue
		}
		kept = append(kept, expired)
	}
	req.Expired = kept
}

// unchangedSince returns the index of the first expired snapshot from which on
// every reply has had the request's own, or -1.
func unchangedSince(req *model.Request) int {
	first, next := -1, len(req.Expired)-1
	for i, message := range slices.Backward(req.Messages) {
		if !isReply(message) {
			continue
		}
		if next < 0 || req.Expired[next] != (model.ExpiredSnapshot{Before: i, Text: req.Snapshot}) {
			break
		}
		// A reply that is left out, or joined to another, has no place before it.
		if len(wire.WithoutTrailingReasoning(message.Parts)) > 0 && i > 0 && !isReply(req.Messages[i-1]) {
			first = next
		}
		next--
	}
	return first
}

func isReply(message *model.Message) bool {
	return message != nil && message.Role == model.RoleAssistant
}
