package config

import (
	"strings"

	"github.com/heddle/heddle/internal/wire"
	"github.com/heddle/heddle/internal/wire/hosting"
	"github.com/heddle/heddle/model/catalog"
	"github.com/heddle/heddle/provider/cloud"
)

// wireFormat is the format in which an endpoint's requests are written.
type wireFormat string

const (
	formatChat      wireFormat = "chat_completions"
	formatResponses wireFormat = "responses"
	formatMessages  wireFormat = "messages"
	formatGemini    wireFormat = "gemini"
)

// format returns the format in whose terms the endpoint's extra fields are spelt.
// Where the provider chooses between OpenAI's two, that is Chat Completions.
func (k endpointKeys) format() wireFormat {
	address, _, _ := strings.Cut(k.BaseURL, "?")
	switch address = strings.TrimRight(address, "/"); {
	case k.Provider == "anthropic":
		return formatMessages
	case k.Provider == "gemini":
		return formatGemini
	case k.APIStyle != "":
		return wireFormat(k.APIStyle)
	case hosting.IsCloud(k.Provider) && k.facts(k.Provider, k.Name).Family == catalog.Claude:
		return formatMessages
	case k.Provider == cloud.Vertex:
		return formatGemini
	case strings.HasSuffix(address, "/chat/completions"):
		return formatChat
	case strings.HasSuffix(address, "/responses"), k.BaseURL == "" && k.Provider == "openai", wire.SameHost(k.BaseURL, "https://api.openai.com"):
		return formatResponses
	}
	return formatChat
}
