package config_test

import (
	"os"
	"strings"
	"testing"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/config"
	"github.com/heddle/heddle/internal/testkit/apitest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/journal"
)

func TestSubagentSharesTheStoreAndKeyButIsNotCustomized(t *testing.T) {
	project(t, map[string]string{".env": "OPENAI_API_KEY=k1"})
	child, childModel := serve(t, apitest.Text("found it"))
	write(t, "agents/finder.yaml", childModel+"system: Find things.\nsession: none")
	parent, model := serve(t, apitest.Calling("finder", `{"task":"look"}`), apitest.Text("done"))
	runtime := open(t, load(t, model+"subagents: [agents/finder.yaml]", config.Overrides{}), config.OpenOptions{
		Customize: func(o *heddle.Options) error { o.Instruction = "Custom."; return nil },
	})
	_, err := prompt(t, runtime.Agent)
	expect.NoError(t, err)
	expect.Equal(t, lastText(parent, 1), "found it", "result")
	expect.Equal(t, parent.Requests()[0].System+child.Requests()[0].System, "Custom.Find things.", "system texts")
	expect.Equal(t, child.Requests()[0].Header.Get("Authorization"), "Bearer k1", "key")
	heads, _, err := runtime.Store.List(t.Context(), journal.Query{Agent: "assistant/finder", Limit: 10})
	expect.NoError(t, err)
	expect.Equal(t, len(heads), 1, "the child's sessions")
}

// The parent has no write_file of its own.
func TestSubagentWritesOnlyAsBothAllow(t *testing.T) {
	for _, c := range []struct {
		parent, child, path string
		written, waits      bool
	}{
		{parent: "allow", path: "a.txt", written: true},
		{parent: "allow", path: "agent.yaml"},
		{parent: "allow", child: "deny", path: "a.txt"},
		{parent: "deny", child: "allow", path: "a.txt"},
		{parent: "confirm", child: "allow", path: "a.txt", waits: true},
	} {
		t.Run(c.parent+" "+c.child+" "+c.path, func(t *testing.T) {
			project(t, nil)
			_, childModel := serve(t, writing(c.path), apitest.Text("tried"))
			write(t, "agents/w.yaml", childModel+"name: writer\ntools: {builtin: [file.write]}\npermissions:\n  writes: "+c.child)
			_, model := serve(t, apitest.Calling("writer", `{"task":"write"}`), apitest.Text("done"))
			result := run(t, model+"subagents: [agents/w.yaml]\npermissions: {writes: "+c.parent+"}")
			content, _ := os.ReadFile(c.path)
			expect.Equal(t, []bool{string(content) == "new", result.Phase == heddle.PhaseWaiting}, []bool{c.written, c.waits}, "written, waits")
		})
	}
}

func TestSubagentMistakes(t *testing.T) {
	project(t, map[string]string{"work/.keep": "", "b.yaml": minimal + "subagents: [agent.yaml]", "leaf.yaml": minimal})
	for text, want := range map[string]string{
		"subagents: [b.yaml]":                                     "b.yaml:2: subagents[0]: an agent cannot be its own sub-agent: agent.yaml → a.yaml → b.yaml → agent.yaml",
		"subagents: [gone.yaml]":                                  "a.yaml:2: subagents[0]: gone.yaml: there is no such file",
		"subagents: [leaf.yaml, leaf.yaml]":                       `a.yaml:2: subagents[1]: the agent already has a tool named "leaf"`,
		"name: read_file":                                         `agent.yaml:3: subagents[0]: the agent already has a tool named "read_file"`,
		"permissions: {workspace: .}":                             "a.yaml:2: permissions.workspace: goes beyond what the parent, agent.yaml, allows",
		"command: {network: true}":                                "a.yaml:2: command.network: goes beyond",
		"command: {sandbox: off}":                                 "a.yaml:2: command.sandbox: goes beyond",
		"command: {write_paths: [work, b.yaml]}":                  "a.yaml:2: command.write_paths[1]: goes beyond",
		"command: {pass_env: [HOME]}":                             "a.yaml:2: command.pass_env[0]: goes beyond",
		"subagents: [" + strings.Repeat("leaf.yaml, ", 100) + "]": "a.yaml:2: subagents: there are more than 100 sub-agents",
	} {
		write(t, "a.yaml", minimal+text)
		if got := problems(t, minimal+"permissions: {workspace: work}\nsubagents: [a.yaml]", config.Overrides{}); !strings.Contains(got.Error(), want) {
			t.Errorf("%s\ngave %.300v\nwant %s", text, got, want)
		}
	}
}
