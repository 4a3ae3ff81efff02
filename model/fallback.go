package model

import (
	"context"
	"errors"
	"fmt"
	"iter"
)

// Fallback returns a model that asks primary and, each time a model fails, the
// next of the others. Every request starts again with primary.
//
// Cancellation and [FailureOverflow] end a request at once: the caller can mend
// an overflow by compacting. If all fail, the error wraps each one's in order.
// The result has primary's name, and is a [Replayer] for those models that are.
func Fallback(primary Model, others ...Model) Model {
	return append(fallback{primary}, others...)
}

type fallback []Model

func (f fallback) Name() string { return f[0].Name() }

func (f fallback) Stream(ctx context.Context, req *Request) iter.Seq2[Chunk, error] {
	return func(yield func(Chunk, error) bool) {
		var failures error
		for _, m := range f {
			err := relay(ctx, m, req, yield)
			if err == nil {
				return
			}
			failure, _ := errors.AsType[*Error](err)
			if ctx.Err() != nil || errors.Is(err, context.Canceled) || failure != nil && failure.Failure == FailureOverflow {
				yield(Chunk{}, err)
				return
			}
			if failures != nil {
				err = fmt.Errorf("%w; then %w", failures, err)
			}
			failures = err
		}
		yield(Chunk{}, failures)
	}
}

// relay passes one model's chunks on, and withdraws its deltas if it fails. It
// returns nil once the consumer has the reply or has stopped listening.
func relay(ctx context.Context, m Model, req *Request, yield func(Chunk, error) bool) error {
	shown := false
	var failure error
	for chunk, err := range m.Stream(ctx, req) {
		if failure = err; err != nil {
			break
		}
		shown = shown && !chunk.Reset || chunk.Text != "" || chunk.Reasoning != ""
		if chunk.Reply != nil && chunk.Reply.Model == "" {
			named := *chunk.Reply
			named.Model, chunk.Reply = m.Name(), &named
		}
		if !yield(chunk, nil) || chunk.Reply != nil {
			return nil
		}
	}
	if shown && !yield(Chunk{Reset: true}, nil) {
		return nil
	}
	if failure == nil {
		return &Error{Provider: m.Name(), Failure: FailureUnavailable, Message: "the stream ended without a reply"}
	}
	return failure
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
