package wire

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/heddle/heddle/model"
)

// checkMessage reports a message that no format could encode whole.
func checkMessage(message *model.Message) error {
	switch {
	case message == nil:
		return errors.New("it is nil")
	case message.Role == model.RoleUser:
		return checkParts(message.Parts, "a user message", model.KindText, model.KindImage)
	case message.Role == model.RoleAssistant:
		return checkParts(message.Parts, "a reply", model.KindText, model.KindImage, model.KindReasoning, model.KindCall)
	case message.Role == model.RoleTool:
		return checkParts(message.Parts, "a tool message", model.KindResult)
	}
	return fmt.Errorf("its role %q is unknown", message.Role)
}

func checkParts(parts []model.Part, owner string, kinds ...model.Kind) error {
	for _, part := range parts {
		switch {
		case !slices.Contains(kinds, part.Kind):
			return fmt.Errorf("%s cannot hold a part of kind %q", owner, part.Kind)
		case part.Kind == model.KindImage && (part.Image == nil || len(part.Image.Data) == 0),
			part.Kind == model.KindCall && part.Call == nil,
			part.Kind == model.KindResult && part.Result == nil:
			return fmt.Errorf("a part of kind %q is empty", part.Kind)
		case part.Kind == model.KindResult:
			if err := checkParts(part.Result.Content, "a tool result", model.KindText, model.KindImage); err != nil {
				return err
			}
		}
	}
	return nil
}

// saysNothing reports whether the parts are only reasoning and white space.
// The APIs refuse such a message.
func saysNothing(parts []model.Part) bool {
	return !slices.ContainsFunc(parts, func(part model.Part) bool {
		return part.Kind != model.KindReasoning && (part.Kind != model.KindText || !Blank(part.Text))
	})
}

func isReply(message *model.Message) bool {
	return message.Role == model.RoleAssistant && !saysNothing(message.Parts)
}

// merge joins neighbouring messages of one side. If there are tool results,
// what the user said becomes part of the last.
func merge(messages []*model.Message) *model.Message {
	said, results := &model.Message{}, &model.Message{Role: model.RoleTool}
	for _, message := range messages {
		if message.Role == model.RoleTool {
			results.Parts = append(results.Parts, message.Parts...)
		} else if !saysNothing(message.Parts) {
			said.Role, said.Parts = message.Role, append(said.Parts, message.Parts...)
		}
	}
	if len(results.Parts) == 0 {
		return said
	}
	last := &results.Parts[len(results.Parts)-1]
	extended := *last.Result
	extended.Content = slices.Concat(extended.Content, said.Parts)
	last.Result = &extended
	return results
}

// UserText returns a user message that holds text.
func UserText(text string) *model.Message {
	return &model.Message{Role: model.RoleUser, Parts: []model.Part{model.TextPart(text)}}
}

// ResultImages returns the images in a tool message, each set under a line that
// names its call, for APIs that take them only from the user.
func ResultImages(message *model.Message) []model.Part {
	var parts []model.Part
	for _, part := range message.Parts {
		if !HasImage(part.Result.Content) {
			continue
		}
		parts = append(parts, model.TextPart("Images returned by call "+part.Result.CallID+":"))
		for _, content := range part.Result.Content {
			if content.Kind == model.KindImage {
				parts = append(parts, content)
			}
		}
	}
	return parts
}

// WithoutTrailingReasoning drops reasoning that led to nothing, as when the
// output limit cut it. The APIs refuse to take that back.
func WithoutTrailingReasoning(parts []model.Part) []model.Part {
	for len(parts) > 0 && saysNothing(parts[len(parts)-1:]) {
		parts = parts[:len(parts)-1]
	}
	return parts
}

// loopLacksThinking reports whether the messages end in a loop of calls without
// reasoning of the endpoint's own, as after a change of provider or a summary.
func (p *Params) loopLacksThinking(messages []*model.Message) (lacks bool) {
	for i, message := range slices.Backward(messages) {
		if !isReply(message) {
			continue
		}
		var calls, thinks bool
		for _, part := range message.Parts {
			_, own := p.Own(part)
			own = own && !p.Rules.dropsReasoning(i)
			calls, thinks = calls || part.Kind == model.KindCall, thinks || own && part.Kind == model.KindReasoning
		}
		if !calls || thinks {
			return lacks && !calls
		}
		lacks = true
	}
	return lacks
}

// LabelledContent returns a result's parts, with text that says so if it is a
// failure, for where an API has no flag for that.
func LabelledContent(result *model.ToolResult) []model.Part {
	const label = "Error"
	if !result.IsError {
		return result.Content
	}
	if len(result.Content) == 0 || result.Content[0].Kind != model.KindText {
		return slices.Concat([]model.Part{model.TextPart(label)}, result.Content)
	}
	text := result.Content[0].Text
	if strings.EqualFold(text[:min(len(text), len(label))], label) {
		return result.Content
	}
	return slices.Concat([]model.Part{model.TextPart(label + ": " + text)}, result.Content[1:])
}
