package heddle

import (
	"context"
	"slices"
	"sync"
)

// adopted holds the agents that were given to [Agent.Adopt].
type adopted struct {
	mu     sync.Mutex
	agents []*Agent
}

func (d *adopted) add(child *Agent) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.agents = append(slices.DeleteFunc(d.agents, func(other *Agent) bool { return other == child || other.isClosing() }), child)
}

// open returns those that have not been closed.
func (d *adopted) open() []*Agent {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(d.agents), (*Agent).isClosing)
}

// team returns the agent and those that it has adopted, at any depth. Plugins adopt as they start.
func (a *Agent) team(ctx context.Context) ([]*Agent, error) {
	agents := []*Agent{a}
	for i := 0; i < len(agents); i++ {
		if err := agents[i].Ready(ctx); err != nil {
			return nil, err
		}
		for _, child := range agents[i].adopted.open() {
			if !slices.Contains(agents, child) {
				agents = append(agents, child)
			}
		}
	}
	return agents, nil
}
