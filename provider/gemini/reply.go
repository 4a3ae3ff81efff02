package gemini

import (
	"bytes"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/heddle/heddle/internal/jsonx"
	"github.com/heddle/heddle/internal/wire"
	"github.com/heddle/heddle/model"
)

// response is an event of a stream, or a whole reply.
type response struct {
	Candidates []struct {
		Index   int `json:"index"`
		Content struct {
			Parts []part `json:"parts"`
		} `json:"content"`
		FinishReason  string `json:"finishReason"`
		FinishMessage string `json:"finishMessage"`
	} `json:"candidates"`
	Feedback struct {
		BlockReason string `json:"blockReason"`
	} `json:"promptFeedback"`
	Usage struct {
		Prompt     int `json:"promptTokenCount"`
		Cached     int `json:"cachedContentTokenCount"`
		Candidates int `json:"candidatesTokenCount"`
		Thoughts   int `json:"thoughtsTokenCount"`
	} `json:"usageMetadata"`
	Error jsontext.Value `json:"error"`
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
	if u := r.Usage; u.Prompt > 0 {
		d.draft.Usage = model.Usage{InputTokens: u.Prompt, CachedTokens: u.Cached, OutputTokens: u.Candidates + u.Thoughts}
	}
	if r.Feedback.BlockReason != "" {
		d.draft.Finish = model.FinishRefused
	}
	for _, candidate := range r.Candidates {
		if candidate.Index != 0 {
			continue
		}
		for i := range candidate.Content.Parts {
			d.readPart(&candidate.Content.Parts[i])
		}
		return d.finish(candidate.FinishReason, candidate.FinishMessage)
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
		d.draft.Write(block, string(p.Call.Args))
	case p.Inline != nil && strings.HasPrefix(p.Inline.MIMEType, "image/") && len(p.Inline.Data) > 0:
		block = d.draft.Add(model.KindImage)
		block.Image = &model.Image{MediaType: p.Inline.MIMEType, Data: p.Inline.Data}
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
	block.Opaque, d.open = p.Signature, nil
	if p.Signature == "" {
		d.open = block
	}
}

func (d *decoder) finish(reason, message string) error {
	switch reason {
	case "", "FINISH_REASON_UNSPECIFIED":
	case "SAFETY", "RECITATION", "LANGUAGE", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII", "MODEL_ARMOR", "ESCALATION",
		"PUP_LIMITED_DISABLED", "IMAGE_SAFETY", "IMAGE_PROHIBITED_CONTENT", "IMAGE_RECITATION":
		d.draft.Finish = model.FinishRefused
	case "MAX_TOKENS", "CONTINUATION":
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
