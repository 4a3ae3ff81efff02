package main

import (
	"context"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/cmd/heddle/internal/otelenv"
)

// flushTimeout keeps a collector that is down from holding up an exit.
const flushTimeout = 5 * time.Second

// startTelemetry follows the OTEL_* variables. Flush is for after the agent has closed.
func (a *app) startTelemetry(ctx context.Context) (instrument func(*heddle.Options), flush func(), err error) {
	instrument, shutdown, err := otelenv.Setup(ctx)
	if err != nil {
		return nil, nil, usagef("%v", err)
	}
	return instrument, func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), flushTimeout)
		defer cancel()
		if err := shutdown(ctx); err != nil {
			a.warnf("some telemetry was not exported: %v", err)
		}
	}, nil
}
