package config

import "github.com/heddle/heddle/internal/wire"

// wireFormat is the format in which an endpoint's requests are written.
type wireFormat string

const (
	formatChat      wireFormat = "chat_completions"
	formatResponses wireFormat = "responses"
	formatMessages  wireFormat = "messages"
	formatGemini    wireFormat = "gemini"
)

// format returns the format in whose terms the endpoint's extra fields are spelt.
func (k endpointKeys) format() wireFormat {
	switch {
	case k.Provider == "anthropic":
		return formatMessages
	case k.Provider == "gemini":
		return formatGemini
	case k.APIStyle != "":
		return wireFormat(k.APIStyle)
	case k.BaseURL == "" && k.Provider == "openai", wire.SameHost(k.BaseURL, "https://api.openai.com"):
		return formatResponses
	}
	return formatChat
}
