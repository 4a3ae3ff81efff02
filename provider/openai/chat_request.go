package openai

import (
	"crypto/sha256"
	"encoding/base32"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/heddle/heddle/internal/wire"
	"github.com/heddle/heddle/model"
)

const (
	maxChatCallID = 40
	mistralCallID = 9
)

var chatBlocks = blockStyle{
	text:        `{"type":"text","text":`,
	beforeImage: `{"type":"image_url","image_url":{"url":`,
	afterImage:  "}",
}

// chat is the Chat Completions format.
type chat struct{ wire.Params }

func newChat(params wire.Params) wire.Format { return &chat{params} }

func (*chat) Images() wire.Images { return imageRule }

// Prepare demands a named tool of llama-server in the way that it heeds: as the only one.
func (f *chat) Prepare(req *model.Request) {
	if f.Dialect != dialectLlama || req.ToolChoice == model.ToolChoiceNone || req.ToolChoice == model.ToolChoiceRequired {
		return
	}
	if i := slices.IndexFunc(req.Tools, func(tool model.Tool) bool { return tool.Name == string(req.ToolChoice) }); i >= 0 {
		req.Tools, req.ToolChoice = req.Tools[i:i+1], model.ToolChoiceRequired
	}
}

// chatReasoning is the opaque data of a reasoning part.
type chatReasoning struct {
	// Field names the member that the part's text came in and goes back in.
	Field   string         `json:"field,omitzero"`
	Details jsontext.Value `json:"details,omitzero"`
}

func (f *chat) Head(b *wire.Buffer, system string, tools []model.Tool) {
	b.Raw(`{"model":`).Quote(f.Model)
	if len(tools) > 0 {
		b.Raw(`,"tools":[`)
		for _, tool := range tools {
			writeFunction(b.Next().Raw(`{"type":"function","function":{`), tool)
			b.Raw("}}")
		}
		b.Raw("]")
	}
	b.Raw(`,"messages":[`)
	if system != "" {
		chatBlocks.writeSystem(b, system, f.Marker)
	}
}

func (f *chat) Message(b *wire.Buffer, message *model.Message) {
	switch message.Role {
	case model.RoleUser:
		chatBlocks.writeUser(b, message.Parts, f.Marker != "")
	case model.RoleAssistant:
		f.writeReply(b, message)
	case model.RoleTool:
		f.writeResults(b, message)
	}
}

func (f *chat) Snapshot(b *wire.Buffer, text string) {
	chatBlocks.writeUser(b, []model.Part{model.TextPart(text)}, false)
}

func (f *chat) writeReply(b *wire.Buffer, message *model.Message) {
	if wire.HasImage(message.Parts) {
		b.Fail("Chat Completions cannot take an image in a reply")
	}
	b.Raw(`,{"role":"assistant","content":`)
	if text := message.Text(); text != "" {
		b.Quote(text)
	} else {
		b.Raw("null")
	}
	field := f.writeReasoning(b, message.Parts)
	hasCalls := false
	for _, part := range message.Parts {
		if part.Kind != model.KindCall {
			continue
		}
		if !hasCalls {
			b.Raw(`,"tool_calls":[`)
		}
		hasCalls = true
		b.Next().Raw(`{"id":`).Quote(f.callID(part.Call.ID))
		b.Raw(`,"type":"function","function":{"name":`).Quote(wire.Alias(part.Call.Name))
		b.Raw(`,"arguments":`).Quote(part.Call.Arguments).Raw("}")
		if extra, own := f.Own(part); own {
			b.Raw(`,"extra_content":`).Raw(extra)
		}
		b.Raw("}")
	}
	if hasCalls {
		b.Raw("]")
		if f.Dialect == dialectDeepSeek && field != "reasoning_content" && !f.Rules.NoReasoning {
			b.Raw(`,"reasoning_content":""`)
		}
	}
	b.Raw("}")
}

// writeReasoning hands back this server's reasoning, and returns the field that took its text.
func (f *chat) writeReasoning(b *wire.Buffer, parts []model.Part) (field string) {
	for _, part := range parts {
		data, own := f.Own(part)
		if !own || part.Kind != model.KindReasoning {
			continue
		}
		reasoning := wire.Decode[chatReasoning]([]byte(data))
		if reasoning.Field != "" {
			b.Raw(",").Quote(reasoning.Field).Raw(":").Quote(part.Text)
		}
		if reasoning.Details != nil {
			b.Raw(`,"reasoning_details":`).Raw(string(reasoning.Details))
		}
		return reasoning.Field
	}
	return ""
}

// writeResults writes a message for each result. OpenAI takes images only from
// the user, so they follow in a user message, unless the server refuses that.
func (f *chat) writeResults(b *wire.Buffer, message *model.Message) {
	imagesFollow := !f.Merge || f.Dialect == dialectOpenAI
	for _, part := range message.Parts {
		content := wire.LabelledContent(part.Result)
		if imagesFollow && wire.HasImage(content) {
			content = []model.Part{model.TextPart(wire.Paragraphs(content))}
		}
		b.Raw(`,{"role":"tool","tool_call_id":`).Quote(f.callID(part.Result.CallID))
		chatBlocks.writeContent(b.Raw(`,"content":`), content, f.Marker != "")
		b.Raw("}")
	}
	if images := wire.ResultImages(message); images != nil && imagesFollow {
		chatBlocks.writeUser(b, images, true)
	}
}

// callID leaves other servers' ids alone, as some keep data in them.
func (f *chat) callID(id string) string {
	switch {
	case f.Dialect == dialectOpenAI:
		return wire.ShortID(id, maxChatCallID)
	case f.Dialect == dialectMistral && (len(id) != mistralCallID || strings.ContainsFunc(id, notAlphanumeric)):
		sum := sha256.Sum256([]byte(id))
		return base32.StdEncoding.EncodeToString(sum[:])[:mistralCallID]
	}
	return id
}

func notAlphanumeric(r rune) bool {
	return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9')
}

func (f *chat) Fields(settings wire.Settings) (wire.Object, error) {
	fields := commonFields(&f.Params, settings)
	if f.Dialect != dialectMistral { // It reports usage unasked.
		fields.SetRaw("stream_options", `{"include_usage":true}`)
	}
	if settings.Choice != model.ToolChoiceAuto && fields.Get("tool_choice") == nil {
		fields.SetRaw("tool_choice", `{"type":"function","function":{"name":"`+string(settings.Choice)+`"}}`)
	}
	if settings.OutputSchema != "" {
		format, err := outputFormat(settings.OutputSchema)
		if err != nil {
			return nil, err
		}
		if !f.SchemaInPrompt {
			fields.SetRaw("response_format", `{"type":"json_schema","json_schema":`+string(format.JSON())+"}")
		} else if f.Dialect != dialectGroq || !settings.HasTools {
			fields.SetRaw("response_format", `{"type":"json_object"}`)
		}
	}
	limitField := "max_tokens"
	if f.Dialect == dialectOpenAI {
		limitField = "max_completion_tokens"
	}
	fields = finishFields(fields, &f.Params, settings, limitField)
	if string(fields.Get("stream")) != "true" {
		fields.Delete("stream_options")
	}
	return fields, nil
}
