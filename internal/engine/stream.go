package engine

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/internal/record/fold"
	"github.com/heddle/heddle/internal/safely"
	"github.com/heddle/heddle/model"
)

// stream sends one request through the middleware, and returns its reply. It records
// the provider's retries. A run that was parked makes single attempts until one succeeds.
func (s *session) stream(ctx context.Context, m model.Model, req *model.Request, onChunk func(model.Chunk)) (*model.Reply, error) {
	reply, err := safely.Get(s.engine.Logger, "the model", func() (reply *model.Reply, _ error) {
		req.Model, req.NoRetries = m.Name(), s.probing != ""
		req.SessionID, req.Meta = s.id.Session, maps.Clone(s.fold.Created.Meta)
		req.Env, req.EnvOnly = s.view.modelEnv()
		send := model.StreamFunc(m.Stream)
		for _, wrap := range slices.Backward(s.view.ModelMiddleware) {
			send = wrap(send)
		}
		for chunk, err := range s.betweenTurns(ctx, send, req) {
			if err == nil && chunk.Retry != nil {
				err = s.recordRetry(ctx, chunk.Retry)
			}
			if err != nil {
				return nil, err
			}
			reply = cmp.Or(chunk.Reply, reply)
			onChunk(chunk)
		}
		if reply == nil {
			return nil, fmt.Errorf("the stream of %s ended without a reply", m.Name())
		}
		if err := fold.CheckParts(model.RoleAssistant, reply.Parts); err != nil {
			return nil, fmt.Errorf("the reply of %s is malformed: %w", m.Name(), err)
		}
		return reply, nil
	})
	s.tellProbes(ctx, s.view.profile.atAccount(m.Name()), err)
	return reply, err
}

// betweenTurns yields a reply's chunks, and lets others have the turn while it waits for each.
func (s *session) betweenTurns(ctx context.Context, send model.StreamFunc, req *model.Request) iter.Seq2[model.Chunk, error] {
	return func(yield func(model.Chunk, error) bool) {
		s.turn.without(func() {
			for chunk, err := range send(ctx, req) {
				var more bool
				if s.turn.with(func() { more = yield(chunk, err) }); !more {
					return
				}
			}
		})
	}
}

// tellProbes passes on what the outcome of a request says about its endpoint.
func (s *session) tellProbes(ctx context.Context, modelName string, err error) {
	probes := s.engine.probes
	switch failures := outages(err); {
	case len(failures) > 0:
		probes.noteFailure(modelName, s.endpointOf(failures))
		if s.probing != "" {
			probes.markDown(ctx, s.probing)
		}
	case err != nil:
	case s.probing != "":
		probes.markUp(ctx, s.probing)
		s.probing = ""
	default:
		probes.noteReply(modelName)
	}
}

// recordRetry tells a run's readers why the reply is late.
func (s *session) recordRetry(ctx context.Context, retry *model.Retry) error {
	if s.fold.Run == nil || retry.Err == nil {
		return nil
	}
	outcome := conclusion(&event.Outcome{}, modelError(retry.Err))
	s.journal.add(event.Event{Retrying: &event.Delay{
		Code: outcome.Code, Message: outcome.Message, Attempt: retry.Attempt, Until: event.Now().Add(retry.Delay.Round(time.Millisecond)),
	}})
	return s.journal.commit(ctx)
}
