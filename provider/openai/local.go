package openai

import (
	"context"
	"errors"
	"iter"
	"strings"

	"github.com/heddle/heddle/internal/tools/schema"
	"github.com/heddle/heddle/internal/wire"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/model/catalog"
)

// llama-server, vLLM and Ollama enforce an output schema with a grammar from the
// reply's first token. The model then cannot call a tool, and makes its answer up.
// So a request that has both is first sent with the schema in words only.

// newUnconstrained returns a client that states the schema in the system text, and asks for no grammar.
func newUnconstrained(options Options, facts catalog.Facts) *wire.Client {
	api, shared := describeClient(options, facts, ChatCompletions)
	api.Params.SchemaInSystem = true
	return wire.New(api, shared)
}

func mayCallUnderSchema(req *model.Request) bool {
	return len(req.OutputSchema) > 0 && len(req.Tools) > 0 && req.ToolChoice != model.ToolChoiceNone
}

// streamUnconstrainedFirst uses the grammar only if the model, left to itself, makes
// no call and misses the schema. Until that is known, the reply's text is held back.
func (m *Model) streamUnconstrainedFirst(ctx context.Context, req *model.Request) iter.Seq2[model.Chunk, error] {
	return func(yield func(model.Chunk, error) bool) {
		var first model.Reply
		for chunk, err := range m.unconstrained.Stream(ctx, req) {
			switch {
			case errors.Is(err, model.ErrEmptyReply): // Under the grammar it cannot be empty.
			case err != nil:
				yield(chunk, err)
				return
			case chunk.Reply != nil:
				first = *chunk.Reply
			case chunk.Text == "" && !yield(chunk, nil):
				return
			}
		}
		if message := (&model.Message{Parts: first.Parts}); !needsGrammar(message, first.Finish, req) {
			if text := message.Text(); text == "" || yield(model.Chunk{Text: text}, nil) {
				yield(model.Chunk{Reply: &first}, nil)
			}
			return
		}
		if !yield(model.Chunk{Reset: true}, nil) {
			return
		}
		for chunk, err := range m.client.Stream(ctx, req) {
			if chunk.Reply != nil { // The input counts once, since it is taken for the request's size.
				chunk.Reply.Usage.OutputTokens += first.Usage.OutputTokens
				chunk.Reply.Usage.ReasoningTokens += first.Usage.ReasoningTokens
			}
			if !yield(chunk, err) {
				return
			}
		}
	}
}

// needsGrammar reports whether a reply is a final answer that misses the request's schema.
func needsGrammar(reply *model.Message, finish model.Finish, req *model.Request) bool {
	for range reply.Calls() {
		return false
	}
	text := strings.TrimSpace(reply.Text())
	// With no text, what the output limit cut may have been a call.
	if finish == model.FinishRefused || finish == model.FinishLength && text == "" {
		return false
	}
	compiled, err := schema.Compile(req.OutputSchema)
	return err != nil || compiled.Validate([]byte(text)) != nil
}
