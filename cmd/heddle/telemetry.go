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

// withServedAgent is withAgent for a server. Beside exporting, it logs failed
// runs, and gives the endpoints their metrics.
func (a *app) withServedAgent(ctx context.Context, e *endpoints, opts config.OpenOptions, use func(context.Context, *host) error) error {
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
	return a.withAgent(ctx, opts, func(ctx context.Context, host *host) error {
		stop, err := telemetry.ObserveBacklog(host.Agent, exports.Options)
		if err != nil {
			return err
		}
		return errors.Join(use(ctx, host), stop())
	})
}

// flushTelemetry is for after the agent has closed.
func (a *app) flushTelemetry(ctx context.Context, exports *otelenv.Exports) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), flushTimeout)
	defer cancel()
	if err := exports.Shutdown(ctx); err != nil {
		a.warnf("some telemetry was not exported: %v", err)
	}
}
