package demo

import (
	"context"
	"errors"
	"iter"
	"net/http"
	"reflect"
	"slices"

	"github.com/heddle/heddle/internal/budget/tokens"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/provider/openai"
)

// simulation makes the script look like a provider. Its requests are encoded as Chat
// Completions, though never sent, and its usage is that of an ideal prefix cache.
type simulation struct {
	script
	encoder *openai.Model
}

func newSimulation(base script) simulation {
	return simulation{base, openai.New(openai.Options{
		Model: base.Name(), Style: openai.ChatCompletions, BaseURL: "http://demo.invalid", APIKey: "none",
		HTTPClient: &http.Client{Transport: offline{}},
	})}
}

type offline struct{}

func (offline) RoundTrip(*http.Request) (*http.Response, error) {
	return nil, errors.New("the demo sends no request")
}

func (s simulation) Replay(wire model.Wire, req *model.Request) (body []byte, digest string, err error) {
	return s.encoder.Replay(wire, req)
}

func (s simulation) Stream(ctx context.Context, req *model.Request) iter.Seq2[model.Chunk, error] {
	return func(yield func(model.Chunk, error) bool) {
		// A provider describes its request before it sends it.
		for chunk, err := range s.encoder.Stream(ctx, req) {
			if !yield(chunk, err) || err != nil {
				return
			}
			break
		}
		for chunk, err := range s.script.Stream(ctx, req) {
			if chunk.Reply != nil {
				chunk.Reply.Usage = usageOf(req)
				chunk.Reply.Usage.OutputTokens = tokens.Message(&model.Message{Parts: chunk.Reply.Parts})
			}
			if !yield(chunk, err) {
				return
			}
		}
	}
}

// prefix is the part of a request that a cache may keep, in the order in which it is matched.
type prefix struct {
	tools    []model.Tool
	system   string
	messages []*model.Message
}

// usageOf counts a request's tokens. The prefix shared with the session's last request counts as cached.
func usageOf(req *model.Request) (usage model.Usage) {
	last, matches := model.Recall[prefix](req.Memo), true
	count := func(size int, same bool) {
		usage.InputTokens += size
		if matches = matches && same; matches {
			usage.CachedTokens += size
		}
	}
	count(tokens.Tools(req.Tools), reflect.DeepEqual(req.Tools, last.tools))
	count(tokens.Text(req.System), req.System == last.system)
	for i, message := range req.Messages {
		count(tokens.Message(message), i < len(last.messages) && reflect.DeepEqual(message, last.messages[i]))
	}
	count(tokens.Text(req.Snapshot), false)
	*last = prefix{req.Tools, req.System, slices.Clone(req.Messages)}
	return usage
}
