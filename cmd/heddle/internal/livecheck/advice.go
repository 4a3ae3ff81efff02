package livecheck

import (
	"errors"
	"net/http"
	"regexp"

	"github.com/heddle/heddle/model"
)

const (
	adviceKey       = "Check the key, and that model.api_key_env names the variable that holds it."
	adviceQuota     = "Add credit or raise the account's spending limit. model.fallbacks names models to use meanwhile."
	adviceRateLimit = "Try again later. If it recurs, raise model.max_retries or add model.fallbacks."
	adviceWindow    = "Give the server a larger context window, and set compaction.input_budget_tokens below it."
	adviceAddress   = "Check that the server runs at model.base_url. If it is only slow, raise model.idle_timeout_seconds."
	adviceOutage    = "The server's log may say why. If it passes, raise model.max_retries or add model.fallbacks."
	adviceNotFound  = "Check model.name, model.api_style and model.base_url, which for most servers ends in /v1."
	adviceRequest   = "Check model.name and model.extra_body, where null removes a field that the server refuses."

	adviceOutputLimit = "Raise model.max_tokens."
	adviceThinkLess   = "If the model only thinks, lower model.reasoning_effort."
	adviceDeclined    = "Check the deployment's content filter, or add model.fallbacks."

	adviceTools = "Choose a model that was trained on tools, and turn them on in the server: " +
		"llama-server needs --jinja and a chat template with tools, and vLLM --enable-auto-tool-choice and --tool-call-parser."
	adviceCallParser = "Give the server this model's own format for calls: --chat-template-file for llama-server, " +
		"--tool-call-parser for vLLM. If it has that, choose a larger model."
	adviceForceCall = "Set model.tool_choice: required, which forces a call in each run's first step, or choose a larger model."
	adviceMerge     = "Set model.merge_user_messages: true."

	adviceVision = "To use images, choose a model with vision. llama-server also needs its projector, as --mmproj."

	adviceSchemaRefused   = "On Chat Completions, set model.extra_body: {response_format: null} and describe the JSON in the prompt. Replies are still checked."
	adviceSchemaBarsCalls = "Set model.provider to llamacpp, vllm or ollama, which hold the schema back while the model calls tools."
	adviceSchemaIgnored   = "Describe the JSON in the prompt too. A reply that does not match is asked for again. " +
		"llama-server enforces a schema only with model.api_style: chat_completions."

	adviceUsage = "Sizes are then estimates, so keep compaction.input_budget_tokens well below the model's window."
	adviceCache = "For Claude or GPT behind a gateway, set model.cache_breakpoints: true. " +
		"vLLM reports its cache only with --enable-prompt-tokens-details, and some servers never do."
)

// fault is a probe's failure that comes with its own advice.
type fault struct{ problem, advice string }

func (f *fault) Error() string { return f.problem }

// adviceByWords matches a server's message. The first match counts, so a
// message that names several fields gets the advice that keeps the most.
var adviceByWords = []struct {
	words  *regexp.Regexp
	advice string
}{
	{words(`--jinja|--enable-auto-tool-choice|not support tools`), adviceTools},
	{words(`mmproj|\bimage|\bvision\b|multimodal`), adviceVision},
	{words(`v1/responses|responses api`), "Set model.api_style: responses."},
	{words(`alternate|after role`), adviceMerge},
	{words(`clear_at|prefix_mismatch|anthropic-beta`), "Set model.prefix_binding: false."},
	{words(`cache_control|prompt_cache`), "Set model.cache_breakpoints: false."},
	{words(`stream_options`), "Set model.extra_body: {stream_options: null}."},
	{words(`tool_?choice`), "Remove model.tool_choice."},
	{words(`temperature`), "Remove model.temperature."},
	{words(`max_?(completion_?|output_?)?tokens`), "Set model.max_tokens to a value that the model takes."},
	{words(`reasoning|thinking`), "Change or remove model.reasoning_effort or model.thinking_budget_tokens."},
}

func words(pattern string) *regexp.Regexp { return regexp.MustCompile(`(?i)` + pattern) }

var adviceByFailure = map[model.Failure]string{
	model.FailureMissingKey: adviceKey,
	model.FailureAuth:       adviceKey,
	model.FailureQuota:      adviceQuota,
	model.FailureRateLimit:  adviceRateLimit,
	model.FailureOverflow:   adviceWindow,
}

// advise says what would mend err, or returns otherwise if nothing points to a cause.
func advise(err error, otherwise string) string {
	if f, ok := errors.AsType[*fault](err); ok {
		return f.advice
	}
	failure, ok := errors.AsType[*model.Error](err)
	if !ok {
		return otherwise
	}
	if advice, ok := adviceByFailure[failure.Failure]; ok {
		return advice
	}
	if errors.Is(err, model.ErrEmptyReply) {
		return adviceOutputLimit + " " + adviceThinkLess
	}
	if failure.Failure == model.FailureUnavailable && failure.Status == 0 {
		return adviceAddress
	}
	// A 404 quotes a path or a model's name, which may hold any of the words.
	if failure.Status == http.StatusNotFound && otherwise == adviceRequest {
		return adviceNotFound
	}
	for _, rule := range adviceByWords {
		if rule.words.MatchString(failure.Message) {
			return rule.advice
		}
	}
	if failure.Failure == model.FailureUnavailable {
		return adviceOutage
	}
	return otherwise
}
