package openai

import (
	"bytes"
	"cmp"
	"errors"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/heddle/heddle/internal/text/jsonx"
	"github.com/heddle/heddle/internal/wire"
	"github.com/heddle/heddle/model"
)

// chatChunk is an event of a stream, or a whole completion.
type chatChunk struct {
	ID      wire.Label             `json:"id"`
	Object  errorMark              `json:"object"`
	Model   wire.Label             `json:"model"`
	Choices []chatChoice           `json:"choices"`
	Usage   wire.Loose[*chatUsage] `json:"usage"`
	Error   jsontext.Value         `json:"error"`
	Groq    wire.Loose[struct {
		Usage *chatUsage `json:"usage"`
	}] `json:"x_groq"`
}

// errorMark is set by the string "error", with which vLLM labels a flat error.
type errorMark bool

func (m *errorMark) UnmarshalJSON(data []byte) error {
	*m = string(data) == `"error"`
	return nil
}

type chatChoice struct {
	Index        wire.Number            `json:"index"`
	Delta        chatDelta              `json:"delta"`
	Message      *chatDelta             `json:"message"`
	FinishReason wire.Label             `json:"finish_reason"`
	Usage        wire.Loose[*chatUsage] `json:"usage"`
	// Filters is what Azure's content filter found.
	Filters jsontext.Value `json:"content_filter_results"`
	Error   jsontext.Value `json:"error"`
}

type chatDelta struct {
	Content          chatContent                  `json:"content"`
	Refusal          wire.Label                   `json:"refusal"`
	Reasoning        wire.Label                   `json:"reasoning"`
	ReasoningContent wire.Label                   `json:"reasoning_content"`
	ReasoningDetails wire.Loose[[]jsontext.Value] `json:"reasoning_details"`
	ToolCalls        []callFragment               `json:"tool_calls"`
}

// chatContent is a string or, from some servers, a list of text and thinking blocks.
type chatContent struct{ text, thinking string }

func (c *chatContent) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	if kind := decoder.PeekKind(); kind == '"' {
		token, err := decoder.ReadToken()
		if err == nil {
			c.text = token.String()
		}
		return err
	}
	value, err := decoder.ReadValue()
	if err != nil || value.Kind() == 'n' {
		return err
	}
	var blocks []struct {
		Text     string      `json:"text"`
		Thinking chatContent `json:"thinking"`
	}
	if err := cmp.Or(jsonx.Check(value), jsonx.Unmarshal(value, &blocks)); err != nil {
		return err
	}
	for _, block := range blocks {
		c.text += block.Text
		c.thinking += block.Thinking.text
	}
	return nil
}

type chatUsage struct {
	Prompt     wire.Number               `json:"prompt_tokens"`
	Completion wire.Number               `json:"completion_tokens"`
	Total      wire.Number               `json:"total_tokens"`
	Input      wire.Loose[inputDetails]  `json:"prompt_tokens_details"`
	Output     wire.Loose[outputDetails] `json:"completion_tokens_details"`
	CacheHits  wire.Number               `json:"prompt_cache_hit_tokens"` // DeepSeek
	Reasoning  wire.Number               `json:"reasoning_tokens"`        // SGLang
}

// inputDetails and outputDetails break the counts down, in both styles.
type (
	inputDetails struct {
		Cached     wire.Number `json:"cached_tokens"`
		CacheWrite wire.Number `json:"cache_write_tokens"`
	}
	outputDetails struct {
		Reasoning wire.Number `json:"reasoning_tokens"`
	}
)

type chatDecoder struct {
	draft *wire.Draft
	chunk chatChunk // reused for each event

	text, reasoning *wire.Block
	reasoningField  string
	details         reasoningDetails
	calls           chatCalls
	refused         bool
}

func (*chat) Decoder(draft *wire.Draft) wire.Decoder { return &chatDecoder{draft: draft} }

func (d *chatDecoder) Event(data []byte) error {
	if bytes.HasPrefix(data, []byte("[DONE]")) {
		d.draft.End()
		return d.seal()
	}
	d.chunk = chatChunk{Choices: d.chunk.Choices[:0]}
	if err := jsonx.Unmarshal(data, &d.chunk); err != nil {
		return err
	}
	if bool(d.chunk.Object) || wire.IsSet(d.chunk.Error) {
		return wire.Classify(0, data)
	}
	d.draft.ServedModel = cmp.Or(string(d.chunk.Model), d.draft.ServedModel)
	d.draft.ResponseID = cmp.Or(string(d.chunk.ID), d.draft.ResponseID)
	d.readUsage(cmp.Or(d.chunk.Usage.Value, d.chunk.Groq.Value.Usage))
	for i := range d.chunk.Choices {
		if choice := &d.chunk.Choices[i]; choice.Index == 0 {
			if err := d.readChoice(choice); err != nil {
				return err
			}
		}
	}
	if d.draft.Finish != "" {
		return d.seal()
	}
	return nil
}

func (d *chatDecoder) Whole(data []byte) error {
	if object, _ := wire.ParseObject(data); object.Get("choices") == nil {
		return wire.Classify(0, data)
	}
	if err := d.Event(data); err != nil {
		return err
	}
	if len(d.chunk.Choices) > 0 && d.chunk.Choices[0].Message == nil && d.draft.Finish == "" {
		return errors.New("it has no message")
	}
	d.draft.End()
	return d.seal()
}

func (d *chatDecoder) readUsage(usage *chatUsage) {
	if usage == nil || usage.Prompt <= 0 && usage.Completion <= 0 {
		return
	}
	d.draft.Usage = model.Usage{
		InputTokens:      usage.Prompt.Count(),
		CachedTokens:     cmp.Or(usage.Input.Value.Cached, usage.CacheHits).Count(),
		CacheWriteTokens: usage.Input.Value.CacheWrite.Count(),
		OutputTokens:     usage.Completion.Count(),
		ReasoningTokens:  cmp.Or(usage.Output.Value.Reasoning, usage.Reasoning).Count(),
	}
	if usage.Prompt > 0 { // xAI counts reasoning in the total only.
		d.draft.Usage.OutputTokens = max(usage.Completion, usage.Total-usage.Prompt).Count()
	}
}

func (d *chatDecoder) readChoice(choice *chatChoice) error {
	if wire.IsSet(choice.Error) {
		return wire.Classify(0, choice.Error)
	}
	d.readUsage(choice.Usage.Value)
	d.readDelta(&choice.Delta, false)
	// Some servers send a message beside the deltas, whole or empty.
	if choice.Message != nil && d.text == nil && d.reasoning == nil && len(d.calls) == 0 {
		d.readDelta(choice.Message, true)
	}
	switch choice.FinishReason {
	case "":
	case "length", "max_tokens", "model_length":
		d.draft.Finish = model.FinishLength
	case "content_filter", "refusal", "sensitive":
		d.draft.Finish, d.draft.StopDetails = model.FinishRefused, choice.Filters.Clone()
	case wire.WindowExceeded:
		return wire.Overflow(d.draft.Usage.InputTokens)
	case "error", "abort", "network_error", "insufficient_system_resource":
		return wire.Unavailable("the server gave up on the reply (%s)", choice.FinishReason)
	default:
		d.draft.Finish = cmp.Or(d.draft.Finish, model.FinishStop)
	}
	return nil
}

func (d *chatDecoder) readDelta(delta *chatDelta, whole bool) {
	if delta.ReasoningContent != "" {
		d.reasoningField = "reasoning_content"
	} else if delta.Reasoning != "" {
		d.reasoningField = "reasoning"
	}
	reasoning := cmp.Or(string(delta.ReasoningContent), string(delta.Reasoning), delta.Content.thinking)
	if reasoning != "" || len(delta.ReasoningDetails.Value) > 0 {
		if d.reasoning == nil {
			d.reasoning = d.draft.Add(model.KindReasoning)
		}
		d.draft.Write(d.reasoning, cmp.Or(reasoning, d.details.add(d.draft, delta.ReasoningDetails.Value, whole)))
	}
	d.refused = d.refused || delta.Refusal != ""
	if text := delta.Content.text + string(delta.Refusal); text != "" {
		if d.text == nil {
			d.text = d.draft.Add(model.KindText)
		}
		d.draft.Write(d.text, text)
	}
	for i := range delta.ToolCalls {
		d.calls.add(d.draft, &delta.ToolCalls[i], whole)
	}
}

// seal records what is known only when the reply is whole. It may be repeated.
func (d *chatDecoder) seal() error {
	if d.refused {
		d.draft.Finish = model.FinishRefused
	}
	opaque := chatReasoning{Field: d.reasoningField, Details: d.details.json()}
	if opaque.Details != nil && opaque.Field == "reasoning" {
		opaque.Field = "" // It is a copy of the details, for display.
	}
	if opaque.Field == "" && opaque.Details == nil {
		return nil
	}
	data, err := jsonx.Marshal(opaque)
	d.reasoning.Opaque = string(data)
	return err
}
