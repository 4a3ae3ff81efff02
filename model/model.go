// Package model defines messages and the interface to a language model.
//
// The packages under provider implement [Model] for the common wire formats,
// and package heddletest has a scripted one. A [Middleware] wraps any of them.
package model

import (
	"context"
	"encoding/json"
	"iter"
	"time"
)

// Model answers requests. It must be safe for concurrent use.
type Model interface {
	// Name identifies the model in usage records, such as "openai/gpt-6.2-sol".
	Name() string
	// Stream sends the request and yields the reply as it arrives. It ends with
	// an error or with a chunk that holds the whole [Reply]. Retries happen inside.
	Stream(ctx context.Context, req *Request) iter.Seq2[Chunk, error]
}

// StreamFunc has the form of [Model.Stream].
type StreamFunc func(ctx context.Context, req *Request) iter.Seq2[Chunk, error]

// Middleware wraps a model's requests. To change a request it passes on a copy,
// with new messages in place of those that differ.
type Middleware func(next StreamFunc) StreamFunc

// Chunk is one step of a streamed reply. One field is set.
type Chunk struct {
	// Wire describes a request that is about to be sent. The last one counts.
	Wire *Wire
	// Text and Reasoning continue the reply.
	Text      string
	Reasoning string
	// Reset withdraws the text and reasoning so far: that attempt failed.
	Reset bool
	// Warning tells the operator how the request was changed so that the server
	// would take it, such as which tool was left out.
	Warning string
	// Retry reports a failed attempt that the provider is about to repeat.
	Retry *Retry
	// Reply is the complete answer.
	Reply *Reply
}

// Retry is a failed attempt at a request, and the pause before the next.
type Retry struct {
	// Attempt counts the failures so far.
	Attempt int
	Delay   time.Duration
	Err     *Error
}

// Reply is a model's complete answer.
type Reply struct {
	Parts  []Part
	Finish Finish
	// Usage is zero if the provider reported none.
	Usage Usage
	// UsageSummed is set if the reply took several requests, as after a refusal or a
	// continuation. Usage is then their sum, and does not tell the size of one.
	UsageSummed bool
	// Model names the model that answered, in the form of [Model.Name].
	Model string
	// ServedModel is the name that the server reported, such as the dated version behind an alias.
	ServedModel string
	// RequestID is the provider's id of the request, which its support asks for.
	RequestID string
	// ResponseID is the id that the server gave the reply itself.
	ResponseID string
	// StopDetails is the provider's own account of why the reply ended, such as
	// the category of a refusal. It is a JSON object, or nil.
	StopDetails json.RawMessage
}

// Finish says why a reply ended. Tool calls show in its parts, not here.
type Finish string

// The ways in which a reply ends.
const (
	FinishStop Finish = "stop"
	// FinishLength means that the output limit cut the reply.
	FinishLength Finish = "length"
	// FinishRefused means that the model or a content filter declined.
	FinishRefused Finish = "refused"
)

// Usage counts tokens.
type Usage struct {
	// InputTokens is all input, cache reads and writes included.
	InputTokens      int `json:"input_tokens"`
	CachedTokens     int `json:"cached_tokens"`
	CacheWriteTokens int `json:"cache_write_tokens,omitzero"`
	// OutputTokens includes reasoning.
	OutputTokens int `json:"output_tokens"`
	// ReasoningTokens is the part of the output that was reasoning, where the provider says.
	ReasoningTokens int `json:"reasoning_tokens,omitzero"`
}

// Add returns the sum of two counts.
func (u Usage) Add(other Usage) Usage {
	return Usage{
		InputTokens:      u.InputTokens + other.InputTokens,
		CachedTokens:     u.CachedTokens + other.CachedTokens,
		CacheWriteTokens: u.CacheWriteTokens + other.CacheWriteTokens,
		OutputTokens:     u.OutputTokens + other.OutputTokens,
		ReasoningTokens:  u.ReasoningTokens + other.ReasoningTokens,
	}
}

// Wire records how a request was encoded, so that its body can be rebuilt and verified.
type Wire struct {
	// Encoder names the format and its version, such as "openai.chat/1".
	Encoder string
	// Params holds each of the provider's options that shapes the body. It holds no key.
	Params json.RawMessage
	// Digest identifies the body's bytes.
	Digest string
}

// Replayer is a [Model] that can rebuild the body of a past request.
type Replayer interface {
	// Replay encodes req by the encoder and parameters in wire, whatever the
	// model's own options are, and returns the body and its digest. The error is
	// [errors.ErrUnsupported] if the encoder belongs to another provider.
	Replay(wire Wire, req *Request) (body []byte, digest string, err error)
}
