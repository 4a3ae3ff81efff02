package mcp

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
)

const (
	firstPause, longestPause = 250 * time.Millisecond, 30 * time.Second
	// stableAfter is how long a server must have run for its next pause to be the first again.
	stableAfter = 10 * time.Second
)

// supervisor keeps one server connected.
type supervisor struct {
	fleet  *fleet
	server Server
	// label stands for the server in its tools' names.
	label string
	// stale asks for the tools to be listed again, which also shows whether the server is there.
	stale chan struct{}
	ended chan struct{}

	mu     sync.Mutex
	status status
}

type status struct {
	// link is nil while the server cannot be called, and why then says why.
	link *link
	why  error
	// failures counts the attempts in a row that did not get the server started.
	failures int
	// changed is closed when there is a newer status.
	changed chan struct{}
}

func newSupervisor(f *fleet, server Server, label string) *supervisor {
	return &supervisor{
		fleet: f, server: server, label: label, stale: make(chan struct{}, 1), ended: make(chan struct{}),
		status: status{why: errors.New("it is starting"), changed: make(chan struct{})},
	}
}

func (s *supervisor) run(ctx context.Context) {
	defer close(s.ended)
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		before := s.current()
		upSince, err := s.serve(ctx)
		if ctx.Err() != nil {
			return
		}
		if !upSince.IsZero() && time.Since(upSince) > stableAfter {
			pause = firstPause
		}
		if !upSince.IsZero() || err.Error() != before.why.Error() {
			s.fleet.host.Logger.Warn("an MCP server failed and will be tried again", "error", s.server.blame(err))
		}
		s.change(func(now *status) {
			if now.link, now.why = nil, err; upSince.IsZero() {
				now.failures++
			}
		})
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return
		}
	}
}

// serve connects, and keeps the tools current until the connection ends. It
// returns why it did, and since when the server was up, if ever.
func (s *supervisor) serve(ctx context.Context) (upSince time.Time, err error) {
	target, err := s.resolve()
	if err != nil {
		return upSince, err
	}
	failures := map[handshake]error{}
	for _, h := range handshakes(target) {
		if upSince, err = s.serveWith(ctx, target, h); !upSince.IsZero() || ctx.Err() != nil {
			return upSince, err
		}
		failures[h] = err
	}
	if listing, ok := errors.AsType[listError](failures[discover]); ok {
		return upSince, listing
	}
	return upSince, failures[initialize] // a failure of discover says only that the server may be older
}

// listError is the failure of a server that took the handshake and did not list its tools.
type listError struct{ error }

func (s *supervisor) resolve() (Server, error) {
	return s.server.resolve(s.fleet.host.Path, s.fleet.host.LookupEnv)
}

func (s *supervisor) serveWith(ctx context.Context, target Server, h handshake) (upSince time.Time, err error) {
	timeout := s.fleet.options.StartTimeout
	l := newLink(ctx, target, s.fleet.host.Logger.With("server", s.server.Name))
	defer func() {
		s.suspend(l)
		if err = l.close(err); l.session != nil && upSince.IsZero() {
			err = listError{err}
		}
	}()
	watchdog := time.AfterFunc(timeout, func() { l.end(fmt.Errorf("it did not answer within %v", timeout)) })
	defer watchdog.Stop()
	if err := l.connect(h, patience(target, s.current().failures, timeout), s.markStale); err != nil {
		return upSince, err
	}
	for {
		switch listed, err := l.tools(); {
		case err == nil:
			s.fleet.publish(s, listed)
		case upSince.IsZero() || !answered(err):
			return upSince, err
		default:
			l.logger.Warn("an MCP server did not list its tools; the old ones stay", "error", l.redact(err))
		}
		if watchdog.Stop(); upSince.IsZero() {
			upSince = time.Now()
		}
		s.change(func(now *status) { now.link, now.failures = l, 0 })
		select {
		case <-s.stale:
			watchdog.Reset(timeout)
		case <-l.life.Done():
			return upSince, context.Cause(l.life)
		}
	}
}

func (s *supervisor) markStale() {
	select {
	case s.stale <- struct{}{}:
	default:
	}
}

// suspend holds back further calls on a link.
func (s *supervisor) suspend(l *link) {
	s.change(func(now *status) {
		if now.link == l {
			now.link, now.why = nil, errors.New("the connection is lost")
		}
	})
}

func (s *supervisor) change(edit func(*status)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	close(s.status.changed)
	s.status.changed = make(chan struct{})
	edit(&s.status)
}

func (s *supervisor) current() status {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.status
}

// await returns the first status that is wanted.
func (s *supervisor) await(ctx context.Context, wanted func(status) bool) (status, error) {
	for {
		now := s.current()
		if wanted(now) {
			return now, nil
		}
		select {
		case <-now.changed:
		case <-s.ended:
			return now, errors.New("the plugin has stopped")
		case <-ctx.Done():
			return now, context.Cause(ctx)
		}
	}
}
