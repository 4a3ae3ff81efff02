package provider_test

import (
	"maps"
	"net/http"
	"testing"
	"time"

	"github.com/heddle/heddle/internal/testkit/apitest"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/provider/anthropic"
	"github.com/heddle/heddle/provider/gemini"
	"github.com/heddle/heddle/provider/openai"
)

type provider interface {
	model.Model
	model.Replayer
	Check(env map[string]string) error
}

// settings are the options that these tests vary.
type settings struct {
	name, url      string
	client         *http.Client
	merge          bool
	extra          map[string]any
	maxReply       int
	idle, progress time.Duration
}

// format is a wire format, with a model whose name turns on all its features.
type format struct {
	name  apitest.Format
	model string
	open  func(settings) provider
}

func openAI(style openai.Style) func(settings) provider {
	return func(s settings) provider {
		if style == openai.ChatCompletions { // There, a current GPT takes tools only without reasoning.
			extra := map[string]any{"reasoning_effort": "none"}
			maps.Copy(extra, s.extra)
			s.extra = extra
		}
		return openai.New(openai.Options{
			Style: style, Model: s.name, BaseURL: s.url, HTTPClient: s.client, APIKey: "test-key",
			MergeUserMessages: s.merge, ExtraBody: s.extra, RetryDelay: time.Microsecond,
			MaxReplyBytes: s.maxReply, IdleTimeout: s.idle, ProgressTimeout: s.progress,
		})
	}
}

func openAnthropic(s settings) provider {
	return anthropic.New(anthropic.Options{
		Model: s.name, BaseURL: s.url, HTTPClient: s.client, APIKey: "test-key",
		MergeUserMessages: s.merge, ExtraBody: s.extra, RetryDelay: time.Microsecond,
		MaxReplyBytes: s.maxReply, IdleTimeout: s.idle, ProgressTimeout: s.progress,
	})
}

func openGemini(s settings) provider {
	return gemini.New(gemini.Options{
		Model: s.name, BaseURL: s.url, HTTPClient: s.client, APIKey: "test-key",
		MergeUserMessages: s.merge, ExtraBody: s.extra, RetryDelay: time.Microsecond,
		MaxReplyBytes: s.maxReply, IdleTimeout: s.idle, ProgressTimeout: s.progress,
	})
}

var formats = []format{
	{apitest.Chat, "gpt-5.6-sol", openAI(openai.ChatCompletions)},
	{apitest.Responses, "gpt-5.6-sol", openAI(openai.Responses)},
	{apitest.Messages, "claude-haiku-5-5", openAnthropic},
	{apitest.Gemini, "gemini-3-pro", openGemini},
}

func eachFormat(t *testing.T, test func(t *testing.T, f format)) {
	for _, f := range formats {
		t.Run(string(f.name), func(t *testing.T) { test(t, f) })
	}
}
