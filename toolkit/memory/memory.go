// Package memory lets an agent keep knowledge across sessions and look it up.
//
// The plugin has five tools, and puts a short overview in the system text. The
// items are in an [Index], which the host application can also use directly, to
// list, search, forget and erase.
package memory

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"sync/atomic"

	"github.com/heddle/heddle/plugin"
)

// Options configures the plugin. Only Index is required.
type Options struct {
	// Index holds the items. The plugin does not close it.
	Index Index
	// Namespace is shared by all of the agent's sessions. The default is "project".
	Namespace string
	// MetaKey, in place of Namespace, gives each value of that key in a session's
	// meta the namespace "key=value". A session without a value has no memory.
	MetaKey string
	// PerTenant puts "tenant=NAME/" before the namespace of a session whose meta has a
	// tenant, so that two tenants share no memory even if their users have the same names.
	PerTenant bool
	// OverviewItems is how many of the latest items the system text shows. The
	// default is 10, and a negative number means none.
	OverviewItems int
	// MaxChars limits an item's text. The default is 4,000.
	MaxChars int
}

// Space returns where an agent keeps the memories of a session with that meta.
func (o Options) Space(agentID string, meta map[string]string) (Space, error) {
	prefix := ""
	if tenant := meta["tenant"]; o.PerTenant && tenant != "" {
		prefix = "tenant=" + url.PathEscape(tenant) + "/"
	}
	switch {
	case o.MetaKey == "":
		return Space{agentID, prefix + cmp.Or(o.Namespace, "project")}, nil
	case meta[o.MetaKey] == "":
		return Space{}, fmt.Errorf("memory is kept for each %q, and this session's meta has none", o.MetaKey)
	default:
		return Space{agentID, prefix + o.MetaKey + "=" + meta[o.MetaKey]}, nil
	}
}

type memory struct {
	Options
	host atomic.Pointer[plugin.Host]
}

// New returns the plugin "memory". It serves one agent.
func New(options Options) (plugin.Plugin, error) {
	switch {
	case options.Index == nil:
		return plugin.Plugin{}, errors.New("memory: there is no index")
	case options.Namespace != "" && options.MetaKey != "":
		return plugin.Plugin{}, errors.New("memory: set a namespace or a meta key, not both")
	case strings.Contains(options.Namespace+options.MetaKey, "="):
		return plugin.Plugin{}, errors.New(`memory: a namespace or meta key cannot contain "="`)
	case options.MaxChars < 0:
		return plugin.Plugin{}, errors.New("memory: the limit of characters is negative")
	}
	options.OverviewItems, options.MaxChars = cmp.Or(options.OverviewItems, 10), cmp.Or(options.MaxChars, 4000)
	m := &memory{Options: options}
	return plugin.Plugin{
		Name:        "memory",
		Description: "Knowledge that is kept across sessions.",
		Start:       m.start,
		System:      m.system,
		Tools:       m.tools(),
		Hooks:       []plugin.Hook{plugin.Erase.Handle(m.erase)},
	}, nil
}

func (m *memory) start(_ context.Context, host *plugin.Host) error {
	if m.host.CompareAndSwap(nil, host) {
		return nil
	}
	if first := m.host.Load().AgentID; first != host.AgentID {
		return fmt.Errorf("the plugin serves agent %q: call memory.New for each agent", first)
	}
	m.host.Store(host)
	return nil
}
