// Package mcp gives an agent the tools of Model Context Protocol servers.
//
// [Load] reads the servers from an mcpServers file, and [New] makes a plugin of
// them. A tool is named mcp__server__tool, and a call of it needs approval unless
// the options allow it. A server that fails is reported in the log and in the
// plugin's availability, and is started again; the others go on.
package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/heddle/heddle/internal/tools/mcpname"
	"github.com/heddle/heddle/plugin"
	"github.com/heddle/heddle/tool"
	"github.com/heddle/heddle/window"
)

// Options configures the plugin.
type Options struct {
	Servers []Server
	// Allow lists what runs without approval: a "server" or a "server/tool".
	// Each may be a pattern for [path.Match].
	Allow []string
	// Policy decides on the calls that Allow does not cover. The default confirms each.
	Policy tool.Policy
	// ReadyTimeout is how long the agent waits for the servers before it begins. The
	// tools of one that takes longer appear when it is up. The default is 10 seconds.
	ReadyTimeout time.Duration
	// StartTimeout is how long a server may take to start and list its tools before
	// it is given up and tried again. The default is a minute.
	StartTimeout time.Duration
	// CallTimeout limits a call. The default is the agent's limit for tools.
	CallTimeout time.Duration
}

// New returns the plugin "mcp". Its servers run from its start until it stops.
func New(options Options) (plugin.Plugin, error) {
	if err := options.check(); err != nil {
		return plugin.Plugin{}, err
	}
	options.Servers, options.Allow = slices.Clone(options.Servers), slices.Clone(options.Allow)
	options.ReadyTimeout = cmp.Or(options.ReadyTimeout, 10*time.Second)
	options.StartTimeout = cmp.Or(options.StartTimeout, time.Minute)
	if options.Policy == nil {
		options.Policy = tool.Always(tool.Confirm)
	}
	r := &runner{options: options}
	text := options.systemText()
	return plugin.Plugin{
		Name:         "mcp",
		Description:  "The tools of MCP servers.",
		Start:        r.start,
		Stop:         r.stop,
		Availability: r.availability,
		System:       func(context.Context, window.Scope) (string, error) { return text, nil },
	}, nil
}

func (o Options) check() error {
	var problems []error
	if min(o.ReadyTimeout, o.StartTimeout, o.CallTimeout) < 0 {
		problems = append(problems, errors.New("an MCP timeout is negative"))
	}
	owners := map[string]string{}
	for _, server := range o.Servers {
		problems = append(problems, server.blame(server.checkShape()))
		prefix := mcpname.Tool(server.Name, "")
		// If one of the two is named just so, a rule that is written for it could cover the other.
		if owner, taken := owners[prefix]; taken && (owner == server.Name || prefix == "mcp__"+owner+"__" || prefix == "mcp__"+server.Name+"__") {
			problems = append(problems, server.blame(fmt.Errorf("its tools would be named like those of %q", owner)))
		}
		owners[prefix] = server.Name
	}
	for _, pattern := range o.Allow {
		if _, err := path.Match(pattern, ""); err != nil {
			problems = append(problems, fmt.Errorf("the MCP allow list has the invalid pattern %q", pattern))
		}
	}
	return errors.Join(problems...)
}

// systemText tells the model what there is to search for when tools are deferred.
func (o Options) systemText() string {
	if len(o.Servers) == 0 {
		return ""
	}
	return "Tools named mcp__<server>__<tool> come from these servers: " + strings.Join(o.serverNames(), ", ") + "."
}

func (o Options) serverNames() []string {
	names := make([]string, len(o.Servers))
	for i, server := range o.Servers {
		names[i] = server.Name
	}
	return names
}

func (o Options) policy(server, name string) tool.Policy {
	if slices.ContainsFunc(o.Allow, func(pattern string) bool { return covers(pattern, server, name) }) {
		return tool.Always(tool.Allow)
	}
	return o.Policy
}

// covers reports whether an entry of the allow list applies to a server's tool.
func covers(pattern, server, name string) bool {
	return slices.ContainsFunc([]string{server, server + "/" + name}, func(form string) bool {
		matched, _ := path.Match(pattern, form) // New has checked the pattern
		return matched
	})
}

// runner has a fleet for each start of the plugin: registering it again starts
// the new one before the old one stops.
type runner struct {
	options Options

	mu     sync.Mutex
	fleets []*fleet
}

func (r *runner) start(ctx context.Context, host *plugin.Host) error {
	f := launch(ctx, host, r.options)
	r.mu.Lock()
	r.fleets = append(r.fleets, f)
	r.mu.Unlock()
	f.awaitFirstAttempts(ctx)
	return nil
}

// stop waits for the fleets whose context has ended.
func (r *runner) stop(ctx context.Context) error {
	r.mu.Lock()
	fleets := slices.Clone(r.fleets)
	r.mu.Unlock()
	for _, f := range fleets {
		if f.life.Err() == nil {
			continue
		}
		if err := f.awaitEnd(ctx); err != nil {
			return err
		}
		r.mu.Lock()
		r.fleets = slices.DeleteFunc(r.fleets, func(other *fleet) bool { return other == f })
		r.mu.Unlock()
	}
	return nil
}

func (r *runner) availability(context.Context) plugin.Availability {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.fleets) == 0 {
		return plugin.Availability{Reasons: []string{"the MCP servers are not started"}}
	}
	reasons := r.fleets[len(r.fleets)-1].problems()
	return plugin.Availability{Available: len(reasons) == 0, Reasons: reasons}
}
