package heddle

import (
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
