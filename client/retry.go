package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/api"
	"github.com/heddle/heddle/internal/backoff"
)

// transport makes single attempts. One that gets no answer returns a [*lostError].
type transport interface {
	call(ctx context.Context, route api.Route, params, result any) error
	// stream passes on each event, and nil for a heartbeat, until receive returns an error.
	stream(ctx context.Context, route api.Route, params any, receive func(*api.Event) error) error
	// download and upload carry an export.
	download(ctx context.Context, params api.ExportParams) (io.ReadCloser, error)
	upload(ctx context.Context, id string, source *importSource, info *heddle.SessionInfo) error
	close()
}

type lostError struct {
	cause error
	// unsent means that the request cannot have arrived.
	unsent bool
}

func (e *lostError) Error() string   { return fmt.Sprintf("%v: %v", ErrConnection, e.cause) }
func (e *lostError) Unwrap() []error { return []error{ErrConnection, e.cause} }

func unencodable(err error) error {
	return api.Errorf(heddle.CodeInvalid, "the request cannot be encoded as JSON: %v", err)
}

func undecodable(err error) error {
	return fmt.Errorf("the answer is not that of a Heddle server: %w", err)
}

// repeatable reports whether doing an operation twice is as good as doing it once.
func repeatable(route api.Route) bool {
	switch route.Name {
	case api.SendPrompt.Name, api.SendAnswer.Name, api.Resume.Name, api.StopRun.Name, api.Archive.Name, api.Unarchive.Name, api.Reload.Name:
		return true
	case api.CallTool.Name, api.SendSignal.Name, api.CancelBackground.Name, api.Claim.Name, api.Renew.Name:
		return true
	default:
		return route.Method != http.MethodPost && route.Method != http.MethodDelete
	}
}

func call[In, Out any](ctx context.Context, a *Agent, op api.Op[In, Out], params In) (result Out, err error) {
	route, waits := api.Route(op), op.Name == api.GetRun.Name || op.Name == api.Claim.Name
	err = a.retry(ctx, repeatable(route), func(ctx context.Context, reached func()) error {
		began := time.Now()
		err := a.transport.call(ctx, route, params, &result)
		// A proxy may cut every long wait short, though the server is well.
		if lost, _ := errors.AsType[*lostError](err); waits && (lost == nil || !lost.unsent) && time.Since(began) > 10*time.Second {
			reached()
		}
		return err
	})
	return result, err
}

func do[In, Out any](ctx context.Context, a *Agent, op api.Op[In, Out], params In) error {
	_, err := call(ctx, a, op, params)
	return err
}

const firstPause, longestPause = 20 * time.Millisecond, 2 * time.Second

// retry makes attempts until one is answered, or the server has been out of
// reach for RetryFor. An attempt calls reached to start that time again.
func (a *Agent) retry(caller context.Context, repeatable bool, attempt func(ctx context.Context, reached func()) error) error {
	ctx, cancel := context.WithCancel(caller)
	defer cancel()
	defer context.AfterFunc(a.open, cancel)()
	var (
		lostAt time.Time
		pause  time.Duration
	)
	for ctx.Err() == nil && a.open.Err() == nil {
		token, err := a.opts.token()
		if err != nil {
			return err
		}
		err = attempt(ctx, func() { lostAt = time.Time{} })
		lost, isLost := errors.AsType[*lostError](err)
		if isLost && (ctx.Err() != nil || a.open.Err() != nil) {
			break
		}
		if lostAt.IsZero() {
			lostAt, pause = time.Now(), firstPause
		}
		again := isLost && (repeatable || lost.unsent) || repeatable && (errors.Is(err, heddle.ErrClosed) || a.opts.renewed(token, err))
		if !again || time.Since(lostAt) >= a.opts.RetryFor {
			return err
		}
		select {
		case <-time.After(backoff.Jitter(pause)):
		case <-ctx.Done():
		}
		pause = min(2*pause, longestPause)
	}
	if err := caller.Err(); err != nil {
		return err
	}
	return api.Errorf(heddle.CodeClosed, "the client is closed")
}

// errEnough ends a stream whose reader has had enough.
var errEnough = errors.New("the reader has stopped")

// follow yields a stream's events over as many connections as it takes.
func follow[In any](ctx context.Context, a *Agent, op api.Stream[In], after int64, params func(api.Position) In) iter.Seq2[heddle.Event, error] {
	return func(yield func(heddle.Event, error) bool) {
		var (
			at = api.Position{After: max(after, 0)}
			// drafting is the run whose deltas the reader has, without their reply.
			drafting string
		)
		err := a.retry(ctx, true, func(ctx context.Context, reached func()) error {
			if drafting != "" && !yield(heddle.Event{Type: heddle.EventReset, RunID: drafting}, nil) {
				return errEnough
			}
			drafting = ""
			beats := 0
			return a.transport.stream(ctx, api.Route(op), params(at), func(e *api.Event) error {
				if e == nil {
					if beats++; beats > 1 { // a server that is closing sends the first too
						reached()
					}
					return nil
				}
				reached()
				switch at.After = max(at.After, e.Seq); e.Type {
				case heddle.EventText, heddle.EventReasoning:
					drafting = e.RunID
				case heddle.EventReply, heddle.EventReset: // other events, such as a background call's, may come between deltas
					drafting = ""
				}
				if !yield(e.Local(), nil) {
					return errEnough
				}
				return nil
			})
		})
		if err != nil && !errors.Is(err, errEnough) {
			yield(heddle.Event{}, err)
		}
	}
}
