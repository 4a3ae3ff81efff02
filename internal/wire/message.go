package wire

import (
	"errors"
	"fmt"
	"slices"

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
