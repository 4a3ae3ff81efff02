package wire

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/heddle/heddle/model"
)

// Images describes the images that an API takes.
type Images struct {
	Types []string
	// MaxResultBytes, if positive, is the largest that is sent in a tool's result.
	MaxResultBytes int
}

// typeProblem says why the image's type cannot be sent, or returns "".
func (rule Images) typeProblem(image *model.Image) string {
	if slices.Contains(rule.Types, image.MediaType) {
		return ""
	}
	return fmt.Sprintf("an image of type %q cannot be sent; the API takes %s", image.MediaType, strings.Join(rule.Types, ", "))
}

func (rule Images) sizeProblem(image *model.Image) string {
	if rule.MaxResultBytes <= 0 || len(image.Data) <= rule.MaxResultBytes {
		return ""
	}
	return fmt.Sprintf("it has %d bytes, and the limit is %d", len(image.Data), rule.MaxResultBytes)
}

// fitResults returns the messages with a note for each image in a result that the
// API would refuse. Nobody chose what a tool returned, and an error would come
// back with every later request.
func (rule Images) fitResults(messages []*model.Message) []*model.Message {
	for i, message := range messages {
		if message.Role != model.RoleTool || !slices.ContainsFunc(message.Parts, func(p model.Part) bool { return HasImage(p.Result.Content) }) {
			continue
		}
		fitted := &model.Message{Role: message.Role, Parts: slices.Clone(message.Parts)}
		for j, part := range fitted.Parts {
			fitted.Parts[j].Result = rule.fitResult(*part.Result)
		}
		messages = slices.Clone(messages)
		messages[i] = fitted
	}
	return messages
}

func (rule Images) fitResult(result model.ToolResult) *model.ToolResult {
	result.Content = slices.Clone(result.Content)
	for i, part := range result.Content {
		if part.Kind != model.KindImage {
			continue
		}
		if problem := cmp.Or(rule.typeProblem(part.Image), rule.sizeProblem(part.Image)); problem != "" {
			result.Content[i] = model.TextPart("[An image is left out: " + problem + ".]")
		}
	}
	return &result
}
