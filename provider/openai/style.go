package openai

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"

	"github.com/heddle/heddle/internal/wire"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/model/catalog"
	"github.com/heddle/heddle/provider/cloud"
)

// fixedStyle returns the only style that the options allow, or "" if the server decides.
func fixedStyle(options Options) Style {
	preset, _ := choosePreset(options.Preset)
	base := baseURL(options)
	switch path := strings.TrimRight(base.Path, "/"); {
	case options.Style != "":
		return options.Style
	case strings.HasSuffix(path, "/responses"):
		return Responses
	case strings.HasSuffix(path, "/chat/completions"), strings.Contains(path, "/openai/deployments/"):
		return ChatCompletions
	case wire.SameHost(base.String(), openAI.BaseURL):
		return Responses
	case preset.BaseURL != "" && preset != openAI:
		return ChatCompletions
	}
	return ""
}

func baseURL(options Options) *url.URL {
	preset, _ := choosePreset(options.Preset)
	base, _ := url.Parse(cmp.Or(options.BaseURL, preset.BaseURL)) // The client reports a bad one.
	return cmp.Or(base, new(url.URL))
}

// atOpenAI reports whether the host is OpenAI's, or one of its regional ones.
func atOpenAI(options Options) bool {
	return strings.HasSuffix("."+strings.ToLower(baseURL(options).Hostname()), ".api.openai.com")
}

// chooser finds out which style a server takes. Current GPT models refuse tools
// on Chat Completions, but many servers have nothing else, and the name of a
// deployment need not tell what is behind it.
type chooser struct {
	chat, responses *wire.Client
	// Responses is tried first for every request if preferResponses is set, and
	// for those with tools if toolsNeedResponses is.
	preferResponses, toolsNeedResponses bool
	// responsesMissing is set once Chat Completions has answered where Responses did not.
	responsesMissing atomic.Bool
	// responsesWorked is set once Responses has answered. It is then used for good.
	responsesWorked atomic.Bool
}

func newChooser(options Options, facts catalog.Facts) *chooser {
	translated := options
	translated.ExtraBody = inResponsesTerms(options.ExtraBody)
	c := &chooser{
		chat: newClient(options, facts, ChatCompletions), responses: newClient(translated, facts, Responses),
		toolsNeedResponses: facts.ChatTools.Applies(effortOf(options)),
	}
	switch options.Preset {
	case cloud.Azure: // Most deployments with a name of their own are of GPT.
		c.preferResponses = facts.Family == catalog.GPT || facts.Family == ""
	case cloud.Bedrock:
		c.preferResponses = facts.Family == catalog.GPT
	default:
		c.preferResponses = c.toolsNeedResponses && atOpenAI(options)
	}
	return c
}

func (c *chooser) stream(ctx context.Context, req *model.Request) iter.Seq2[model.Chunk, error] {
	return func(yield func(model.Chunk, error) bool) {
		if err := c.send(ctx, req, yield); err != nil {
			yield(model.Chunk{}, err)
		}
	}
}

// send returns nil once the consumer has the reply or has stopped listening.
func (c *chooser) send(ctx context.Context, req *model.Request, yield func(model.Chunk, error) bool) error {
	try := func(client *wire.Client, answered *atomic.Bool) error {
		for chunk, err := range client.Stream(ctx, req) {
			if err != nil {
				return err
			}
			if chunk.Reply != nil && answered != nil {
				answered.Store(true)
			}
			if !yield(chunk, nil) {
				break
			}
		}
		return nil
	}
	switch wanted := c.preferResponses || c.toolsNeedResponses && len(req.Tools) > 0; {
	case c.responsesWorked.Load():
		return try(c.responses, nil)
	case !wanted || c.responsesMissing.Load():
		if err := try(c.chat, nil); !asksForResponses(err) {
			return err
		}
		return try(c.responses, &c.responsesWorked)
	}
	first := try(c.responses, &c.responsesWorked)
	if !mayLackResponses(first) {
		return first
	}
	second := try(c.chat, &c.responsesMissing)
	if second == nil || notFound(first) {
		return second
	}
	if failure, ok := errors.AsType[*model.Error](second); !ok || failure.Failure == model.FailureOverflow {
		return second
	}
	return first
}

// asksForResponses recognises OpenAI's and Azure's refusals of a model, or of its tools, on Chat Completions.
func asksForResponses(err error) bool {
	failure, ok := errors.AsType[*model.Error](err)
	if !ok || failure.Failure != model.FailureInvalid {
		return false
	}
	message := strings.ToLower(failure.Message)
	return strings.Contains(message, "v1/responses") || strings.Contains(message, "responses api") ||
		strings.Contains(message, "chatcompletion operation does not work") || strings.Contains(message, "requested operation is unsupported")
}

// mayLackResponses reports whether the failure could be that of a server, or a
// key, that has only Chat Completions. A gateway may report a missing route as any 5xx.
func mayLackResponses(err error) bool {
	failure, ok := errors.AsType[*model.Error](err)
	return ok && (notFound(err) || failure.Failure == model.FailureInvalid || failure.Failure == model.FailureAuth ||
		failure.Status >= http.StatusInternalServerError)
}

func notFound(err error) bool {
	failure, ok := errors.AsType[*model.Error](err)
	return ok && (failure.Status == http.StatusNotFound || failure.Status == http.StatusMethodNotAllowed || failure.Status == http.StatusNotImplemented)
}

// inResponsesTerms renames the fields of an extra body that the styles spell differently.
func inResponsesTerms(body map[string]any) map[string]any {
	fields, renamed := wire.ExtraFields(body), maps.Clone(body)
	for _, field := range []struct{ chat, parent, name string }{
		{"reasoning_effort", "reasoning", "effort"}, {"verbosity", "text", "verbosity"},
		{"max_tokens", "", "max_output_tokens"}, {"max_completion_tokens", "", "max_output_tokens"},
	} {
		value := fields.Get(field.chat)
		if value == nil {
			continue
		}
		delete(renamed, field.chat)
		if parent := fields.Child(field.parent); field.parent == "" {
			renamed[field.name] = value
		} else if parent.Get(field.name) == nil && value.Kind() != 'n' {
			parent.Set(field.name, value)
			renamed[field.parent] = parent.JSON()
		}
	}
	return renamed
}

// effortOf returns the level of reasoning that the options ask for, or "".
func effortOf(options Options) string {
	fields := wire.ExtraFields(options.ExtraBody)
	return cmp.Or(fields.Child("reasoning").Text("effort"), fields.Text("reasoning_effort"))
}
