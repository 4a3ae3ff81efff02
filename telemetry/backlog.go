package telemetry

import (
	"context"
	"errors"
	"time"

	"go.opentelemetry.io/otel/metric"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"

	"github.com/heddle/heddle"
)

// countTimeout keeps a store that is down from holding up the other metrics.
const countTimeout = 3 * time.Second

// ObserveBacklog reports [heddle.Agent.Backlog] as gauges, which are read from the
// store at each collection. If the store fails, the failure is logged, and that
// collection goes without them. Call stop before the store is closed.
func ObserveBacklog(agent *heddle.Agent, o Options) (stop func() error, err error) {
	meter := o.withDefaults().meter()
	gauge := func(name, unit, description string) metric.Int64ObservableGauge {
		g, gaugeErr := meter.Int64ObservableGauge(name, metric.WithUnit(unit), metric.WithDescription(description))
		err = errors.Join(err, gaugeErr)
		return g
	}
	working := gauge("heddle.runs.working", "{run}", "Runs that are in progress, or ready for a worker.")
	parked := gauge("heddle.runs.parked", "{run}", "Runs that are parked, to be tried again later.")
	waiting := gauge("heddle.runs.waiting", "{run}", "Runs that wait for an approval, an answer or an external tool.")
	queued := gauge("heddle.queue.depth", "{input}", "Prompts and other inputs that no run has taken yet.")
	if err != nil {
		return nil, err
	}
	ofAgent := metric.WithAttributes(semconv.GenAIAgentName(agent.ID()))
	registration, err := meter.RegisterCallback(func(ctx context.Context, observer metric.Observer) error {
		ctx, cancel := context.WithTimeout(ctx, countTimeout)
		defer cancel()
		backlog, err := agent.Backlog(ctx)
		if err != nil {
			agent.Logger().WarnContext(ctx, "the backlog is left out of the metrics", "error", err)
			return nil // the collection as a whole has not failed
		}
		observer.ObserveInt64(working, int64(backlog.Working), ofAgent)
		observer.ObserveInt64(parked, int64(backlog.Parked), ofAgent)
		observer.ObserveInt64(waiting, int64(backlog.Waiting), ofAgent)
		observer.ObserveInt64(queued, int64(backlog.Queued), ofAgent)
		return nil
	}, working, parked, waiting, queued)
	if err != nil {
		return nil, err
	}
	return registration.Unregister, nil
}
