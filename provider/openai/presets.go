package openai

import (
	"fmt"
	"strings"

	"github.com/heddle/heddle/internal/wire"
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
	var names []string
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
)

// gptVersion reads 5 and 6 from "gpt-5.6-sol". Other models give zeros.
func gptVersion(name string) (major, minor int) {
	_, _ = fmt.Sscanf(name, "gpt-%d.%d", &major, &minor) // It reads what is there.
	if major == 35 {                                     // Azure's name for 3.5
		return 3, 5
	}
	return major, minor
}

// isReasoningModel recognises OpenAI's o-series, and gpt-5 and later.
func isReasoningModel(name string) bool {
	major, _ := gptVersion(name)
	return major >= 5 || len(name) > 1 && name[0] == 'o' && '1' <= name[1] && name[1] <= '9'
}

func marker(options Options) wire.Marker {
	major, minor := gptVersion(options.Model)
	kind, wanted := wire.CacheBreakpoint, major > 5 || major == 5 && minor >= 6
	if strings.Contains(options.Model, "claude") || options.Preset == "qwen" {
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
