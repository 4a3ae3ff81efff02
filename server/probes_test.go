package server_test

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/internal/testkit/plugintest"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/server"
)

// gatedStore asks before each write of an item.
type gatedStore struct {
	journal.Store
	before func() error
}

func (s gatedStore) PutItem(ctx context.Context, item journal.Item) (int64, error) {
	if err := s.before(); err != nil {
		return 0, err
	}
	return s.Store.PutItem(ctx, item)
}

func TestReadinessFollowsTheStoreAndDraining(t *testing.T) {
	var full atomic.Bool
	f := serve(t, heddle.Options{Store: gatedStore{journal.NewMemory(), func() error {
		if full.Load() {
			return errors.New("/private/path is full")
		}
		return nil
	}}}, server.Options{})
	ask := func(status int, path string) string {
		return f.want(status, "GET", path, "", "Authorization", "", "Host", "balancer.example").body
	}
	expect.Contains(t, ask(200, "/readyz"), `"ok"`)

	full.Store(true)
	problem := ask(503, "/readyz")
	expect.Contains(t, problem, `"store_failed"`)
	expect.Equal(t, strings.Contains(problem, "/private"), false, "whether a stranger sees the cause")
	ask(200, "/healthz")

	full.Store(false)
	ask(200, "/readyz")
	expect.NoError(t, f.agent.Close(t.Context()))
	expect.Contains(t, ask(503, "/readyz"), `"closed"`)
	ask(200, "/healthz")
}

func TestProbesShareOneWriteAndDoNotWaitForAStoreThatHangs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var writes atomic.Int32
		hang := make(chan struct{})
		defer close(hang)
		agent := plugintest.Agent(t, heddle.Options{Logger: slog.New(slog.DiscardHandler), Store: gatedStore{journal.NewMemory(), func() error {
			writes.Add(1)
			<-hang
			return nil
		}}})
		s := expect.Value(server.New(agent, server.Options{Token: token}))(t)
		var probes sync.WaitGroup
		for range 20 {
			probes.Go(func() {
				answer := httptest.NewRecorder()
				if s.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "/readyz", nil)); answer.Code != 503 {
					t.Errorf("got %d, want 503", answer.Code)
				}
			})
		}
		probes.Wait()
		expect.Equal(t, writes.Load(), 1)
	})
}

func TestMetricsNeedTheToken(t *testing.T) {
	metrics := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "up 1\n") })
	f := serve(t, heddle.Options{}, server.Options{Metrics: metrics})
	f.want(401, "GET", "/metrics", "", "Authorization", "")
	f.want(401, "GET", "/metrics", "", "Authorization", "Bearer wrong")
	expect.Equal(t, f.want(200, "GET", "/metrics", "").body, "up 1\n")
	serve(t, heddle.Options{}, server.Options{}).want(404, "GET", "/metrics", "")
}

func TestAFailedProbeIsOneLineInTheLog(t *testing.T) {
	var log strings.Builder
	agent := plugintest.Agent(t, heddle.Options{
		Logger: slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelWarn})),
		Store:  gatedStore{journal.NewMemory(), func() error { return errors.New("the disk is full") }},
	})
	answer := httptest.NewRecorder()
	expect.Value(server.New(agent, server.Options{Token: token, LogRefusals: true}))(t).ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "/readyz", nil))
	expect.Equal(t, answer.Code, 503)
	expect.Contains(t, log.String(), "the server is not ready", "the disk is full")
	expect.Equal(t, strings.Count(log.String(), "\n"), 1, log.String())
}
