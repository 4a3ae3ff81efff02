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

// callFragment is a piece of a tool call. Servers differ in which members they send.
type callFragment struct {
	Index    *wire.Number `json:"index"`
	ID       wire.Label   `json:"id"`
	Function struct {
		Name      string    `json:"name"`
		Arguments arguments `json:"arguments"`
	} `json:"function"`
	// ExtraContent holds the thought signature at Gemini's compatible endpoint.
	ExtraContent jsontext.Value `json:"extra_content"`
}

// arguments is JSON text in a string or, from some servers, the JSON itself.
type arguments string

func (a *arguments) UnmarshalJSON(data []byte) error {
	if kind := jsontext.Value(data).Kind(); kind == '"' || kind == 'n' {
		return jsonx.Unmarshal(data, (*string)(a))
	}
	*a = arguments(data)
	return nil
}

type chatCall struct {
	*wire.Block
	index *wire.Number
}

type chatCalls []chatCall

// add continues the call that the fragment belongs to, or starts one.
func (calls *chatCalls) add(draft *wire.Draft, fragment *callFragment, whole bool) {
	name, text := fragment.Function.Name, string(fragment.Function.Arguments)
	var call *wire.Block
	if !whole {
		call = calls.continuedBy(fragment)
	}
	if call == nil {
		if fragment.ID == "" && name == "" && text == "" {
			return
		}
		call = draft.Add(model.KindCall)
		*calls = append(*calls, chatCall{call, fragment.Index})
	}
	draft.Set(&call.ID, cmp.Or(call.ID, string(fragment.ID)))
	if name != call.Name { // A name may be repeated, or come in pieces.
		draft.Set(&call.Name, call.Name+name)
	}
	if wire.IsSet(fragment.ExtraContent) {
		draft.Set(&call.Opaque, string(fragment.ExtraContent))
	}
	draft.Write(call, text)
}

func (calls chatCalls) continuedBy(fragment *callFragment) *wire.Block {
	var open *wire.Block
	for _, call := range slices.Backward(calls) {
		if fragment.Index != nil && call.index != nil && *fragment.Index != *call.index {
			continue
		}
		if fragment.ID != "" && string(fragment.ID) == call.ID {
			return call.Block
		}
		open = cmp.Or(open, call.Block)
	}
	name := fragment.Function.Name
	switch {
	case open == nil:
		return nil
	case fragment.ID != "" && open.ID != "":
		// Another id is another call, unless the server mints one for each piece.
		if name != "" || fragment.Function.Arguments == "" || isWhole(open) {
			return nil
		}
	case name != "" && open.Name != "" && (open.ID == "" || name != open.Name) && isWhole(open):
		return nil // Without ids, only a name after whole arguments shows a new call.
	}
	return open
}

func isWhole(call *wire.Block) bool {
	text := strings.TrimSpace(call.Text())
	return strings.HasSuffix(text, "}") && jsonx.Check([]byte(text)) == nil
}

// reasoningDetails rebuilds OpenRouter's reasoning blocks, which stream in
// pieces but are signed, and must go back, whole.
type reasoningDetails []*reasoningDetail

type reasoningDetail struct {
	members wire.Object
	// field names the member that streams, if any, and text collects it.
	field string
	text  strings.Builder
}

// add takes the pieces of one delta and returns their readable text.
func (details *reasoningDetails) add(draft *wire.Draft, pieces []jsontext.Value, whole bool) (text string) {
	for _, raw := range pieces {
		piece, err := wire.ParseObject(raw)
		if err != nil {
			continue
		}
		field := ""
		if kind := piece.Text("type"); kind == "reasoning.text" || kind == "reasoning.summary" {
			field = strings.TrimPrefix(kind, "reasoning.")
		}
		if n := len(*details); whole || n == 0 || !(*details)[n-1].continuedBy(piece, field) {
			*details = append(*details, &reasoningDetail{field: field})
			draft.Count(len(raw))
		}
		detail := (*details)[len(*details)-1]
		for _, member := range piece {
			if held := detail.members.Get(member.Name); wire.IsSet(member.Value) || held == nil {
				if member.Name != field {
					draft.Count(len(member.Value) - len(held))
				}
				detail.members.Set(member.Name, member.Value)
			}
		}
		if field != "" {
			added := piece.Text(field)
			detail.text.WriteString(added)
			draft.Count(len(added))
			text += added
		}
	}
	return text
}

func (d *reasoningDetail) continuedBy(piece wire.Object, field string) bool {
	signed := wire.IsSet(d.members.Get("signature"))
	return field != "" && field == d.field && bytes.Equal(piece.Get("index"), d.members.Get("index")) &&
		(!signed || piece.Text(field) == "")
}

func (details reasoningDetails) json() jsontext.Value {
	if len(details) == 0 {
		return nil
	}
	list := make([]jsontext.Value, len(details))
	for i, detail := range details {
		if detail.text.Len() > 0 {
			detail.members.Set(detail.field, wire.Encode(detail.text.String()))
		}
		list[i] = detail.members.JSON()
	}
	return wire.Encode(list)
}
