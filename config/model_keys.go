package config

import "github.com/heddle/heddle/config/internal/yamlfile"

type modelKeys struct {
	endpointKeys
	ToolChoice     *yamlfile.Value `key:"tool_choice" doc:"auto, none, required or a tool's name, also in OpenAI's form {type: function, function: {name: …}}. A demand for a call holds for a run's first step."`
	ResponseFormat *yamlfile.Value `key:"response_format" doc:"text, json_object, a JSON Schema, or OpenAI's {type: json_schema, json_schema: {schema: …}}. A reply that does not match is asked for again."`
	Fallbacks      []endpointKeys  `key:"fallbacks" doc:"Models to try in order when a request fails or the model refuses. Each is provider/name or a mapping like model, and inherits nothing."`
}

type endpointKeys struct {
	Provider string `key:"provider" default:"openai" doc:"openai, anthropic, gemini, a cloud (azure, bedrock, vertex), or a preset: deepseek, groq, llamacpp, mistral, ollama, openrouter, qwen, vllm, xai."`
	Name     string `key:"name,required,short" doc:"The provider's name for the model. At azure, the deployment's."`
	factKeys
	APIStyle             string            `key:"api_style" enum:"chat_completions responses" doc:"OpenAI's wire format. The default is responses at OpenAI's own endpoint and chat_completions at a preset; elsewhere, the one that the server takes."`
	BaseURL              string            `key:"base_url" doc:"Another server's address, such as http://127.0.0.1:8080/v1. The key is then optional."`
	APIKeyEnv            string            `key:"api_key_env" format:"variable" doc:"The variable, in .env or the environment, that holds the key. The default is the provider's usual one."`
	Region               string            `key:"region" doc:"With bedrock and vertex. The default is AWS_REGION; or GOOGLE_CLOUD_LOCATION, else global."`
	Project              string            `key:"project" doc:"With vertex, the Google Cloud project. The default is GOOGLE_CLOUD_PROJECT."`
	CloudCredentials     *bool             `key:"cloud_credentials" doc:"With a cloud, whether to use its own credentials in place of a key. By default they are used when there is no key; at a gateway, only if variables name them."`
	MaxTokens            int               `key:"max_tokens" min:"1" doc:"The longest reply. The default is the provider's."`
	Temperature          *float64          `key:"temperature" min:"0" doc:"Sent only if it is set and the model takes it."`
	ReasoningEffort      string            `key:"reasoning_effort" enum:"none minimal low medium high xhigh max" doc:"How hard the model thinks. Models differ in the levels that they take."`
	ThinkingBudgetTokens *int              `key:"thinking_budget_tokens" min:"0" doc:"Tokens for thinking, with anthropic and gemini; 0 turns it off. Not with reasoning_effort."`
	ExtraBody            *yamlfile.Value   `key:"extra_body" doc:"A mapping merged into each request; null removes a field. It is journalled, so keep secrets out."`
	Headers              map[string]string `key:"headers" doc:"Headers added to each request."`
	HeadersEnv           map[string]string `key:"headers_env" format:"variable" doc:"Headers whose values are secret: each names the variable that holds it."`
	MergeUserMessages    bool              `key:"merge_user_messages" default:"false" doc:"Joins neighbouring user messages, for servers that demand strict alternation."`
	CacheBreakpoints     *bool             `key:"cache_breakpoints" doc:"Marks where the cacheable prefix ends. The default depends on the model. Not with gemini."`
	PrefixBinding        *bool             `key:"prefix_binding" doc:"With Anthropic's format, whether the model binds its thinking to all that came before. The default depends on the model."`
	IdleTimeout          seconds           `key:"idle_timeout_seconds" default:"300" min:"0" max:"1e9" doc:"Fails an attempt when the server is silent for this long; 0 waits without end."`
	ProgressTimeout      *seconds          `key:"progress_timeout_seconds" min:"0" max:"1e9" doc:"Fails an attempt when the server sends only keep-alives for this long; 0 waits without end. The default is 3600, or idle_timeout_seconds if that is longer or 0."`
	MaxRetries           *int              `key:"max_retries" min:"0" doc:"How often a failed request is repeated. The default is 4, or 2 if the connection is refused."`
	RetryDelay           seconds           `key:"retry_delay_seconds" default:"0.5" above:"0" max:"1e9" doc:"The wait before the first retry. It then doubles."`
	MaxEventBytes        int               `key:"max_event_bytes" default:"33554432" min:"1" doc:"The largest event in a reply's stream."`
	MaxReplyBytes        int               `key:"max_reply_bytes" min:"1" doc:"The most content in one reply. A larger one fails the run, and is not retried. The default is 64 MiB, or max_event_bytes if that is more."`
}
