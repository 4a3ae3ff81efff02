package engine

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/heddle/heddle/internal/text/jsonx"
	"github.com/heddle/heddle/journal"
)

const (
	probeSpace = "heddle/probes"
	// probeInterval is the least time between two probes of an endpoint that is down.
	probeInterval = 2 * time.Second
)

// probes lets the runs that are parked on one endpoint take turns at trying it.
// An endpoint that is down has an item in the store, so that all processes share
// the turns. If the store fails, the run goes ahead, and its commit meets the failure.
type probes struct {
	store journal.Store
	agent string

	mu sync.Mutex
	// endpoints has the endpoint of each model that this process has seen fail.
	endpoints map[string]string
	// answered has those that have replied since their last extra probe.
	answered map[string]bool
}

// outage is the item of an endpoint that is down.
type outage struct {
	FailedAt  time.Time `json:"failed_at"`
	NextProbe time.Time `json:"next_probe"`
}

func newProbes(store journal.Store, agent string) *probes {
	return &probes{store: store, agent: agent, endpoints: map[string]string{}, answered: map[string]bool{}}
}

// noteFailure remembers a model's endpoint, which only its failures name.
func (p *probes) noteFailure(modelName, endpoint string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.endpoints[modelName] = endpoint
}

// noteReply allows one extra probe, so that parked runs keep up with new ones
// while an endpoint refuses only some requests. It does not touch the store.
func (p *probes) noteReply(modelName string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if endpoint, failed := p.endpoints[modelName]; failed {
		p.answered[endpoint] = true
	}
}

func (p *probes) takeExtraProbe(endpoint string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	answered := p.answered[endpoint]
	delete(p.answered, endpoint)
	return answered
}

// markDown notes a failure. It may lose to another process's write, which says as much.
// It does not put off a probe that is planned, or new runs that keep failing would leave the parked ones no turn.
func (p *probes) markDown(ctx context.Context, endpoint string) {
	item, o, down := p.read(ctx, endpoint)
	if o.FailedAt = time.Now(); !down {
		o.NextProbe = o.FailedAt.Add(probeInterval)
	}
	_ = p.write(ctx, item, o)
}

// markUp lets every run go ahead. If it loses to another write, a later probe repeats it.
func (p *probes) markUp(ctx context.Context, endpoint string) {
	if item, _, down := p.read(ctx, endpoint); down {
		item.Value = nil
		_, _ = p.store.PutItem(ctx, item)
	}
}

// admit reports whether a run may try the endpoint now: because that is up, or as
// the next probe. If it may not, failedAt is the time of the last failure.
func (p *probes) admit(ctx context.Context, endpoint string) (admitted bool, failedAt time.Time) {
	item, o, down := p.read(ctx, endpoint)
	if !down || p.takeExtraProbe(endpoint) {
		return true, failedAt
	}
	if o.NextProbe.After(time.Now()) {
		return false, o.FailedAt
	}
	o.NextProbe = time.Now().Add(probeInterval)
	return !errors.Is(p.write(ctx, item, o), journal.ErrStale), o.FailedAt
}

func (p *probes) read(ctx context.Context, endpoint string) (item journal.Item, o outage, down bool) {
	items, err := p.store.Items(ctx, journal.ItemQuery{Agent: p.agent, Space: probeSpace, Key: endpoint})
	if err != nil || len(items) == 0 {
		return journal.Item{Agent: p.agent, Space: probeSpace, Key: endpoint}, o, false
	}
	_ = jsonx.Unmarshal(items[0].Value, &o) // a damaged item admits a probe, which replaces it
	return items[0], o, true
}

func (p *probes) write(ctx context.Context, item journal.Item, o outage) (err error) {
	if item.Value, err = jsonx.Marshal(o); err == nil {
		_, err = p.store.PutItem(ctx, item)
	}
	return err
}
