package plugin_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/heddle/heddle/internal/pluginhost"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/plugin"
)

func TestHostReachesTheAgent(t *testing.T) {
	env := map[string]string{"A": "1"}
	host := hostOf(t, pluginhost.Agent{
		ID: "a1", Path: "/project",
		Env:    func() map[string]string { return env },
		Prompt: func(_ context.Context, p pluginhost.Prompt) (string, error) { return "run of " + p.SessionID, nil },
		Stop:   func(_ context.Context, id string) error { return errors.New("stopped " + id) },
	}, "")
	runID, err := host.Prompt(t.Context(), plugin.Prompt{SessionID: "s1"})
	expect.NoError(t, err)
	expect.Equal(t, []string{host.AgentID, host.Path, host.Env()["A"], runID}, []string{"a1", "/project", "1", "run of s1"})
	says(t, host.Stop(t.Context(), "s1"), "stopped s1")
	is(t, host.SetTools(nil), plugin.ErrUnknownPlugin)
}

func TestSetTools(t *testing.T) {
	changes := 0
	var host *plugin.Host
	r := starting(t, pluginhost.Agent{OnChange: func(string) { changes++ }},
		plugin.Plugin{Name: "p", Start: func(_ context.Context, h *plugin.Host) error {
			host = h
			return host.SetTools(tools("v1"))
		}},
		plugin.Plugin{Name: "q", Tools: tools("taken")},
	)
	expect.NoError(t, r.Ready(t.Context()))
	view := acquire(t, r)
	expect.NoError(t, host.SetTools(tools("v2")))
	says(t, host.SetTools(tools("taken")), "already offered")
	expect.Equal(t, []string{toolNames(view.Tools("")), currentTools(r)}, []string{"v1 taken", "v2 taken"})
	expect.Equal(t, changes, 0)

	expect.NoError(t, r.Register(t.Context(), plugin.Plugin{Name: "p", Tools: tools("v3")}))
	is(t, host.SetTools(tools("stale")), plugin.ErrUnknownPlugin)
	expect.Equal(t, currentTools(r), "v3 taken")
}

func TestDataLosesNoUpdateAndIsPrivate(t *testing.T) {
	store, ctx := journal.NewMemory(), t.Context()
	open := func(agent, name, collection string) plugin.Data[int] {
		return plugin.NewData[int](hostOf(t, pluginhost.Agent{ID: agent, Store: store}, name), collection)
	}
	data := open("a", "p", "counts")
	add := func(n *int) error { *n++; return nil }
	var writers sync.WaitGroup
	for range 50 {
		writers.Go(func() {
			_, err := data.Update(ctx, "n", add)
			expect.Equal(t, err, nil)
		})
	}
	writers.Wait()
	n, err := data.Update(ctx, "n", func(n *int) error {
		if *n++; *n == 51 {
			return data.Put(ctx, "n", 100) // another writer comes between
		}
		return nil
	})
	expect.NoError(t, err)
	expect.Equal(t, n, 101)
	_, err = data.Update(ctx, "n", func(n *int) error { *n = 0; return errBoom })
	is(t, err, errBoom)

	get := func(d plugin.Data[int]) string { return fmt.Sprint(d.Get(ctx, "n")) }
	expect.Equal(t, get(open("a", "p", "counts")), "101 true <nil>")
	for _, other := range []plugin.Data[int]{open("b", "p", "counts"), open("a", "q", "counts"), open("a", "p", "more")} {
		expect.Equal(t, get(other), "0 false <nil>")
	}
	expect.NoError(t, data.Delete(ctx, "n"))
	expect.NoError(t, data.Delete(ctx, "n"))
	expect.Equal(t, get(data), "0 false <nil>")
	for _, key := range []string{"", "a\x00", "\xff", strings.Repeat("k", 513)} {
		says(t, data.Put(ctx, key, 1), "a key is")
	}
}

func TestDataListsAcrossPages(t *testing.T) {
	data, ctx := plugin.NewData[int](hostOf(t, pluginhost.Agent{}, "p"), "numbers"), t.Context()
	expect.NoError(t, data.Put(ctx, "other", -1))
	for i := range 600 {
		expect.NoError(t, data.Put(ctx, fmt.Sprintf("n%03d", i), i))
	}
	next := 0
	for entry, err := range data.List(ctx, "n") {
		expect.NoError(t, err)
		expect.Equal(t, entry.Value, next)
		expect.NoError(t, data.Delete(ctx, entry.Key))
		next++
	}
	expect.Equal(t, next, 600)
}

func TestOwnedDataGoesWithItsSession(t *testing.T) {
	store, ctx, id := journal.NewMemory(), t.Context(), journal.ID{Agent: "a", Session: "s1"}
	data := plugin.NewData[string](hostOf(t, pluginhost.Agent{ID: "a", Store: store}, "p"), "goals")
	is(t, data.OwnedBy("s1").Put(ctx, "owned", "x"), journal.ErrNotFound)
	expect.NoError(t, store.Create(ctx, journal.Head{ID: id, Status: journal.Status{Phase: journal.Idle}}, nil))
	expect.NoError(t, data.OwnedBy("s1").Put(ctx, "owned", "x"))
	expect.NoError(t, data.Put(ctx, "owned", "still owned"))
	expect.NoError(t, data.Put(ctx, "free", "y"))
	expect.NoError(t, store.Delete(ctx, id, false))
	var keys []string
	for entry, err := range data.List(ctx, "") {
		expect.NoError(t, err)
		keys = append(keys, entry.Key)
	}
	expect.Equal(t, keys, []string{"free"})
}

type mapSettings map[string]json.RawMessage

func (m mapSettings) Load(_ context.Context, name string) (json.RawMessage, error) {
	return m[name], nil
}

func (m mapSettings) Save(_ context.Context, name string, settings json.RawMessage) error {
	m[name] = settings
	return nil
}

func TestSettings(t *testing.T) {
	type limits struct{ Max int }
	own := mapSettings{}
	for _, config := range []pluginhost.Agent{{Store: journal.NewMemory()}, {Settings: own}} {
		expect.NoError(t, hostOf(t, config, "p").SaveSettings(t.Context(), limits{7}))
		for name, want := range map[string]int{"p": 7, "q": 1, "": 1} {
			got := limits{1}
			expect.NoError(t, hostOf(t, config, name).LoadSettings(t.Context(), &got))
			expect.Equal(t, got.Max, want)
		}
	}
	expect.Equal(t, string(own["p"]), `{"Max":7}`)
}
