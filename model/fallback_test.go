package model_test

import (
	"context"
	"errors"
	"iter"
	"strings"
	"testing"

	pt "github.com/heddle/heddle/internal/testkit/providertest"
	"github.com/heddle/heddle/model"
)

// standIn says its name, then fails with err or replies.
type standIn struct {
	name string
	err  error
}

func (s standIn) Name() string { return s.name }

func (s standIn) Stream(context.Context, *model.Request) iter.Seq2[model.Chunk, error] {
	return func(yield func(model.Chunk, error) bool) {
		if !yield(model.Chunk{Text: s.name}, nil) {
			return
		}
		if s.err != nil {
			yield(model.Chunk{}, s.err)
		} else {
			yield(model.Chunk{Reply: &model.Reply{}}, nil)
		}
	}
}

func (s standIn) Replay(wire model.Wire, _ *model.Request) ([]byte, string, error) {
	if wire.Encoder != s.name {
		return nil, "", errors.ErrUnsupported
	}
	return []byte(s.name), "digest", nil
}

func failingWith(name string, failure model.Failure) standIn {
	return standIn{name, &model.Error{Provider: name, Failure: failure, Message: string(failure)}}
}

// refusing is a model that declines, and counts ten tokens for it.
type refusing string

func (r refusing) Name() string { return string(r) }

func (r refusing) Stream(context.Context, *model.Request) iter.Seq2[model.Chunk, error] {
	reply := &model.Reply{
		Parts: []model.Part{model.TextPart("no")}, Finish: model.FinishRefused,
		StopDetails: []byte(`{"category":"cyber"}`), Usage: model.Usage{InputTokens: 10},
	}
	return func(yield func(model.Chunk, error) bool) {
		_ = yield(model.Chunk{Wire: &model.Wire{Encoder: string(r)}}, nil) && yield(model.Chunk{Text: "no"}, nil) && yield(model.Chunk{Reply: reply}, nil)
	}
}

func TestRefusalTriesTheFallbacks(t *testing.T) {
	got := pt.Succeed(t, model.Fallback(refusing("a"), standIn{name: "b"}), pt.Hello())
	if reply := got.Reply; got.Text != "b" || reply.Model != "b" || reply.StopDetails != nil || reply.Usage.InputTokens != 10 || !reply.UsageSummed {
		t.Errorf("text = %q, reply = %+v", got.Text, reply)
	}
}

func TestFirstRefusalStandsIfNoneAnswers(t *testing.T) {
	got := pt.Succeed(t, model.Fallback(refusing("a"), refusing("b"), failingWith("c", model.FailureOverflow)), pt.Hello())
	if reply := got.Reply; got.Text != "no" || got.Wire.Encoder != "a" || reply.Model != "a" ||
		reply.Finish != model.FinishRefused || reply.StopDetails == nil || reply.Usage.InputTokens != 20 {
		t.Errorf("outcome = %+v, reply = %+v", got, reply)
	}
}

func TestFallback(t *testing.T) {
	down, works := failingWith("a", model.FailureUnavailable), standIn{name: "b"}
	for name, test := range map[string]struct {
		chain model.Model
		want  string
	}{
		"primary works":     {model.Fallback(works, down), "b, reply of b"},
		"primary fails":     {model.Fallback(down, works), "a, reset, b, reply of b"},
		"all fail":          {model.Fallback(down, failingWith("c", model.FailureQuota)), "a, reset, c, reset, a: unavailable; then c: quota"},
		"overflow":          {model.Fallback(failingWith("a", model.FailureOverflow), works), "a, reset, a: overflow"},
		"overflow, later":   {model.Fallback(down, failingWith("c", model.FailureOverflow), works), "a, reset, c, reset, c: overflow"},
		"request cancelled": {model.Fallback(standIn{"a", context.Canceled}, works), "a, reset, context canceled"},
	} {
		var seen []string
		for chunk, err := range test.chain.Stream(t.Context(), &model.Request{}) {
			switch {
			case err != nil:
				seen = append(seen, err.Error())
			case chunk.Reset:
				seen = append(seen, "reset")
			case chunk.Reply != nil:
				seen = append(seen, "reply of "+chunk.Reply.Model)
			default:
				seen = append(seen, chunk.Text)
			}
		}
		if got := strings.Join(seen, ", "); got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
		for range test.chain.Stream(t.Context(), &model.Request{}) {
			break // The runtime panics if the stream goes on.
		}
	}
}

func TestFallbackReplaysThroughTheModelThatEncoded(t *testing.T) {
	chain := model.Fallback(standIn{name: "a"}, standIn{name: "b"}).(model.Replayer)
	if body, _, err := chain.Replay(model.Wire{Encoder: "b"}, nil); string(body) != "b" {
		t.Errorf("body = %q, error = %v", body, err)
	}
	if _, _, err := chain.Replay(model.Wire{Encoder: "c"}, nil); !errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("error = %v, want ErrUnsupported", err)
	}
}
