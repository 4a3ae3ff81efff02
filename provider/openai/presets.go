package openai

import (
	"fmt"
	"strings"

	"github.com/heddle/heddle/internal/wire"
	"github.com/heddle/heddle/internal/wire/hosting"
	"github.com/heddle/heddle/model/catalog"
	"github.com/heddle/heddle/provider/cloud"
)

// Preset is a well-known server that speaks Chat Completions.
type Preset struct {
	// Name is the value for [Options.Preset].
	Name      string
	BaseURL   string
	APIKeyEnv string
	// KeyOptional is set for servers that usually run on the same machine.
	KeyOptional bool
}

var openAI = Preset{Name: "openai", BaseURL: "https://api.openai.com/v1", APIKeyEnv: "OPENAI_API_KEY"}

// Presets lists the presets, sorted by name.
func Presets() []Preset {
	return []Preset{
		{"deepseek", "https://api.deepseek.com/v1", "DEEPSEEK_API_KEY", false},
		{"groq", "https://api.groq.com/openai/v1", "GROQ_API_KEY", false},
		{"llamacpp", "http://127.0.0.1:8080/v1", "LLAMA_API_KEY", true},
		{"mistral", "https://api.mistral.ai/v1", "MISTRAL_API_KEY", false},
		{"ollama", "http://127.0.0.1:11434/v1", "OLLAMA_API_KEY", true},
		{"openrouter", "https://openrouter.ai/api/v1", "OPENROUTER_API_KEY", false},
		{"qwen", "https://dashscope-intl.aliyuncs.com/compatible-mode/v1", "DASHSCOPE_API_KEY", false},
		{"vllm", "http://127.0.0.1:8000/v1", "VLLM_API_KEY", true},
		{"xai", "https://api.x.ai/v1", "XAI_API_KEY", false},
	}
}

func choosePreset(name string) (Preset, error) {
	if name == "" || name == openAI.Name {
		return openAI, nil
	}
	if hosting.IsCloud(name) {
		return Preset{Name: name}, nil // Its address depends on the other options.
	}
	names := []string{cloud.Azure, cloud.Bedrock}
	for _, preset := range Presets() {
		if preset.Name == name {
			return preset, nil
		}
		names = append(names, preset.Name)
	}
	return openAI, fmt.Errorf("the preset %q is not one of %s", name, strings.Join(names, ", "))
}

// The dialects. With none, a request has only what compatible servers agree on.
const (
	// dialectOpenAI has max_completion_tokens, prompt_cache_key and short call ids.
	dialectOpenAI = "openai"
	// dialectDeepSeek has JSON output without a schema, and wants
	// reasoning_content on every reply that has calls.
	dialectDeepSeek = "deepseek"
	// dialectGroq refuses JSON output together with tools.
	dialectGroq = "groq"
	// dialectLlama ignores a tool choice that names a tool.
	dialectLlama = "llamacpp"
	// dialectMistral has call ids of nine characters and prompt_cache_key, and refuses
	// fields that it does not know and a user's message after a tool's.
	dialectMistral = "mistral"
)

func dialect(options Options, facts catalog.Facts, style Style) string {
	isGPT := facts.Family == catalog.GPT
	switch preset := options.Preset; {
	case atOpenAI(options):
		return dialectOpenAI
	case preset == dialectDeepSeek, preset == dialectGroq, preset == dialectLlama, preset == dialectMistral:
		return preset
	case preset == "" || preset == openAI.Name, preset == cloud.Bedrock:
		if isGPT && len(facts.Efforts) > 0 {
			return dialectOpenAI
		}
	case preset == cloud.Azure:
		if isGPT || style == Responses {
			return dialectOpenAI
		}
	}
	return ""
}

func marker(options Options, facts catalog.Facts) wire.Marker {
	// A gateway, which puts the maker before a model's name, may not know OpenAI's marker.
	kind, wanted := wire.CacheBreakpoint, facts.CacheBreakpoints && !strings.Contains(options.Model, "/")
	if facts.Family == catalog.Claude || options.Preset == "qwen" {
		kind, wanted = wire.CacheControl, options.Preset == "openrouter"
	}
	if options.CacheBreakpoints != nil {
		wanted = *options.CacheBreakpoints
	}
	if !wanted {
		return ""
	}
	return kind
}
