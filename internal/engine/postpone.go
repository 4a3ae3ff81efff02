package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/heddle/heddle/internal/backoff"
	"github.com/heddle/heddle/internal/descriptors"
	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/model"
)

const (
	// defaultLaterWait is how long a run tries again after a [Later], if the agent has no OutageWait.
	defaultLaterWait = time.Hour
	// shortestPause is the first pause of a parked run, before jitter.
	shortestPause = 2 * time.Second
	// shortestAskedPause keeps a [Later] from making a busy loop.
	shortestAskedPause = time.Second
)

// Later is an error that asks for the run to be parked and tried again.
type Later struct {
	Err error
	// After is the pause. If it is zero, the pause grows with each failure.
	After time.Duration
	// handOff leaves the run to another process, for HandOffWait.
	handOff bool
}

func (l *Later) Error() string { return l.Err.Error() }

func (l *Later) Unwrap() error { return l.Err }

// isLater reports a failure that parks a run whatever the limits say.
func isLater(err error) bool {
	_, later := errors.AsType[*Later](err)
	return later || errors.Is(err, ErrStore) || descriptors.Exhausted(err)
}

// isDown reports a failure of the provider, and not of the request.
func isDown(failure *model.Error) bool {
	down := failure.Failure == model.FailureUnavailable || failure.Failure == model.FailureRateLimit
	return down && !errors.Is(failure, model.ErrEmptyReply)
}

// outages returns the models' failures in err that time alone can mend.
func outages(err error) []*model.Error {
	return slices.DeleteFunc(modelFailures(err), func(failure *model.Error) bool { return failure.Permanent || !isDown(failure) })
}

// endpointOf names what a run waits for after these failures.
func (s *session) endpointOf(failures []*model.Error) string {
	endpoints := make([]string, len(failures))
	for i, failure := range failures {
		endpoints[i] = cmp.Or(failure.Endpoint, s.view.model.Name())
	}
	return event.NewBlob(s.view.profile.atAccount(strings.Join(endpoints, "\n"))).Hash
}

// postponement returns how the run, or the background call, is to be parked after a failure.
// It returns nil if the failure does not pass, or has lasted for as long as it may.
func (s *session) postponement(cause error) *event.Postponed {
	var last *event.Postponed
	switch {
	case cause == nil:
		return nil
	case s.detached != nil:
		last = s.detached.Detached.Postponed
	case s.fold.Run != nil:
		last = s.fold.Run.Postponed
	default:
		return nil
	}
	p := &event.Postponed{Delay: event.Delay{Attempt: 1}, Since: event.Now()}
	if last != nil {
		p.Attempt, p.Since, p.HandOffSince = last.Attempt+1, last.Since, last.HandOffSince
	}
	limits, pause := &s.view.Limits, backoff.After(p.Since, shortestPause)
	later, asked := errors.AsType[*Later](cause)
	switch failures := outages(cause); {
	case asked && later.handOff: // it gets its whole time, however long the run was parked for other reasons
		p.HandOffSince = cmp.Or(p.HandOffSince, event.Now())
		p.Deadline, pause = p.HandOffSince.Add(limits.HandOffWait), backoff.After(p.HandOffSince, shortestPause)
	case isLater(cause):
		p.Deadline = p.Since.Add(cmp.Or(limits.OutageWait, defaultLaterWait))
		if asked && later.After > 0 {
			pause = max(later.After, shortestAskedPause)
		}
	case len(failures) > 0:
		p.Deadline, p.Endpoint = p.Since.Add(limits.OutageWait), s.endpointOf(failures)
		pause = max(pause, failures[0].RetryAfter)
	}
	if !p.Deadline.After(time.Now()) {
		return nil
	}
	outcome := conclusion(&event.Outcome{}, cause)
	p.Code, p.Message, p.Until = outcome.Code, outcome.Message, event.Now().Add(min(pause, time.Until(p.Deadline)).Round(time.Microsecond))
	return p
}

// park commits a postponement. The session then holds no lease and no goroutine until it is due.
func (r *run) park(ctx context.Context, p *event.Postponed) error {
	if last := r.fold.Run.Postponed; !r.view.forgetsSnapshots() && (last == nil || last.Collected == nil) {
		p.Collected = r.collected
	}
	if p.Endpoint != "" && p.Endpoint != r.probing { // a probe has marked it already
		r.engine.probes.markDown(ctx, p.Endpoint)
	}
	// Input that has just come needs no look here: the loop over runs reads it next.
	r.journal.add(event.Event{Postponed: p})
	if err := r.journal.commitAndRead(ctx); err != nil {
		return err
	}
	r.engine.Logger.Warn("a run is parked", "session", r.id.Session, "run", r.fold.Run.ID, "child", r.state.Parent.Session != "", "until", p.Until, "error", p.Message)
	return nil
}

// awaitTurn decides whether a parked run that is due may make its request. If its endpoint
// is still down and another run has the probe, it returns when to look again, or
// the run's failure once a probe has failed after the run's deadline.
func (l *loop) awaitTurn(ctx context.Context) (again time.Time, failure error) {
	run := l.fold.Run
	if run == nil || !run.Parked || run.Postponed.Endpoint == "" || l.inbox.HasStop(run.ID) || l.inbox.HasRetry(run.ID) {
		return again, nil
	}
	p := run.Postponed
	switch admitted, failedAt := l.engine.probes.admit(ctx, p.Endpoint); {
	case admitted:
		return again, nil
	case !failedAt.Before(p.Deadline):
		return again, &Error{Code: p.Code, Message: p.Message}
	default:
		pause := min(backoff.After(p.Since, shortestPause), max(time.Until(p.Deadline), 0)+probeInterval)
		return event.Now().Add(pause.Round(time.Microsecond)), nil
	}
}
