package gemini

import (
	"bytes"
	"cmp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/heddle/heddle/internal/text/jsonx"
	"github.com/heddle/heddle/internal/wire"
	"github.com/heddle/heddle/model"
)

// response is an event of a stream, or a whole reply.
type response struct {
	Candidates []candidate       `json:"candidates"`
	Feedback   jsontext.Value    `json:"promptFeedback"`
	Usage      wire.Loose[usage] `json:"usageMetadata"`
	Model      wire.Label        `json:"modelVersion"`
	ID         wire.Label        `json:"responseId"`
	Error      jsontext.Value    `json:"error"`
}

type candidate struct {
	Index   wire.Number `json:"index"`
	Content struct {
		Parts []part `json:"parts"`
	} `json:"content"`
	FinishReason      wire.Label     `json:"finishReason"`
	FinishMessage     wire.Label     `json:"finishMessage"`
	SafetyRatings     jsontext.Value `json:"safetyRatings"`
	ContinuationToken wire.Label     `json:"continuationToken"`
}

type usage struct {
	Prompt     wire.Number `json:"promptTokenCount"`
	Cached     wire.Number `json:"cachedContentTokenCount"`
	Candidates wire.Number `json:"candidatesTokenCount"`
	Thoughts   wire.Number `json:"thoughtsTokenCount"`
}

type part struct {
	Text      string `json:"text"`
	Thought   bool   `json:"thought"`
	Signature string `json:"thoughtSignature"`
	Call      *struct {
		ID   string         `json:"id"`
		Name string         `json:"name"`
		Args jsontext.Value `json:"args"`
	} `json:"functionCall"`
	Inline *struct {
		MIMEType string `json:"mimeType"`
		Data     []byte `json:"data"`
	} `json:"inlineData"`
}

type decoder struct {
	draft    *wire.Draft
	response response // reused for each event
	// open is the unsigned text or reasoning that the next part may continue.
	open *wire.Block
	// token is the latest continuation token, which may come before the finish reason.
	token wire.Label
}

func (*generate) Decoder(draft *wire.Draft) wire.Decoder { return &decoder{draft: draft} }

func (d *decoder) Event(data []byte) error {
	if bytes.HasPrefix(data, []byte("[DONE]")) {
		return nil // Some proxies add it.
	}
	if jsontext.Value(data).Kind() == '[' {
		return d.Whole(data)
	}
	d.response = response{Candidates: d.response.Candidates[:0]}
	r := &d.response
	if err := jsonx.Unmarshal(data, r); err != nil {
		return err
	}
	if wire.IsSet(r.Error) {
		return wire.Classify(0, data)
	}
	d.draft.ServedModel, d.draft.ResponseID = cmp.Or(string(r.Model), d.draft.ServedModel), cmp.Or(string(r.ID), d.draft.ResponseID)
	if u := r.Usage.Value; u.Prompt > 0 || u.Candidates+u.Thoughts > 0 {
		before := d.draft.Usage
		d.draft.Usage = model.Usage{
			InputTokens: cmp.Or(u.Prompt.Count(), before.InputTokens), CachedTokens: cmp.Or(u.Cached.Count(), before.CachedTokens),
			OutputTokens: u.Candidates.Count() + u.Thoughts.Count(), ReasoningTokens: u.Thoughts.Count(),
		}
	}
	if wire.IsSet(r.Feedback) {
		if feedback, _ := wire.ParseObject(r.Feedback); feedback.Text("blockReason") != "" {
			d.draft.Finish, d.draft.StopDetails = model.FinishRefused, r.Feedback
		}
	}
	for _, candidate := range r.Candidates {
		if candidate.Index != 0 {
			continue
		}
		for i := range candidate.Content.Parts {
			d.readPart(&candidate.Content.Parts[i])
		}
		d.token = cmp.Or(candidate.ContinuationToken, d.token)
		return d.finish(&candidate)
	}
	return nil
}

// Whole reads one response, or the list of them that a stream is without SSE.
func (d *decoder) Whole(data []byte) error {
	if jsontext.Value(data).Kind() != '[' {
		return d.Event(data)
	}
	var list []jsontext.Value
	if err := jsonx.Unmarshal(data, &list); err != nil {
		return err
	}
	for _, element := range list {
		if element.Kind() != '{' {
			continue
		}
		if err := d.Event(element); err != nil {
			return err
		}
	}
	return nil
}

// readPart never joins a signed part to another: the signature covers that part alone.
func (d *decoder) readPart(p *part) {
	var block *wire.Block
	switch {
	case p.Call != nil:
		block = d.draft.Add(model.KindCall)
		block.ID, block.Name = p.Call.ID, p.Call.Name
		d.draft.Count(len(block.ID) + len(block.Name))
		d.draft.Write(block, string(p.Call.Args))
	case p.Inline != nil && strings.HasPrefix(p.Inline.MIMEType, "image/") && len(p.Inline.Data) > 0:
		block = d.draft.Add(model.KindImage)
		block.Image = &model.Image{MediaType: p.Inline.MIMEType, Data: p.Inline.Data}
		d.draft.Count(len(p.Inline.MIMEType) + len(p.Inline.Data))
	case p.Text == "" && p.Signature == "":
		return
	default:
		kind := model.KindText
		if p.Thought || p.Text == "" {
			kind = model.KindReasoning
		}
		if block = d.open; block == nil || block.Kind != kind || p.Signature != "" {
			block = d.draft.Add(kind)
		}
		d.draft.Write(block, p.Text)
	}
	d.draft.Count(len(p.Signature))
	block.Opaque, d.open = p.Signature, nil
	if p.Signature == "" {
		d.open = block
	}
}

func (d *decoder) finish(c *candidate) error {
	reason, message := string(c.FinishReason), string(c.FinishMessage)
	switch reason {
	case "", "FINISH_REASON_UNSPECIFIED":
	case "SAFETY", "RECITATION", "LANGUAGE", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII", "MODEL_ARMOR", "ESCALATION",
		"PUP_LIMITED_DISABLED", "IMAGE_SAFETY", "IMAGE_PROHIBITED_CONTENT", "IMAGE_RECITATION":
		details := wire.Object{{Name: "finishReason", Value: wire.Encode(reason)}}
		if message != "" {
			details.Set("finishMessage", wire.Encode(message))
		}
		if wire.IsSet(c.SafetyRatings) {
			details.Set("safetyRatings", c.SafetyRatings)
		}
		d.draft.Finish, d.draft.StopDetails = model.FinishRefused, details.JSON()
	case "CONTINUATION":
		d.draft.Finish = model.FinishLength // Unless it does go on.
		if d.token != "" {
			d.draft.Continuation = wire.Member{Name: "continuationToken", Value: wire.Encode(string(d.token))}
		}
	case "MAX_TOKENS":
		d.draft.Finish = model.FinishLength
	case "MALFORMED_FUNCTION_CALL", "MALFORMED_RESPONSE", "UNEXPECTED_TOOL_CALL", "TOO_MANY_TOOL_CALLS", "OTHER":
		return wire.Unavailable("the server gave up on the reply (%s)", strings.TrimSpace(reason+" "+message))
	case "MISSING_THOUGHT_SIGNATURE":
		return &model.Error{Failure: model.FailureInvalid, Message: strings.TrimSpace(reason + " " + message)}
	default: // STOP, or a compatible server's own word for it.
		d.draft.Finish = model.FinishStop
	}
	return nil
}
