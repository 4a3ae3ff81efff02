// Package tokens estimates how many tokens a request takes, without a tokenizer.
// Its reference is OpenAI's o200k encoding.
package tokens

import "github.com/heddle/heddle/model"

// The tokens that a chat format puts around content: roles, markers and separators.
const (
	messageFraming = 4
	callFraming    = 4
	resultFraming  = 4
	toolFraming    = 8
)

// Message estimates a message with its framing. Opaque data is not counted.
func Message(message *model.Message) int {
	if message.Role == model.RoleTool {
		return max(parts(message.Parts), messageFraming) // each result is framed as a message
	}
	return messageFraming + parts(message.Parts)
}

// Tools estimates the definitions of tools.
func Tools(tools []model.Tool) int {
	total := 0
	for _, tool := range tools {
		total += toolFraming + Text(tool.Name) + Text(tool.Description) + Text(string(tool.Parameters))
	}
	return total
}

func parts(list []model.Part) int {
	total := 0
	for _, part := range list {
		switch {
		case part.Call != nil:
			total += callFraming + Text(part.Call.Name) + Text(part.Call.Arguments)
		case part.Result != nil:
			total += resultFraming + parts(part.Result.Content)
		case part.Image != nil:
			total += imageTokens(part.Image)
		default:
			total += Text(part.Text)
		}
	}
	return total
}
