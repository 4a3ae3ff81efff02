package plugin_test

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"

	"go.uber.org/goleak"

	"github.com/heddle/heddle/internal/pluginhost"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/plugin"
	"github.com/heddle/heddle/tool"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var errBoom, errClosed = errors.New("boom"), errors.New("closed")

// registry is both sides of a registry: the host application's and the agent's.
type registry struct {
	*plugin.Registry
	pluginhost.Control
	own *plugin.Host
}

// attach fills in what the agent lacks.
func attach(agent pluginhost.Agent, plugins ...plugin.Plugin) (r registry, err error) {
	agent.Context, agent.Logger = context.Background(), slog.New(slog.DiscardHandler)
	agent.ErrClosed = errClosed
	agent.Store = cmp.Or(agent.Store, journal.NewMemory())
	if agent.CheckTools == nil {
		agent.CheckTools = func(string, []tool.Tool) error { return nil }
	}
	if agent.OnChange == nil {
		agent.OnChange = func(string) {}
	}
	r.Registry, r.own, r.Control, err = plugin.Attach(agent, plugins)
	return r, err
}

// starting returns a registry that is closed with the test.
func starting(t testing.TB, agent pluginhost.Agent, plugins ...plugin.Plugin) registry {
	t.Helper()
	r, err := attach(agent, plugins...)
	expect.NoError(t, err)
	t.Cleanup(func() { _ = r.Close(context.Background()) })
	return r
}

// hostOf returns the host of a new plugin, or the agent's own for "".
func hostOf(t testing.TB, agent pluginhost.Agent, name string) *plugin.Host {
	t.Helper()
	r := starting(t, agent)
	host := r.own
	if name != "" {
		expect.NoError(t, r.Register(t.Context(), plugin.Plugin{Name: name, Start: func(_ context.Context, h *plugin.Host) error {
			host = h
			return nil
		}}))
	}
	return host
}

func ready(t testing.TB, plugins ...plugin.Plugin) registry {
	t.Helper()
	r := starting(t, pluginhost.Agent{}, plugins...)
	expect.NoError(t, r.Ready(t.Context()))
	return r
}

// acquire returns a view that is released with the test.
func acquire(t testing.TB, r registry) pluginhost.View {
	view := r.Acquire()
	t.Cleanup(view.Release)
	return view
}

// counted returns a plugin with the named tools, and how often it has stopped.
func counted(name string, toolNames ...string) (plugin.Plugin, *atomic.Int32) {
	stops := new(atomic.Int32)
	return plugin.Plugin{
		Name:  name,
		Tools: tools(toolNames...),
		Stop:  func(context.Context) error { stops.Add(1); return nil },
	}, stops
}

func tools(names ...string) (all []tool.Tool) {
	for _, name := range names {
		all = append(all, tool.Tool{Name: name})
	}
	return all
}

func toolNames(all []tool.Tool) string {
	var names []string
	for _, t := range all {
		names = append(names, t.Name)
	}
	return strings.Join(names, " ")
}

func currentTools(r registry) string {
	view := r.Acquire()
	defer view.Release()
	return toolNames(view.Tools(""))
}

func status(t *testing.T, r registry, name string) plugin.Snapshot {
	t.Helper()
	snapshot, err := r.Status(name)
	expect.NoError(t, err)
	return snapshot
}

func is(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("got the error %v, want %v", err, want)
	}
}

func says(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got the error %v, want one with %q", err, want)
	}
}
