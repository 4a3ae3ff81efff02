package main

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/cmd/heddle/internal/otelenv"
	"github.com/heddle/heddle/config"
	"github.com/heddle/heddle/internal/tracectx"
	"github.com/heddle/heddle/telemetry"
)

// flushTimeout keeps a collector that is down from holding up an exit.
const flushTimeout = 5 * time.Second

// withObservedAgent is withAgent for a command that works on runs. It exports
// their telemetry as the OTEL_* variables say.
func (a *app) withObservedAgent(ctx context.Context, use func(context.Context, *host) error) error {
	exports, err := otelenv.Setup(ctx, otelenv.Options{Logger: a.logger()})
	if err != nil {
		return usagef("%v", err)
	}
	defer a.flushTelemetry(ctx, exports)
	ctx = tracectx.With(ctx, os.Getenv("TRACEPARENT"), os.Getenv("TRACESTATE"))
	return a.withAgent(ctx, config.OpenOptions{Instrument: exports.Instrument}, use)
}

// withServedAgents is withAgent for a server. Beside exporting, it logs failed
// runs, and gives the endpoints their metrics.
func (a *app) withServedAgents(ctx context.Context, e *endpoints, files []*config.File, opts config.OpenOptions, use func(config.Group) error) (err error) {
	exports, err := otelenv.Setup(ctx, otelenv.Options{Logger: opts.Logger, Prometheus: true})
	if err != nil {
		return usagef("%v", err)
	}
	defer a.flushTelemetry(ctx, exports)
	e.options.Metrics, e.options.LogRefusals = exports.Prometheus, true
	opts.Instrument = func(agent *heddle.Options) {
		logFailedRuns(agent, opts.Logger)
		exports.Instrument(agent)
	}
	group, err := config.OpenGroup(ctx, files, opts)
	if err != nil {
		return err
	}
	defer a.closePatiently(ctx, group.Close)
	for _, agent := range group.Agents() {
		stop, observeErr := telemetry.ObserveBacklog(agent, exports.Options)
		if observeErr != nil {
			return observeErr
		}
		defer func() { err = errors.Join(err, stop()) }()
	}
	return use(group)
}

// flushTelemetry is for after the agent has closed.
func (a *app) flushTelemetry(ctx context.Context, exports *otelenv.Exports) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), flushTimeout)
	defer cancel()
	if err := exports.Shutdown(ctx); err != nil {
		a.warnf("some telemetry was not exported: %v", err)
	}
}
