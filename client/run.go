package client

import (
	"context"
	"iter"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/api"
)

// Run is a handle on the remote work that one prompt starts.
type Run struct {
	agent *Agent
	ref   api.Run
	// after is the sequence number that Events follows.
	after int64
}

// ID returns the run's id.
func (r *Run) ID() string { return r.ref.RunID }

// Stop is [heddle.Run.Stop].
func (r *Run) Stop(ctx context.Context) error { return do(ctx, r.agent, api.StopRun, r.ref) }

// Retry is [heddle.Run.Retry]. If its answer is lost it is not sent again, since
// the run may have failed once more by then. [Session.Resume] gives the run.
func (r *Run) Retry(ctx context.Context) (*Run, error) {
	session := &Session{r.agent, r.ref.Session}
	return session.handle(call(ctx, r.agent, api.Retry, api.RetryParams{Session: session.ref, RetryRequest: api.RetryRequest{RunID: r.ID()}}))
}

// Result is [heddle.Run.Result].
func (r *Run) Result(ctx context.Context) (heddle.Result, error) {
	result, err := call(ctx, r.agent, api.GetRun, api.RunParams{Run: r.ref})
	return result.Local(), err
}

// Wait is [heddle.Run.Wait].
func (r *Run) Wait(ctx context.Context) (heddle.Result, error) {
	result, err := call(ctx, r.agent, api.GetRun, api.RunParams{Run: r.ref, Waiting: api.Waiting{Wait: true}})
	if err == nil && result.Error != nil {
		return result.Local(), result.Error
	}
	return result.Local(), err
}

// Events is [heddle.Run.Events]. It reconnects as [Session.Events] does.
func (r *Run) Events(ctx context.Context) iter.Seq2[heddle.Event, error] {
	return follow(ctx, r.agent, api.RunEvents, r.after, func(at api.Position) api.RunEventsParams {
		return api.RunEventsParams{Run: r.ref, Position: at}
	})
}
