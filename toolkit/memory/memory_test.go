package memory_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/internal/testkit/plugintest"
	"github.com/heddle/heddle/internal/testkit/tooltest"
	"github.com/heddle/heddle/plugin"
	sqlitestore "github.com/heddle/heddle/store/sqlite"
	"github.com/heddle/heddle/toolkit/memory"
	"github.com/heddle/heddle/toolkit/memory/sqlite"
	"github.com/heddle/heddle/window"
)

var project = memory.Space{Agent: "default", Namespace: "project"}

func newIndex(t *testing.T) memory.Index {
	index, err := sqlite.OpenInMemory(t.Context())
	expect.NoError(t, err)
	t.Cleanup(func() { index.Close() })
	return index
}

func newAgent(t *testing.T, options memory.Options, agent heddle.Options) plugintest.Puppet {
	p, err := memory.New(options)
	expect.NoError(t, err)
	agent.Plugins = []plugin.Plugin{p}
	return plugintest.NewPuppet(t, agent)
}

func TestTools(t *testing.T) {
	first := newAgent(t, memory.Options{Index: newIndex(t), MaxChars: 400}, heddle.Options{})
	reply := first.Want("memory_remember", `{"text":"We deployed in 北京.`+strings.Repeat(" And so on.", 30)+` The end."}`, "Remembered as ").Text()
	id := strings.TrimSuffix(strings.TrimPrefix(reply, "Remembered as "), ".")
	item := `{"id":"` + id + `"`

	second := first.In(nil)
	second.Want("memory_search", `{"query":"deployments"}`, "…")
	second.Want("memory_search", `{"query":"北京","limit":-1}`, id)
	second.Want("memory_search", `{"query":""}`, id)
	second.Want("memory_fetch", item+`}`, "The end.")
	second.Want("memory_update", item+`,"text":"We moved to Oslo."}`, "Updated")
	second.Want("memory_search", `{"query":"北京"}`, "No memory matches")
	second.Want("memory_search", `{"query":"moving"}`, "Oslo")
	second.WantError("memory_fetch", `{"id":""}`, "empty")
	second.WantError("memory_remember", `{"text":" "}`, "empty")
	second.WantError("memory_update", item+`,"text":"`+strings.Repeat("字", 401)+`"}`, "the limit is 400")
	second.Want("memory_forget", item+`}`, "Forgotten")
	second.Want("memory_forget", item+`}`, "already forgotten")
	second.WantError("memory_fetch", item+`}`, "no such memory")
	second.WantError("memory_update", item+`,"text":"new"}`, "no such memory")
}

func TestARepeatedCallRemembersOnce(t *testing.T) {
	index := newIndex(t)
	p, err := memory.New(memory.Options{Index: index})
	expect.NoError(t, err)
	for _, key := range []string{"one", "one", "two"} {
		call := tooltest.Args{"text": "a fact"}.Call()
		call.AgentID, call.Key = project.Agent, key
		tooltest.Run(t, p.Tools[0], call)
	}
	if items, err := index.Find(t.Context(), project, memory.Query{}); len(items) != 2 {
		t.Errorf("got %v, %v; want two items", items, err)
	}
}

func TestUsersAndAgentsStayApart(t *testing.T) {
	options := memory.Options{Index: newIndex(t), MetaKey: "user"}
	agent, one := newAgent(t, options, heddle.Options{}), map[string]string{"user": "1"}
	agent.In(one).Want("memory_remember", `{"text":"likes quokkas"}`, "Remembered")
	agent.In(one).Want("memory_search", `{"query":"quokka"}`, "likes quokkas")

	for _, stranger := range []plugintest.Puppet{
		agent.In(map[string]string{"user": "2"}),
		newAgent(t, options, heddle.Options{ID: "other"}).In(one),
		newAgent(t, memory.Options{Index: options.Index, Namespace: "1"}, heddle.Options{}),
	} {
		stranger.Want("memory_search", `{"query":"quokka"}`, "No memory matches")
		if system := stranger.Request().System; strings.Contains(system, "quokka") {
			t.Errorf("a stranger's system text is %q", system)
		}
	}
	for _, nobody := range []plugintest.Puppet{agent, agent.In(map[string]string{"user": ""})} {
		nobody.WantError("memory_remember", `{"text":"lost"}`, `"user"`)
		nobody.WantError("memory_search", `{"query":"quokka"}`, `"user"`)
	}
}

func TestTheOverviewIsFixedUntilACompactionOrAnErasure(t *testing.T) {
	index := newIndex(t)
	store, err := sqlitestore.Open(t.Context(), filepath.Join(t.TempDir(), "store.db"), sqlitestore.Options{})
	expect.NoError(t, err)
	t.Cleanup(func() { store.Close() })
	start := func() plugintest.Puppet {
		return newAgent(t, memory.Options{Index: index, OverviewItems: 1}, heddle.Options{Store: store, Budget: window.Budget{InputTokens: 8000}})
	}
	expect.NoError(t, index.Add(t.Context(), project, "a", "the older fact"))
	agent := start()
	before := agent.Say("Hello").System
	agent.Want("memory_remember", `{"text":"the newer fact"}`, "Remembered")
	expect.NoError(t, agent.Agent.Close(t.Context()))

	agent = start()
	for range 4 {
		if got := agent.Say(strings.Repeat("Many words. ", 300)).System; got != before || !strings.Contains(got, "[a] the older fact") {
			t.Fatalf("the system text was %q and is %q", before, got)
		}
	}
	expect.NoError(t, agent.Session.Compact(t.Context()))
	if got := agent.Say("Hello").System; !strings.Contains(got, "newer") || strings.Contains(got, "older") {
		t.Errorf("after a compaction: %q", got)
	}
	expect.NoError(t, index.Erase(t.Context(), project))
	if got := agent.Say("Hello").System; strings.Contains(got, "newer") {
		t.Errorf("after an erasure: %q", got)
	}
}

func TestNewRefusesUnclearOptions(t *testing.T) {
	index := newIndex(t)
	for want, options := range map[string]memory.Options{
		"no index": {}, "not both": {Index: index, Namespace: "a", MetaKey: "b"},
		`"="`: {Index: index, Namespace: "user=1"}, "negative": {Index: index, MaxChars: -1},
	} {
		if _, err := memory.New(options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestOnePluginServesOneAgent(t *testing.T) {
	p, err := memory.New(memory.Options{Index: newIndex(t)})
	expect.NoError(t, err)
	plugintest.NewPuppet(t, heddle.Options{Plugins: []plugin.Plugin{p}})
	other := plugintest.Agent(t, heddle.Options{ID: "other"})
	if err := other.Plugins().Register(t.Context(), p); err == nil || !strings.Contains(err.Error(), "for each agent") {
		t.Errorf("a second agent got %v", err)
	}
}
