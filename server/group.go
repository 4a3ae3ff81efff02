package server

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/api"
	"github.com/heddle/heddle/server/internal/service"
)

// group is what the agents of a server share.
type group struct {
	agents []*heddle.Agent
	// servers has each agent's by its id.
	servers   map[string]*Server
	limits    *service.Limits
	readiness readiness
}

// NewGroup is [New] for several agents. Each has its routes under /agents/ID/, and the
// first has them at the root too. They share the options, the probes and the console.
func NewGroup(agents []*heddle.Agent, opts Options) (*Server, error) {
	if err := errors.Join(opts.complete(), checkAgents(agents, opts)); err != nil {
		return nil, err
	}
	g := &group{agents: slices.Clone(agents), servers: map[string]*Server{}, limits: service.NewLimits(opts.Users)}
	for _, agent := range agents {
		g.servers[agent.ID()] = newServer(g, agent, opts)
	}
	return g.servers[agents[0].ID()], nil
}

func checkAgents(agents []*heddle.Agent, opts Options) error {
	if len(agents) == 0 || slices.Contains(agents, nil) {
		return errors.New("a server needs at least one agent, and none can be nil")
	}
	served := map[string]bool{}
	for _, agent := range agents {
		id := agent.ID()
		if served[id] {
			return fmt.Errorf("two agents have the id %q: give each its own", id)
		}
		if len(agents) > 1 && (id == "." || id == "..") {
			return fmt.Errorf("the agent %q needs another id, since clients drop that one from a path", id)
		}
		served[id] = true
	}
	for id := range opts.UsersOf {
		if !served[id] {
			return fmt.Errorf("UsersOf has %q, which is none of the agents", id)
		}
	}
	return nil
}

// splitAgent returns the id of the agent that an escaped path names, and the rest of
// the path. A path that names none is for the first agent.
func (g *group) splitAgent(path string) (id, rest string) {
	named, isNamed := strings.CutPrefix(path, api.AgentsPrefix)
	if !isNamed {
		return g.agents[0].ID(), path
	}
	escaped, rest, _ := strings.Cut(named, "/")
	id, _ = url.PathUnescape(escaped) // net/http has checked the escapes
	return id, "/" + rest
}

// serverOf returns the server of the agent with the id.
func (g *group) serverOf(id string) (*Server, error) {
	if server := g.servers[id]; server != nil {
		return server, nil
	}
	return nil, api.Errorf(heddle.CodeNotFound, "there is no agent %.140q: GET /v1/agents lists them", id)
}
