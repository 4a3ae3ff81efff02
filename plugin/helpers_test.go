package plugin_test

import (
	"context"
	"errors"
	"log/slog"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"

	"go.uber.org/goleak"

	"github.com/heddle/heddle/plugin"
	"github.com/heddle/heddle/tool"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var errBoom = errors.New("boom")

// starting returns a registry that is closed with the test.
func starting(t testing.TB, config plugin.Config, plugins ...plugin.Plugin) *plugin.Registry {
	t.Helper()
	config.Logger = slog.New(slog.DiscardHandler)
	r, err := plugin.NewRegistry(config, plugins)
	must(t, err)
	t.Cleanup(func() { _ = r.Close(context.Background()) })
	return r
}

func ready(t testing.TB, plugins ...plugin.Plugin) *plugin.Registry {
	t.Helper()
	r := starting(t, plugin.Config{}, plugins...)
	must(t, r.Ready(t.Context()))
	return r
}

// acquire returns a view that is released with the test.
func acquire(t testing.TB, r *plugin.Registry) *plugin.View {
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

func currentTools(r *plugin.Registry) string {
	view := r.Acquire()
	defer view.Release()
	return toolNames(view.Tools())
}

func status(t *testing.T, r *plugin.Registry, name string) plugin.Snapshot {
	t.Helper()
	snapshot, err := r.Status(name)
	must(t, err)
	return snapshot
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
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
