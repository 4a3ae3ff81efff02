package model

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
)

// Fallback returns a model that asks primary and, each time a model fails or
// refuses, the next of the others. Every request starts again with primary.
//
// If none answers, the first refusal is the reply. Without one, the error wraps
// each model's in order. A reply's usage includes that of the refusals.
// Cancellation and [FailureOverflow] end a request at once: the caller can mend
// an overflow by compacting.
//
// The result has primary's name, and is a [Replayer] for those models that are.
func Fallback(primary Model, others ...Model) Model {
	return append(fallback{primary}, others...)
}

type fallback []Model

func (f fallback) Name() string { return f[0].Name() }

func (f fallback) Stream(ctx context.Context, req *Request) iter.Seq2[Chunk, error] {
	return func(yield func(Chunk, error) bool) {
		r := relay{yield: yield}
		var failures error
		var refusal *answer
		for _, m := range f {
			got, err := r.ask(ctx, m, req)
			if err == nil && !r.stopped && got.reply.Finish != FinishRefused {
				r.finish(got.reply)
				return
			}
			r.withdraw()
			failure, _ := errors.AsType[*Error](err)
			switch {
			case r.stopped:
				return
			case err == nil:
				refusal = cmp.Or(refusal, got)
			case ctx.Err() != nil, errors.Is(err, context.Canceled), refusal == nil && failure != nil && failure.Failure == FailureOverflow:
				yield(Chunk{}, err)
				return
			case failures == nil:
				failures = err
			default:
				failures = fmt.Errorf("%w; then %w", failures, err)
			}
		}
		if refusal == nil {
			yield(Chunk{}, failures)
			return
		}
		r.restore(refusal)
	}
}

// answer is a reply and the request that led to it.
type answer struct {
	wire  *Wire
	reply Reply
}

// relay passes the chunks of one model after another to a consumer.
type relay struct {
	yield func(Chunk, error) bool
	// shown and stopped tell that the consumer has deltas, and that it wants no more.
	shown, stopped bool
	// usage is the sum of all replies so far.
	usage   Usage
	replies int
}

func (r *relay) send(chunk Chunk) {
	r.shown = r.shown && !chunk.Reset || chunk.Text != "" || chunk.Reasoning != ""
	r.stopped = r.stopped || !r.yield(chunk, nil)
}

// ask passes on all of a model's chunks but its reply.
func (r *relay) ask(ctx context.Context, m Model, req *Request) (*answer, error) {
	var wire *Wire
	for chunk, err := range m.Stream(ctx, req) {
		if err != nil {
			return nil, err
		}
		wire = cmp.Or(chunk.Wire, wire)
		if chunk.Reply != nil {
			reply := *chunk.Reply
			reply.Model = cmp.Or(reply.Model, m.Name())
			r.usage, r.replies = r.usage.Add(reply.Usage), r.replies+1
			return &answer{wire, reply}, nil
		}
		if r.send(chunk); r.stopped {
			break
		}
	}
	return nil, &Error{Provider: m.Name(), Failure: FailureUnavailable, Message: "the stream ended without a reply"}
}

func (r *relay) withdraw() {
	if r.shown {
		r.send(Chunk{Reset: true})
	}
}

// restore ends the stream with an answer that was withdrawn.
func (r *relay) restore(a *answer) {
	if a.wire != nil {
		r.send(Chunk{Wire: a.wire})
	}
	if text := joinText(a.reply.Parts); text != "" {
		r.send(Chunk{Text: text})
	}
	r.finish(a.reply)
}

func (r *relay) finish(reply Reply) {
	reply.Usage, reply.UsageSummed = r.usage, reply.UsageSummed || r.replies > 1
	r.send(Chunk{Reply: &reply})
}

func (f fallback) Replay(wire Wire, req *Request) (body []byte, digest string, err error) {
	for _, m := range f {
		if replayer, ok := m.(Replayer); ok {
			if body, digest, err := replayer.Replay(wire, req); !errors.Is(err, errors.ErrUnsupported) {
				return body, digest, err
			}
		}
	}
	return nil, "", fmt.Errorf("encoder %q: %w", wire.Encoder, errors.ErrUnsupported)
}
