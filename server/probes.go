package server

import (
	"context"
	"errors"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/singleflight"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/api"
	"github.com/heddle/heddle/server/internal/service"
)

// The routes for those who watch a server. A load balancer asks for the first
// two under any host name, and without the token.
const (
	healthPath  = "/healthz"
	readyPath   = "/readyz"
	metricsPath = "/metrics"
)

func (s *Server) addProbes() {
	s.handleOpen(http.MethodGet, healthPath, s.serveHealth)
	s.handleOpen(http.MethodGet, readyPath, s.serveReady)
	s.handle(service.ReadMetrics, http.MethodGet, metricsPath, s.serveMetrics)
}

type health struct {
	Status string `json:"status" enum:"ok"`
}

func (s *Server) serveHealth(w http.ResponseWriter, _ *http.Request) error {
	return s.writeJSON(w, http.StatusOK, api.MediaJSON, health{"ok"})
}

func (s *Server) serveReady(w http.ResponseWriter, r *http.Request) error {
	switch err := s.group.readiness.check(r.Context(), s.group.agents); {
	case err == nil:
		return s.serveHealth(w, r)
	case errors.Is(err, heddle.ErrClosed):
		return api.Errorf(heddle.CodeClosed, "the server is shutting down")
	case r.Context().Err() != nil:
		return r.Context().Err()
	default: // which may name paths and servers, and anyone may ask
		s.log.WarnContext(r.Context(), "the server is not ready", "error", err)
		s.writeProblem(w, api.ProblemOf(api.Errorf(heddle.CodeStore, "the store cannot be written: the server's log has the cause")))
		return nil // as an error, it would be logged again
	}
}

func (s *Server) serveMetrics(w http.ResponseWriter, r *http.Request, _ *service.Access, _ map[string]string) error {
	if s.opts.Metrics == nil {
		return api.Errorf(api.CodeUnknownOperation, "this server was given no handler for metrics")
	}
	s.opts.Metrics.ServeHTTP(w, r)
	return nil
}

const (
	// readyTimeout is how long a store may take over a write, and still count as ready.
	readyTimeout = 3 * time.Second
	// readySpacing is the least time between the starts of two checks.
	readySpacing = 100 * time.Millisecond
)

var errSlowStore = errors.New("the store did not finish a write within " + readyTimeout.String())

// readiness shares one check among the callers who ask together, and spaces the
// checks, so that callers without the token cannot keep the store busy.
type readiness struct {
	flight singleflight.Group
	// started is when the last check began. Only the check in flight uses it.
	started time.Time
}

// check passes if all of the agents can take work.
func (r *readiness) check(ctx context.Context, agents []*heddle.Agent) error {
	for _, agent := range agents {
		select {
		case <-agent.Closing(): // whatever has become of the check in flight
			return heddle.ErrClosed
		default:
		}
	}
	ctx, cancel := context.WithTimeoutCause(ctx, readyTimeout, errSlowStore)
	defer cancel()
	checked := r.flight.DoChan("", func() (any, error) {
		time.Sleep(time.Until(r.started.Add(readySpacing)))
		r.started = time.Now()
		shared, cancel := context.WithTimeout(context.Background(), readyTimeout)
		defer cancel()
		var checks errgroup.Group
		for _, agent := range agents {
			checks.Go(func() error { return agent.CheckHealth(shared) })
		}
		return nil, checks.Wait()
	})
	select {
	case result := <-checked:
		return result.Err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
