package catalog_test

import (
	"reflect"
	"strings"
	"testing"

	"github.com/heddle/heddle/model/catalog"
)

// traits leaves out the facts that differ among providers and among the members of a generation.
func traits(provider, name string) catalog.Facts {
	facts := catalog.Lookup(provider, name)
	facts.Window, facts.MaxOutput, facts.Prices, facts.Successor, facts.Retires = 0, 0, nil, "", catalog.Facts{}.Retires
	return facts
}

func TestSpellingsOfOneModelHaveItsTraits(t *testing.T) {
	for plain, spellings := range map[string][]string{
		"anthropic claude-haiku-4-5": {
			"anthropic claude-haiku-4-5-20251001", "vertex claude-haiku-4-5@20251001", "openrouter anthropic/claude-haiku-4.5:nitro",
			"bedrock us.anthropic.claude-haiku-4-5-20251001-v1:0", "openai databricks-claude-haiku-4-5",
			"bedrock arn:aws:bedrock:us-east-1:123456789012:inference-profile/us-gov.anthropic.claude-haiku-4-5-20251001-v1:0",
		},
		"anthropic claude-sonnet-4-0": {"anthropic claude-sonnet-4-20250514", "anthropic claude-4-sonnet-20250514"},
		"anthropic claude-3-5-haiku":  {"openrouter anthropic/claude-3.5-haiku", "anthropic claude-3-5-haiku-latest"},
		"anthropic claude-opus-5-5":   {"bedrock global.anthropic.claude-opus-5-5", "vertex claude-opus-5-5@default", "anthropic claude-opus-5-5[1m]"},
		"openai gpt-5":                {"openai gpt-5-2025-08-07", "azure GPT-5"},
		"openai gpt-5.4":              {"openrouter openai/gpt-5.4", "azure prod-gpt-5-4", "bedrock openai.gpt-5.4"},
		"openai gpt-4o":               {"openai ft:gpt-4o-2024-08-06:acme::a1b2", "azure gpt-35-turbo", "openai gpt-4-0613"},
		"openai o3":                   {"openai o4-mini-2025-04-16", "openrouter openai/o3"},
		"gemini gemini-2.5-pro":       {"gemini models/gemini-2.5-pro", "vertex publishers/google/models/gemini-2.5-pro-preview-05-06"},
		// These are newer than the catalog.
		"openai gpt-6.2-astra":       {"openai gpt-6.10-astra", "openai gpt-9"},
		"anthropic claude-fable-5-2": {"anthropic claude-opus-9", "anthropic claude-sonnet-9", "anthropic claude-saga-7-1", "openrouter ~anthropic/claude-opus-latest"},
		"gemini gemini-4-neon":       {"gemini gemini-9-xenon"},
	} {
		provider, name, _ := strings.Cut(plain, " ")
		want := traits(provider, name)
		if want.Efforts == nil && !want.NoReasoning && want.MaxThinkingBudget == 0 {
			t.Errorf("nothing is known of %s", plain)
		}
		for _, spelling := range spellings {
			provider, name, _ = strings.Cut(spelling, " ")
			if got := traits(provider, name); !reflect.DeepEqual(got, want) {
				t.Errorf("%s has %+v, but %s has %+v", spelling, got, plain, want)
			}
		}
	}
}

func TestOtherModelsHaveNoTraits(t *testing.T) {
	for _, model := range []string{
		"openai ", "openai my-deployment", "groq openai/gpt-oss-120b", "openai olmo-3", "vllm gpt-5",
		"openai Qwen3.5-27B-Claude-4.6-Opus", "openai qwen3-gpt-5-distill", "openai gemma-gemini-3-pro-GGUF",
	} {
		provider, name, _ := strings.Cut(model, " ")
		if got := traits(provider, name); !reflect.DeepEqual(got, catalog.Facts{}) {
			t.Errorf("%s has %+v", model, got)
		}
	}
}

func TestTheNumberOfAnAliasIsNoVersion(t *testing.T) {
	for numbered, plain := range map[string]string{"gpt-prod-2": "gpt-prod", "claude-team-1": "claude-team", "gemini-eu-1-5": "gemini-eu"} {
		if got, want := catalog.Lookup("azure", numbered), catalog.Lookup("azure", plain); !reflect.DeepEqual(got, want) {
			t.Errorf("%s has %+v, but %s has %+v", numbered, got, plain, want)
		}
	}
}

func TestToolsOnChatCompletions(t *testing.T) {
	// Whether they are refused with no effort given, with none, and with high.
	for name, want := range map[string][3]bool{
		"gpt-4.1":     {false, false, false},
		"gpt-5.2":     {false, false, false},
		"gpt-5.4":     {false, false, true},
		"gpt-5.5":     {false, false, true},
		"gpt-5.5-pro": {true, true, true},
		"gpt-6-luna":  {true, false, true},
		"gpt-6.2-sol": {true, true, true},
	} {
		refusal := catalog.Lookup("azure", name).ChatTools
		if got := [3]bool{refusal.Applies(""), refusal.Applies("none"), refusal.Applies("high")}; got != want {
			t.Errorf("%s: got %v, want %v", name, got, want)
		}
	}
}
