package cluster

import (
	"cmp"
	"slices"

	"github.com/riverqueue/river"

	"github.com/heddle/heddle"
)

// member is one agent's part of a node.
type member struct {
	node    *Node
	agentID string
	// runs, firings and notices name the agent's queues.
	runs, firings, notices string
	// agent is set when the node starts.
	agent *heddle.Agent
	// erasuresResumed is the sweep's own.
	erasuresResumed bool
}

func newMember(n *Node, agentID string) *member {
	id := cmp.Or(agentID, "default")
	return &member{node: n, agentID: id, runs: queueName("runs", id), firings: queueName("firings", id), notices: queueName("notices", id)}
}

func (m *member) queues() map[string]river.QueueConfig {
	return map[string]river.QueueConfig{
		m.runs:    {MaxWorkers: m.node.workers},
		m.firings: {MaxWorkers: firingWorkers},
		m.notices: {MaxWorkers: firingWorkers},
	}
}

// memberOf returns the member whose queue it is. The node fetches from no other.
func (n *Node) memberOf(queue string) *member {
	return n.members[slices.IndexFunc(n.members, func(m *member) bool { return queue == m.runs || queue == m.firings || queue == m.notices })]
}
