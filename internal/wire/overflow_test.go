package wire

import (
	"fmt"
	"testing"

	"github.com/heddle/heddle/model"
)

func saying(status int, message string) *model.Error {
	return Classify(status, fmt.Appendf(nil, `{"error":{"message":%q}}`, message))
}

func TestOverflowIsKnownByWhatItSays(t *testing.T) {
	for _, message := range []string{
		"litellm.ContextWindowExceededError: BedrockException: Input is too long for requested model.",
		"Input is too long for requested model.",
		"Please reduce the length of the messages or completion.",
		"Prompt contains 40000 tokens and 0 draft tokens, too large for model with 32768 maximum context length",
		"Input validation error: `inputs` tokens + `max_new_tokens` must be <= 4096. Given: 5000 `inputs` tokens and 20 `max_new_tokens`",
		"The decoder prompt (length 9000) is longer than the maximum model length of 8192.",
		"max_tokens must be at least 1, got -312.",
		"Trying to keep the first 9000 tokens when context the overflows. However, the model is loaded with context length of only 4096 tokens",
		"too many tokens: total number of tokens in the prompt cannot exceed 4081 - received 9000",
		"Total tokens of image and text exceed max message tokens.",
		"Request body too large for gpt-4o model. Max size: 8000 tokens.",
		"Prompt exceeds max length",
		"context_too_large",
		"Context size has been exceeded.",
		"The conversation is too long to continue.",
		"This chat no longer fits: it does not fit in the model's context.",
		"Your messages add up to more than 32768 tokens.",
		"token limit exceeded",
		"max tokens of 200000 exceeded",
		"Prompt has 9000 tokens, but the configured context size is 8192 tokens",
		"Your prompt has 9000 tokens, this model supports 8192",
		"The context is full. Start a new conversation.",
		"输入内容过长，请缩短后重试",
		"Die Eingabe ist zu lang.",
	} {
		for _, status := range []int{0, 400, 422, 500} {
			if got := saying(status, message).Failure; got != model.FailureOverflow {
				t.Errorf("%d %s: got %s", status, message, got)
			}
		}
	}
}

func TestWhatCompactionCannotMendIsNoOverflow(t *testing.T) {
	for _, message := range []string{
		"max_tokens is too large: 90000. This model supports at most 16384 completion tokens, whereas you provided 90000.",
		"max_tokens: 90000 > 64000, which is the maximum allowed number of output tokens for claude",
		"Invalid max_tokens value, the valid range of max_tokens is [1, 8192]",
		"Range of max_tokens should be [1, 8192]",
		"`max_tokens` must be less than or equal to `8192`, the maximum value for `max_tokens` is less than the `context_window` for this model",
		"`max_tokens` must be greater than `thinking.budget_tokens`",
		"Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.",
		"Invalid 'tools': array too long. Expected an array with maximum length 128, but got an array with length 130 instead.",
		"Invalid 'messages[3].tool_calls[0].id': string too long. Expected a string with maximum length 40, but got a string with length 51 instead.",
		"messages.1.content.0.image.source.base64: image exceeds 5 MB maximum: 6000000 bytes > 5242880 bytes",
		"max_tokens: Input should be less than or equal to 8192",
		"thinking.budget_tokens: Input should be greater than or equal to 1024",
		"This model only supports up to 4096 tokens of output",
		"Unknown parameter: 'context_length'. Only the documented ones are allowed",
		"The prompt is too short to cache: 1500 tokens of 4096",
		"At most 1 image(s) may be provided in one prompt.",
		"A maximum of 4 blocks with cache_control may be provided. Found 5.",
		"Unexpected token < in JSON: only objects are allowed",
		"Invalid schema for function 'get_rate_limit': 'x' is not of type 'object'.",
		"Invalid schema for function 'set_spend_limit': In context=(), 'max_context_length' exceeds the depth",
		"tools.3.custom.input_schema.properties: Property keys should match pattern, unlike 'credit_balance[]'",
		"Conversation roles must alternate user/assistant/user/assistant/...",
	} {
		if got := saying(400, message).Failure; got != model.FailureInvalid {
			t.Errorf("%s: got %s", message, got)
		}
	}
	for _, message := range []string{
		"Post \"http://upstream\": context deadline exceeded", "context canceled", "CUDA out of memory: the prompt is too large a batch",
		"Max retries exceeded while sending the request", "The server is at full capacity, please retry your request",
	} {
		if got := saying(500, message).Failure; got != model.FailureUnavailable {
			t.Errorf("%s: got %s", message, got)
		}
	}
}

func TestSizesInUnknownWords(t *testing.T) {
	for message, want := range map[string][2]int{
		"The conversation is too long: we take 32,768 tokens, and it has 40,100":   {40100, 32768},
		"The conversation is too long: 900000 characters, where 500000 are taken":  {},
		"Invalid 'messages': array too long: at most 2048, but got 2050":           {},
		"The conversation is too long (request id: 20261227, see https://x/12345)": {},
	} {
		if got := saying(400, message); got.Failure != model.FailureOverflow || [2]int{got.InputTokens, got.WindowTokens} != want {
			t.Errorf("%s: got %s, %d of %d", message, got.Failure, got.InputTokens, got.WindowTokens)
		}
	}
}

func TestRequestAboveTheCapOfAMinute(t *testing.T) {
	for message, want := range map[string]model.Failure{
		"Request too large for m in organization o on tokens per min (TPM): Limit 6000, Requested 7000. The input or output tokens must be reduced.": model.FailureOverflow,
		"Request too large for model `m` on tokens per minute (TPM): Limit 6000, Requested 7000, please reduce your message size and try again.":     model.FailureOverflow,
		"Rate limit reached on tokens per min (TPM): Limit 6000, Used 0, Requested 7000. Please try again in 10s.":                                   model.FailureOverflow,
		"Rate limit: this request needs 7,000 tokens, and your plan allows 6,000 tokens per minute.":                                                 model.FailureOverflow,
		"Rate limit reached on tokens per min (TPM): Limit 6000, Used 5000, Requested 3000. Please try again in 20s.":                                model.FailureRateLimit,
		"Request too large for m on output tokens per minute (OTPM): Limit 6000, Requested 7000.":                                                    model.FailureRateLimit,
		"Too many tokens, please wait before trying again.":                                                                                          model.FailureRateLimit,
	} {
		got := saying(429, message)
		if got.Failure != want || want == model.FailureOverflow && (got.InputTokens != 7000 || got.WindowTokens != 6000 || got.RetryAfter != 0) {
			t.Errorf("%s: got %+v", message, *got)
		}
	}
}

func TestOverflowForms(t *testing.T) {
	said := func(message string) string { return fmt.Sprintf(`"message":%q`, message) }
	for members, want := range map[string][2]int{
		`"code":"context_length_exceeded"`:                                                                                      {},
		`"type":"exceed_context_size_error","n_prompt_tokens":90,"n_ctx":8`:                                                     {90, 8},
		said("This model's maximum context length is 8,192 tokens. However, your messages resulted in 9,000 tokens."):           {9000, 8192},
		said("maximum context length is 80 tokens. However, you requested 95 tokens (90 in the messages, 5 in the completion)"): {90, 80},
		said("This model's maximum context length is 80 tokens. However, your request has 90 input tokens."):                    {90, 80},
		said("prompt is too long: 90 tokens > 80 maximum"):                                                                      {90, 80},
		said("Your input exceeds the context window of this model."):                                                            {},
		said("input length and `max_tokens` exceed context limit: 70 + 20 > 80"):                                                {70, 80},
		said("The input token count (90) exceeds the maximum number of tokens allowed (80)."):                                   {90, 80},
		said("This model's maximum prompt length is 80 but the request contains 90 tokens."):                                    {90, 80},
		said("request (90 tokens) exceeds the available context size (80 tokens)"):                                              {90, 80},
		said("The input (90 tokens) is longer than the model's context length (80 tokens)."):                                    {90, 80},
		said("Input length (90) exceeds model's maximum context length (80)."):                                                  {90, 80},
		said("Input length 90 exceeds the maximum allowed input length of 80 tokens."):                                          {90, 80},
		said("Input tokens exceed the configured limit of 80 tokens. Your messages resulted in 90 tokens."):                     {90, 80},
		said("prompt token count of 90 exceeds the limit of 80"):                                                                {90, 80},
		said("Your request exceeded model token limit: 80 (requested: 90)"):                                                     {90, 80},
		said("The number of tokens to keep from the initial prompt is greater than the context length"):                         {},
		said("invalid params, context window exceeds limit"):                                                                    {},
		said("Prompt too long"):                         {},
		said("Range of input length should be [1, 80]"): {0, 80},
	} {
		for _, status := range []int{0, 400} {
			got := Classify(status, []byte(`{"error":{`+members+`}}`))
			if got.Failure != model.FailureOverflow || [2]int{got.InputTokens, got.WindowTokens} != want {
				t.Errorf("%s: got %s, %d of %d", members, got.Failure, got.InputTokens, got.WindowTokens)
			}
		}
	}
}
