package openai

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/heddle/heddle/internal/text/jsonx"
	"github.com/heddle/heddle/internal/wire"
	"github.com/heddle/heddle/model"
)

type responsesEvent struct {
	Type         string         `json:"type"`
	Delta        arguments      `json:"delta"`
	ItemID       wire.Label     `json:"item_id"`
	OutputIndex  *wire.Number   `json:"output_index"`
	SummaryIndex wire.Number    `json:"summary_index"`
	Item         *outputItem    `json:"item"`
	Response     *response      `json:"response"`
	Error        jsontext.Value `json:"error"`
}

type response struct {
	ID         wire.Label                 `json:"id"`
	Status     wire.Label                 `json:"status"`
	Output     []outputItem               `json:"output"`
	Error      jsontext.Value             `json:"error"`
	Model      wire.Label                 `json:"model"`
	Incomplete jsontext.Value             `json:"incomplete_details"`
	Usage      wire.Loose[responsesUsage] `json:"usage"`
}

type responsesUsage struct {
	Input         wire.Number               `json:"input_tokens"`
	Output        wire.Number               `json:"output_tokens"`
	InputDetails  wire.Loose[inputDetails]  `json:"input_tokens_details"`
	OutputDetails wire.Loose[outputDetails] `json:"output_tokens_details"`
}

type outputItem struct {
	Type      string         `json:"type"`
	ID        string         `json:"id"`
	CallID    string         `json:"call_id"`
	Name      string         `json:"name"`
	Arguments arguments      `json:"arguments"`
	Phase     wire.Label     `json:"phase"`
	Content   []outputText   `json:"content"`
	Summary   []outputText   `json:"summary"`
	Encrypted jsontext.Value `json:"encrypted_content"`
}

type outputText struct {
	Type    string `json:"type"`
	Text    string `json:"text"`
	Refusal string `json:"refusal,omitzero"`
}

// reasoningItem is what goes back of a reasoning item.
type reasoningItem struct {
	Type      string         `json:"type"`
	ID        string         `json:"id,omitzero"`
	Summary   []outputText   `json:"summary"`
	Content   []outputText   `json:"content,omitempty"`
	Encrypted jsontext.Value `json:"encrypted_content,omitempty"`
}

// openItem is an output item and the block that it fills.
type openItem struct {
	*wire.Block
	id    string
	index *wire.Number
}

type responsesDecoder struct {
	draft   *wire.Draft
	event   responsesEvent // reused for each event
	items   []openItem
	refused bool
}

func (*responses) Decoder(draft *wire.Draft) wire.Decoder { return &responsesDecoder{draft: draft} }

func (d *responsesDecoder) Event(data []byte) error {
	if bytes.HasPrefix(data, []byte("[DONE]")) {
		return nil // Some proxies add it. Only the API's own last event shows that the reply is whole.
	}
	d.event = responsesEvent{}
	event := &d.event
	if err := jsonx.Unmarshal(data, event); err != nil {
		return err
	}
	if event.Type == "error" || wire.IsSet(event.Error) {
		return wire.Classify(0, data)
	}
	if event.Response != nil {
		d.draft.ServedModel = cmp.Or(string(event.Response.Model), d.draft.ServedModel)
		d.draft.ResponseID = cmp.Or(string(event.Response.ID), d.draft.ResponseID)
	}
	switch name := strings.TrimPrefix(event.Type, "response."); name {
	case "output_text.delta", "refusal.delta":
		d.refused = d.refused || name == "refusal.delta"
		d.draft.Write(d.block(model.KindText, string(event.ItemID), event.OutputIndex), string(event.Delta))
	case "reasoning_summary_text.delta", "reasoning_text.delta":
		d.draft.Write(d.block(model.KindReasoning, string(event.ItemID), event.OutputIndex), string(event.Delta))
	case "reasoning_summary_part.added":
		if event.SummaryIndex > 0 {
			d.draft.Write(d.block(model.KindReasoning, string(event.ItemID), event.OutputIndex), "\n\n")
		}
	case "function_call_arguments.delta":
		d.draft.Write(d.block(model.KindCall, string(event.ItemID), event.OutputIndex), string(event.Delta))
	case "output_item.added", "output_item.done":
		if event.Item != nil {
			return d.readItem(event.Item, event.OutputIndex, name == "output_item.done")
		}
	case "completed", "incomplete", "failed":
		final := cmp.Or(event.Response, &response{})
		final.Status = cmp.Or(final.Status, wire.Label(name))
		return d.finish(final)
	}
	return nil
}

func (d *responsesDecoder) Whole(data []byte) error {
	var whole response
	if err := jsonx.Unmarshal(data, &whole); err != nil || whole.Output == nil {
		return wire.Classify(0, data)
	}
	d.draft.ServedModel, d.draft.ResponseID = string(whole.Model), string(whole.ID)
	return d.finish(&whole)
}

// block finds an item's block, or adds one. The index decides where there is
// one, because some proxies change an item's id from event to event. llama.cpp
// sends no index, and refers to a call by its call id.
func (d *responsesDecoder) block(kind model.Kind, id string, index *wire.Number) *wire.Block {
	for _, item := range slices.Backward(d.items) {
		same := id == "" || id == item.id || id == item.ID
		if index != nil && item.index != nil {
			same = *index == *item.index
		}
		if same && item.Kind == kind {
			return item.Block
		}
	}
	return d.open(kind, id, index)
}

func (d *responsesDecoder) open(kind model.Kind, id string, index *wire.Number) *wire.Block {
	block := d.draft.Add(kind)
	d.draft.Count(len(id))
	d.items = append(d.items, openItem{block, id, index})
	return block
}

// readItem takes an item's start or end. The end supplies what no delta did.
func (d *responsesDecoder) readItem(item *outputItem, index *wire.Number, done bool) error {
	find := d.open
	if done {
		find = d.block
	}
	var block *wire.Block
	var text string
	switch item.Type {
	case "message":
		block, text = find(model.KindText, item.ID, index), joinOutput(item.Content, "")
		d.draft.Set(&block.Opaque, string(item.Phase))
		d.refused = d.refused || slices.ContainsFunc(item.Content, func(c outputText) bool { return c.Type == "refusal" })
	case "function_call":
		block, text = find(model.KindCall, d.callKey(item), index), string(item.Arguments)
		if block.ID != "" && item.CallID != "" && block.ID != item.CallID {
			block = d.callByID(item, index)
		}
		d.draft.Set(&block.ID, item.CallID)
		d.draft.Set(&block.Name, item.Name)
	case "reasoning":
		block, text = find(model.KindReasoning, item.ID, index), cmp.Or(joinOutput(item.Summary, "\n\n"), joinOutput(item.Content, ""))
		// An item with only an id refers to storage that the request turned off.
		if done && (wire.IsSet(item.Encrypted) || len(item.Content) > 0) {
			data, err := jsonx.Marshal(reasoningItem{item.Type, item.ID, item.Summary, item.Content, item.Encrypted})
			if err != nil {
				return err
			}
			d.draft.Set(&block.Opaque, string(data))
		}
	default:
		return nil
	}
	if rest, continues := strings.CutPrefix(text, block.Text()); done && continues {
		d.draft.Write(block, rest)
	}
	return nil
}

// callKey returns the id by which a call's block is known.
func (d *responsesDecoder) callKey(item *outputItem) string {
	if d.hasCall(item.CallID) {
		return item.CallID
	}
	return item.ID
}

func (d *responsesDecoder) hasCall(callID string) bool {
	return callID != "" && slices.ContainsFunc(d.items, func(open openItem) bool { return open.ID == callID })
}

// callByID tells apart calls that share an index.
func (d *responsesDecoder) callByID(item *outputItem, index *wire.Number) *wire.Block {
	for _, open := range d.items {
		if open.ID == item.CallID {
			return open.Block
		}
	}
	return d.open(model.KindCall, item.ID, index)
}

func joinOutput(parts []outputText, separator string) string {
	texts := make([]string, len(parts))
	for i, part := range parts {
		texts[i] = part.Text + part.Refusal
	}
	return strings.Join(texts, separator)
}

// readUnstreamed takes from the final output what no event carried: all of it,
// or the calls, or their arguments. A call under another id is not a new one.
func (d *responsesDecoder) readUnstreamed(output []outputItem) error {
	streamed := len(d.items) > 0
	streamedCalls := slices.ContainsFunc(d.items, func(open openItem) bool { return open.Kind == model.KindCall })
	for i := range output {
		item, index := &output[i], new(wire.Number(i))
		if streamedCalls && d.hasCall(item.CallID) {
			index = nil // Its id finds it.
		} else if streamedCalls || streamed && item.Type != "function_call" {
			continue
		}
		if err := d.readItem(item, index, true); err != nil {
			return err
		}
	}
	return nil
}

func (d *responsesDecoder) finish(final *response) error {
	if wire.IsSet(final.Error) {
		return wire.Classify(0, final.Error)
	}
	if err := d.readUnstreamed(final.Output); err != nil {
		return err
	}
	usage := final.Usage.Value
	d.draft.Usage = model.Usage{
		InputTokens: usage.Input.Count(), OutputTokens: usage.Output.Count(),
		CachedTokens: usage.InputDetails.Value.Cached.Count(), CacheWriteTokens: usage.InputDetails.Value.CacheWrite.Count(),
		ReasoningTokens: usage.OutputDetails.Value.Reasoning.Count(),
	}
	d.draft.StopDetails = final.Incomplete
	incomplete, _ := wire.ParseObject(final.Incomplete)
	switch {
	case d.refused, incomplete.Text("reason") == "content_filter":
		d.draft.Finish = model.FinishRefused
	case final.Status == "incomplete":
		d.draft.Finish = model.FinishLength
	case final.Status != "completed" && final.Status != "":
		return wire.Unavailable("the response ended as %s", final.Status)
	}
	d.draft.End()
	return nil
}
