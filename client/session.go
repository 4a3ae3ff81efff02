package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"iter"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/api"
	"github.com/heddle/heddle/tool"
	"github.com/heddle/heddle/window"
)

// Session is a handle on one remote conversation. It is safe for concurrent use.
type Session struct {
	agent *Agent
	ref   api.Session
}

// ID returns the session's id.
func (s *Session) ID() string { return s.ref.SessionID }

// Info is [heddle.Session.Info].
func (s *Session) Info(ctx context.Context) (heddle.SessionInfo, error) {
	return call(ctx, s.agent, api.GetSession, s.ref)
}

// Prompt is [heddle.Session.Prompt]. A prompt without an idempotency key gets a random one.
func (s *Session) Prompt(ctx context.Context, prompt heddle.Prompt) (*Run, error) {
	prompt.IdempotencyKey = cmp.Or(prompt.IdempotencyKey, rand.Text())
	return s.handle(call(ctx, s.agent, api.SendPrompt, api.PromptParams{Session: s.ref, Prompt: api.PromptOf(prompt)}))
}

// Answer is [heddle.Session.Answer]. If the server took the answer but its reply
// was lost, the repeat gives [heddle.ErrAnswered], and [Session.Resume] gives the run.
func (s *Session) Answer(ctx context.Context, pendingID string, answer tool.Answer) (*Run, error) {
	for _, write := range answer.Writes {
		if err := write.Check(); err != nil {
			return nil, api.Errorf(heddle.CodeInvalid, "cannot answer %s: %v", pendingID, err)
		}
	}
	return s.handle(call(ctx, s.agent, api.SendAnswer, api.AnswerParams{Session: s.ref, PendingID: pendingID, AnswerRequest: api.AnswerOf(answer)}))
}

// Resume is [heddle.Session.Resume].
func (s *Session) Resume(ctx context.Context) (*Run, error) {
	return s.handle(call(ctx, s.agent, api.Resume, api.ResumeParams{Session: s.ref}))
}

// Run is [heddle.Session.Run].
func (s *Session) Run(ctx context.Context, id string) (*Run, error) {
	_, err := call(ctx, s.agent, api.GetRun, api.RunParams{Run: api.Run{Session: s.ref, RunID: id}})
	return s.handle(api.Started{RunID: id}, err)
}

// handle takes what an operation that gives a run returned.
func (s *Session) handle(started api.Started, err error) (*Run, error) {
	if err != nil {
		return nil, err
	}
	return &Run{s.agent, api.Run{Session: s.ref, RunID: started.RunID}, started.After}, nil
}

// Stop is [heddle.Session.Stop].
func (s *Session) Stop(ctx context.Context) error { return do(ctx, s.agent, api.Stop, s.ref) }

// Compact is [heddle.Session.Compact].
func (s *Session) Compact(ctx context.Context) error { return do(ctx, s.agent, api.Compact, s.ref) }

// HandOff is [heddle.Session.HandOff].
func (s *Session) HandOff(ctx context.Context, to, reason string) error {
	return do(ctx, s.agent, api.HandOff, api.HandoffParams{Session: s.ref, HandoffRequest: api.HandoffRequest{To: to, Reason: reason}})
}

// SetContext is [heddle.Session.SetContext].
func (s *Session) SetContext(ctx context.Context, contributions []window.Contribution) error {
	return do(ctx, s.agent, api.SetContext, api.ContextParams{Session: s.ref, Context: api.ContextOf(contributions)})
}

// Rename is [heddle.Session.Rename].
func (s *Session) Rename(ctx context.Context, title string) error {
	return do(ctx, s.agent, api.Rename, api.RenameParams{Session: s.ref, RenameRequest: api.RenameRequest{Title: title}})
}

// Fork is [heddle.Session.Fork].
func (s *Session) Fork(ctx context.Context, opts heddle.ForkOptions) (*Session, error) {
	if err := checkID(opts.ID); err != nil {
		return nil, err
	}
	return s.agent.Sessions().handle(call(ctx, s.agent, api.Fork, api.ForkParams{Session: s.ref, ForkOptions: api.ForkOptions(opts)}))
}

// Explain is [heddle.Session.Explain] with the server's replayers. It leaves out Request.
func (s *Session) Explain(ctx context.Context, step int) (heddle.Explanation, error) {
	return call(ctx, s.agent, api.Explain, api.StepParams{Session: s.ref, Step: step})
}

// Messages is [heddle.Session.Messages].
func (s *Session) Messages(ctx context.Context, from int) iter.Seq2[heddle.Message, error] {
	return pages(func(paging api.Paging) (api.Page[heddle.Message], error) {
		return call(ctx, s.agent, api.Messages, api.RangeParams{Session: s.ref, From: max(from, 0), Paging: paging})
	})
}

// Steps is [heddle.Session.Steps].
func (s *Session) Steps(ctx context.Context, from int) iter.Seq2[heddle.Step, error] {
	return pages(func(paging api.Paging) (api.Page[heddle.Step], error) {
		return call(ctx, s.agent, api.Steps, api.RangeParams{Session: s.ref, From: max(from, 0), Paging: paging})
	})
}

// Timeline is [heddle.Session.Timeline].
func (s *Session) Timeline(ctx context.Context, after int64) iter.Seq2[heddle.Event, error] {
	return pages(func(paging api.Paging) (api.Page[heddle.Event], error) {
		params := api.TimelineParams{Session: s.ref, Position: api.Position{After: max(after, 0)}, Paging: paging}
		wire, err := call(ctx, s.agent, api.Timeline, params)
		page := api.Page[heddle.Event]{NextCursor: wire.NextCursor}
		for _, e := range wire.Items {
			page.Items = append(page.Items, e.Local())
		}
		return page, err
	})
}

// Events is [heddle.Session.Events]. After it reconnects, a reset withdraws the
// deltas of the reply in progress, which then start again.
func (s *Session) Events(ctx context.Context, after int64) iter.Seq2[heddle.Event, error] {
	return follow(ctx, s.agent, api.Events, after, func(at api.Position) api.EventsParams {
		return api.EventsParams{Session: s.ref, Position: at}
	})
}

const pageSize = 200

func pages[T any](read func(api.Paging) (api.Page[T], error)) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for paging := (api.Paging{Limit: pageSize}); ; {
			page, err := read(paging)
			if err != nil {
				yield(*new(T), err)
				return
			}
			for _, item := range page.Items {
				if !yield(item, nil) {
					return
				}
			}
			if paging.Cursor = page.NextCursor; paging.Cursor == "" {
				return
			}
		}
	}
}
