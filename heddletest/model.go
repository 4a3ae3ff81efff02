// Package heddletest has a scripted model, to test an agent without a provider.
package heddletest

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"slices"
	"strings"
	"sync"

	"github.com/heddle/heddle/internal/testkit/transcript"
	"github.com/heddle/heddle/model"
)

// Turn answers one request.
type Turn func(ctx context.Context, req *model.Request) (*model.Reply, error)

// Model is a [model.Model] that follows a script. Like a real provider, it
// refuses a request with an unanswered call, a result without a call, a repeated
// id, arguments that are not JSON, or a blank message.
type Model struct {
	mu       sync.Mutex
	turns    []Turn
	always   Turn
	requests []*model.Request
}

// NewModel returns a model that takes the turns in order, and fails after the last.
func NewModel(turns ...Turn) *Model { return &Model{turns: turns} }

// Always returns a model that answers every request with the same function.
func Always(turn Turn) *Model { return &Model{always: turn} }

// Name returns "scripted".
func (m *Model) Name() string { return "scripted" }

// Requests returns the requests so far.
func (m *Model) Requests() []*model.Request {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.requests)
}

// Stream takes the next turn, and yields its text word by word.
func (m *Model) Stream(ctx context.Context, req *model.Request) iter.Seq2[model.Chunk, error] {
	return func(yield func(model.Chunk, error) bool) {
		reply, err := m.answer(ctx, req)
		if err != nil {
			yield(model.Chunk{}, err)
			return
		}
		for _, part := range reply.Parts {
			for word := range strings.SplitAfterSeq(part.Text, " ") {
				chunk := model.Chunk{Text: word}
				if part.Kind == model.KindReasoning {
					chunk = model.Chunk{Reasoning: word}
				}
				if word != "" && !yield(chunk, nil) {
					return
				}
			}
		}
		yield(model.Chunk{Reply: reply}, nil)
	}
}

func (m *Model) answer(ctx context.Context, req *model.Request) (*model.Reply, error) {
	m.mu.Lock()
	m.requests = append(m.requests, req)
	turn, count := m.always, len(m.requests)
	if count <= len(m.turns) {
		turn = m.turns[count-1]
	}
	m.mu.Unlock()
	if err := transcript.Check(req.Messages); err != nil {
		return nil, &model.Error{Provider: m.Name(), Failure: model.FailureInvalid, Message: err.Error()}
	}
	if turn == nil {
		return nil, fmt.Errorf("the script has %d turns, and this is request %d", len(m.turns), count)
	}
	return turn(ctx, req)
}

// Say replies with text.
func Say(text string) Turn { return Reply(model.TextPart(text)) }

// Reply replies with the parts, such as those of [Call].
func Reply(parts ...model.Part) Turn {
	return func(context.Context, *model.Request) (*model.Reply, error) {
		return &model.Reply{Parts: parts, Finish: model.FinishStop}, nil
	}
}

// Fail answers with an error.
func Fail(err error) Turn {
	return func(context.Context, *model.Request) (*model.Reply, error) { return nil, err }
}

// Call returns a tool call, to which the runtime gives an id. A string is taken
// as the arguments' text, valid or not, and anything else is encoded as JSON.
// It panics if that fails.
func Call(name string, arguments any) model.Part {
	text, isText := arguments.(string)
	if !isText && arguments != nil {
		encoded, err := json.Marshal(arguments)
		if err != nil {
			panic(fmt.Sprintf("heddletest: the arguments of %s: %v", name, err))
		}
		text = string(encoded)
	}
	return model.Part{Kind: model.KindCall, Call: &model.ToolCall{Name: name, Arguments: text}}
}
