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

// fit returns the messages with a note for each image that the API would refuse,
// since an error would come back with every later request. The exception is the
// prompt that is to be answered now, whose sender should hear of it.
func (rule Images) fit(messages []*model.Message, latest *model.Message) []*model.Message {
	hasImage := func(p model.Part) bool {
		return p.Kind == model.KindImage || p.Result != nil && HasImage(p.Result.Content)
	}
	for i, message := range messages {
		if message == latest && message.Role == model.RoleUser || !slices.ContainsFunc(message.Parts, hasImage) {
			continue
		}
		messages = slices.Clone(messages)
		messages[i] = &model.Message{Role: message.Role, Parts: rule.fitParts(message.Parts, false)}
	}
	return messages
}

func (rule Images) fitParts(parts []model.Part, inResult bool) []model.Part {
	parts = slices.Clone(parts)
	for i, part := range parts {
		switch part.Kind {
		case model.KindResult:
			parts[i].Result = new(*part.Result)
			parts[i].Result.Content = rule.fitParts(part.Result.Content, true)
		case model.KindImage:
			problem := rule.typeProblem(part.Image)
			if inResult {
				problem = cmp.Or(problem, rule.sizeProblem(part.Image))
			}
			if problem != "" {
				parts[i] = model.TextPart("[An image is left out: " + problem + ".]")
			}
		}
	}
	return parts
}
