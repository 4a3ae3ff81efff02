package mcp

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/tools/mcpname"
	"github.com/heddle/heddle/plugin"
	"github.com/heddle/heddle/tool"
)

// fleet is the running servers of one plugin, and the tools that they offer.
type fleet struct {
	life    context.Context
	host    *plugin.Host
	options Options
	servers []*supervisor

	mu     sync.Mutex
	offers map[*supervisor]offer
}

// offer is what the agent took of a server's tools, and why not the others.
type offer struct {
	tools    []tool.Tool
	problems []string
}

func launch(life context.Context, host *plugin.Host, options Options) *fleet {
	f := &fleet{life: life, host: host, options: options, offers: map[*supervisor]offer{}}
	for i, label := range mcpname.Servers(options.serverNames()) {
		f.servers = append(f.servers, newSupervisor(f, options.Servers[i], label))
	}
	for _, s := range f.servers {
		go s.run(life)
	}
	return f
}

func (f *fleet) awaitFirstAttempts(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, f.options.ReadyTimeout)
	defer cancel()
	for _, s := range f.servers {
		if _, err := s.await(ctx, func(now status) bool { return now.link != nil || now.failures > 0 }); err != nil && f.life.Err() == nil {
			f.host.Logger.Warn("an MCP server is still starting; going on without its tools", "server", s.server.Name)
		}
	}
}

func (f *fleet) awaitEnd(ctx context.Context) error {
	for _, s := range f.servers {
		select {
		case <-s.ended:
		case <-ctx.Done():
			return s.server.blame(fmt.Errorf("it has not stopped: %w", ctx.Err()))
		}
	}
	return nil
}

func (f *fleet) problems() (all []string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, s := range f.servers {
		if now := s.current(); now.link == nil {
			all = append(all, s.server.blame(now.why).Error())
		}
		all = append(all, f.offers[s].problems...)
	}
	return all
}

// publish replaces one server's tools with those of the listed that are usable.
func (f *fleet) publish(s *supervisor, listed []*sdk.Tool) {
	var next offer
	refuse := func(name string, err error) {
		next.problems = append(next.problems, s.server.blame(fmt.Errorf("tool %q is left out: %w", name, err)).Error())
	}
	var usable []tool.Tool
	names := make([]string, len(listed))
	for i, remote := range listed {
		names[i] = remote.Name
	}
	for i, named := range mcpname.Tools(s.label, names) {
		if t, err := s.adapt(listed[i], named); err != nil {
			refuse(names[i], err)
		} else {
			usable = append(usable, t)
		}
	}

	f.mu.Lock()
	defer f.mu.Unlock()
	var others []tool.Tool
	for _, other := range f.servers {
		if other != s {
			others = append(others, f.offers[other].tools...)
		}
	}
	next.tools = f.admit(others, usable, refuse)
	for _, problem := range next.problems {
		if !slices.Contains(f.offers[s].problems, problem) {
			f.host.Logger.Warn("an MCP tool is unusable", "error", problem)
		}
	}
	f.offers[s] = next
}

// admit sets the plugin's tools to those that are settled and as many candidates
// as the agent takes. If it refuses, as for a name that is taken, halving finds the culprits.
func (f *fleet) admit(settled, candidates []tool.Tool, refuse func(name string, err error)) (admitted []tool.Tool) {
	err := f.host.SetTools(slices.Concat(settled, candidates))
	switch {
	case err == nil:
		return candidates
	case len(candidates) == 0 || errors.Is(err, heddle.ErrClosed) || errors.Is(err, plugin.ErrUnknownPlugin):
		return nil // the plugin is on its way out
	case len(candidates) == 1:
		refuse(candidates[0].Name, err)
		return f.admit(settled, nil, refuse)
	}
	half := len(candidates) / 2
	admitted = f.admit(settled, candidates[:half], refuse)
	return slices.Concat(admitted, f.admit(slices.Concat(settled, admitted), candidates[half:], refuse))
}
