package config_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/config"
	"github.com/heddle/heddle/internal/testkit/apitest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/tool"
)

func reload(t *testing.T, runtime *config.Runtime, text string) {
	t.Helper()
	write(t, "agent.yaml", text)
	expect.Value(runtime.Reload(t.Context()))(t)
}

func TestReloadAppliesEveryFileAndKeepsTheOverrides(t *testing.T) {
	project(t, map[string]string{".env": "KEY=old\n"})
	_, oldModel := serve(t, apitest.Text("old"))
	server, _ := serve(t, writing("a.txt"), apitest.Calling("list_files", `{}`))
	runtime := open(t, load(t, oldModel, config.Overrides{Deny: []string{"writes"}}), config.OpenOptions{
		Customize: func(o *heddle.Options) error {
			o.Tools = append(o.Tools, tool.Tool{Name: "hosts_own"})
			return nil
		},
	})
	expect.Equal(t, expect.Value(prompt(t, runtime.Agent))(t).Text, "old")

	write(t, ".env", "KEY=new\n")
	write(t, "context.yaml", "system: {slots: [{name: role, content: From the context.}]}\n")
	reload(t, runtime, "model: {name: other, api_key_env: KEY, base_url: "+server.URL+`}
context: context.yaml
tools: {builtin: [file.write, file.list]}
permissions: {writes: allow}
limits: {max_steps: 2}
memory: true
`)
	result, _ := prompt(t, runtime.Agent)
	expect.Equal(t, result.StopReason, heddle.StopLimitReached)
	first := server.Requests()[0]
	expect.Equal(t, first.Model+", "+first.Header.Get("Authorization"), "other, Bearer new")
	expect.Contains(t, first.System, "From the context.")
	expect.Contains(t, strings.Join(first.Tools, " "), "write_file", "memory_search", "hosts_own")
	expect.Contains(t, lastText(server, 1), "denied")
}

func TestReloadNamesWhatIsWrongAndChangesNothing(t *testing.T) {
	project(t, nil)
	_, model := serve(t)
	runtime := open(t, load(t, model+"system: Old.\n", config.Overrides{}), config.OpenOptions{})
	for text, cause := range map[string]string{
		model + "name: other":                                                "name: cannot change",
		model + "session: none":                                              "session.backend: cannot change",
		model + "session: {path: other.db}":                                  "session.path: cannot change",
		model + "limits: {max_idle_sessions: 1}":                             "limits.max_idle_sessions: cannot change",
		model + "subagents: [missing.yaml]":                                  "missing.yaml",
		model + "tools: [":                                                   "agent.yaml",
		strings.Replace(model, "{", "{headers_env: {X-Key: UNSET_KEY}, ", 1): "UNSET_KEY",
	} {
		write(t, "agent.yaml", "system: New.\n"+text)
		_, err := runtime.Reload(t.Context())
		if _, ok := errors.AsType[*config.Error](err); !ok || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q gave %v, want %s", text, err, cause)
		}
		expect.Equal(t, runtime.Agent.Instruction(), "Old.")
	}
}

func TestReloadRestartsOnlyThePluginsThatChanged(t *testing.T) {
	project(t, map[string]string{"mcp.json": `{"mcpServers": {}}`, "skills/a/SKILL.md": "---\nname: a\ndescription: One.\n---\n"})
	_, model := serve(t)
	all := model + "mcp: mcp.json\nmemory: true\ntodo: true\nskills: true\n"
	runtime := open(t, load(t, all+"goal: true\n", config.Overrides{}), config.OpenOptions{})
	restarted := func(text string) (names []string) {
		expect.NoError(t, runtime.Agent.Ready(t.Context()))
		before := runtime.Agent.Plugins().Snapshots()
		reload(t, runtime, text)
		for _, now := range runtime.Agent.Plugins().Snapshots() {
			if !slices.Contains(before, now) {
				names = append(names, now.Name)
			}
		}
		return names
	}
	expect.Equal(t, restarted(all+"goal: true\nsystem: New.\n"), nil)
	expect.Equal(t, restarted(all+"goal: {enabled: true, max_rounds: 2}\n"), []string{"goal"})
	write(t, ".env", "TOKEN=new\n")
	write(t, "skills/a/SKILL.md", "---\nname: a\ndescription: Two.\n---\n")
	expect.Equal(t, restarted(all), []string{"mcp", "skills"})
	expect.Equal(t, runtime.Agent.Plugins().Has("goal"), false, "whether the goal plugin is left")
}

func TestAReloadedSubagentTakesOverAWaitingTask(t *testing.T) {
	_, parentModel := serve(t, apitest.Calling("helper", `{"task":"write"}`), apitest.Text("done"))
	child, childModel := serve(t, writing("a.txt"), apitest.Text("written"))
	childModel += "tools: {builtin: [file.write]}\n"
	project(t, map[string]string{"helper.yaml": childModel + "system: Old.\n"})
	var closed atomic.Bool
	runtime := open(t, load(t, parentModel+"subagents: [helper.yaml]\n", config.Overrides{}), config.OpenOptions{
		Instrument: func(o *heddle.Options) {
			o.SetupSession = func(_ context.Context, _ *heddle.Session, setup *heddle.SessionSetup) error {
				if o.Instruction == "Old." {
					setup.Teardown = func() { closed.Store(true) }
				}
				return nil
			}
		},
	})
	waiting := expect.Value(prompt(t, runtime.Agent))(t)

	write(t, "helper.yaml", childModel+"system: New.\n")
	expect.Value(runtime.Reload(t.Context()))(t)
	session := expect.Value(runtime.Agent.Sessions().Get(t.Context(), "s1"))(t)
	run := expect.Value(session.Answer(t.Context(), waiting.Pending[0].ID, tool.Answer{Decision: tool.Approve}))(t)
	expect.Equal(t, expect.Value(run.Wait(t.Context()))(t).Text, "done")
	expect.Equal(t, []string{child.Requests()[0].System, child.Requests()[1].System}, []string{"Old.", "New."})
	expect.Eventually(t, "the closing of the old sub-agent", closed.Load)
}
