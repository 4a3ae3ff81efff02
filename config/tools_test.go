package config_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/heddle/heddle/config"
	"github.com/heddle/heddle/internal/testkit/apitest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/internal/testkit/testenv"
	"github.com/heddle/heddle/tool"
	"github.com/heddle/heddle/toolkit/shell"
)

func needShell(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the commands are for a POSIX shell")
	}
}

func TestPermissions(t *testing.T) {
	needShell(t)
	project(t, nil)
	const text = minimal + `
command: {sandbox: off}
permissions:
  execute: deny
  rules:
    tools: {file.edit: allow, "pay*": confirm, "pay_s*": allow, pay_secretly: deny, grep_search: confirm}
    commands: {git status: allow, git push: deny}
tools:
  builtin: [file.read, file.grep, file.write, file.edit, exec.command]
  external: [{name: plain}, {name: careful, permission: confirm}, {name: pay_big}, {name: pay_small, permission: deny}, {name: pay_secretly}]
`
	const allow, confirm, deny = tool.Allow, tool.Confirm, tool.Deny
	for _, c := range []struct {
		overrides config.Overrides
		want      map[string]tool.Permission
	}{
		{config.Overrides{}, map[string]tool.Permission{
			"read_file": allow, "grep_search": confirm, "write_file": confirm, "edit_file": allow,
			"exec_command ls": deny, "exec_command git status": allow,
			"plain": allow, "careful": confirm, "pay_big": confirm, "pay_small": allow, "pay_secretly": deny,
		}},
		{config.Overrides{Allow: []string{"writes", "execute", "careful", "pay*"}}, map[string]tool.Permission{
			"write_file": allow, "exec_command ls": allow, "exec_command git push": deny, "careful": allow, "pay_big": allow, "pay_secretly": allow,
		}},
		{config.Overrides{Allow: []string{"writes"}, Deny: []string{"writes", "execute", "file.read", "pay*"}}, map[string]tool.Permission{
			"write_file": deny, "edit_file": deny, "exec_command git status": deny, "read_file": deny, "pay_small": deny, "plain": allow,
		}},
	} {
		options, err := load(t, text, c.overrides).Options()
		expect.NoError(t, err)
		for call, want := range c.want {
			name, command, _ := strings.Cut(call, " ")
			arguments := `{"path":"a.txt","command":` + strconv.Quote(command) + "}"
			own := options.Tools[slices.Index(toolNames(options), name)].Policy
			got, err := tool.Strictest(options.Policy, own)(t.Context(), &tool.Call{Name: name, Arguments: json.RawMessage(arguments)})
			if got != want {
				t.Errorf("with %+v, %s got %s (%v), want %s", c.overrides, call, got, err, want)
			}
		}
	}
}

func TestFileToolsSpareTheStoreAndTheConfiguration(t *testing.T) {
	guarded := map[string]string{
		"context.yaml": "system: {template: t/main.j2, slots: [{name: a, file: AGENTS.md}]}", "t/main.j2": `{% include "part.j2" %}`, "t/part.j2": "x",
		"AGENTS.md": "x", "mcp.json": `{"mcpServers": {}}`, "child.yaml": minimal, "skills/a/SKILL.md": "---\nname: a\ndescription: b\n---\nc",
		"home/trusted": "x", "bin/run": "x", "cart.py": "x",
	}
	dir := project(t, guarded)
	t.Setenv("HEDDLE_HOME", filepath.Join(dir, "home"))
	write(t, "home/stores/other/sessions.db", "x")
	server, model := serve(t)
	var calls []apitest.Call
	for path := range guarded {
		calls = append(calls, writing(path).Calls...)
	}
	calls = append(append(calls, writing("agent.yaml").Calls...), writing("free.txt").Calls...)
	server.Enqueue(apitest.Reply{Calls: calls}, apitest.Calling("list_files", `{"recursive":true}`), apitest.Text("done"))
	text := model + `
context: context.yaml
mcp: mcp.json
skills: true
memory: true
subagents: [child.yaml]
session: {path: data/s.db}
permissions: {writes: allow}
tools: {builtin: [file.write, file.list], command: [{name: a, run: [bin/run]}, {name: b, run: [python3, cart.py, .]}]}`
	run(t, text)

	guarded["agent.yaml"], guarded["free.txt"] = text, "new"
	for path, want := range guarded {
		got, err := os.ReadFile(path)
		expect.NoError(t, err)
		expect.Equal(t, string(got), want, path)
	}
	if listing := lastText(server, 2); strings.Contains(listing, ".db") || !strings.Contains(listing, "free.txt") {
		t.Errorf("list_files gave\n%s", listing)
	}
}

func TestCommandsDoNotGetTheModelsKey(t *testing.T) {
	needShell(t)
	for keys, want := range map[string]string{"": "[][open][]", ", hide_env: [OTHER], pass_env: [FROM_HOST]": "[k1][][host]"} {
		project(t, map[string]string{".env": "OPENAI_API_KEY=k1\nOTHER=open"})
		t.Setenv("FROM_HOST", "host")
		server, model := serve(t, apitest.Calling("exec_command", `{"command":"printf '[%s]' \"$OPENAI_API_KEY\" \"$OTHER\" \"$FROM_HOST\""}`), apitest.Text("done"))
		run(t, model+"tools: {builtin: [exec.command]}\npermissions: {execute: allow}\ncommand: {sandbox: off"+keys+"}")
		expect.Equal(t, lastText(server, 1), want, keys)
	}
}

func TestTheSandboxFollowsTheFile(t *testing.T) {
	dir := project(t, map[string]string{".env": "OPENAI_API_KEY=k1", "work/a": "", "docs/a": "", "out/a": "", "private/a": ""})
	probe, err := shell.New(shell.Options{Workspace: dir})
	expect.NoError(t, err)
	if status := probe.Status(); !status.Sandboxed {
		testenv.Missing(t, "%s", status.Warnings[0])
	}
	server, model := serve(t)
	file := load(t, model+`
tools: {builtin: [exec.command]}
permissions: {workspace: work, execute: allow}
command: {read_paths: [docs], write_paths: [out]}`, config.Overrides{})
	server.Enqueue(apitest.Calling("exec_command", `{"command":`+strconv.Quote(`
for f in a ../docs/a ../out/a ../private/a ../.env ../agent.yaml '`+file.StoreLocation()+`'; do
	cat "$f" >/dev/null 2>&1 && printf r
	(: >>"$f") 2>/dev/null && printf w
	printf ,
done`)+"}"), apitest.Text("done"))
	_, err = prompt(t, open(t, file, config.OpenOptions{}).Agent)
	expect.NoError(t, err)
	expect.Equal(t, lastText(server, 1), "rw,r,rw,,,,,", "access to each file")
}

func TestCommandToolRunsInTheFilesFolderAndWritesSlots(t *testing.T) {
	needShell(t)
	project(t, map[string]string{"shop/answer.json": `{"result": "added", "writes": {"cart": ["b"], "total": 2}}`})
	server, model := serve(t, apitest.Calling("add", "{}"))
	write(t, "shop/agent.yaml", model+`
state:
  slots:
    cart: {reduce: append, init: [a], scope: session}
    total: sum
tools:
  builtin: []
  command:
    - {name: add, description: Adds., run: [cat, answer.json], output: json, return_direct: true,
       idempotent: true, serial: true, deferred: true, keep_results: true, timeout_seconds: 90}`)
	file, err := config.Load("shop/agent.yaml", config.Overrides{})
	expect.NoError(t, err)
	result, err := prompt(t, open(t, file, config.OpenOptions{}).Agent)
	expect.NoError(t, err)
	expect.Equal(t, result.Text+result.State.String(), `added{"cart":["a","b"],"total":2}`, "result")
	expect.Equal(t, len(server.Requests()), 1, "requests")

	options, err := file.Options()
	expect.NoError(t, err)
	add := options.Tools[0]
	expect.Equal(t, []any{add.Description, add.Idempotent, add.Serial, add.Deferred, add.KeepResults, add.Timeout}, []any{"Adds.", true, true, true, true, 90 * time.Second}, "tool")
	expect.Equal(t, string(options.Slots[0].Scope()), "session", "scope")
}

func TestCommandToolReadsInitialValuesUntilTheyAreWritten(t *testing.T) {
	needShell(t)
	project(t, map[string]string{"answer.json": `{"writes": {"cart": ["b"]}}`})
	server, model := serve(t, apitest.Calling("show", "{}"), apitest.Calling("add", "{}"), apitest.Calling("show", "{}"), apitest.Text("done"))
	run(t, model+`
state: {slots: {cart: {reduce: append, init: [a]}, limit: {init: 3}, total: sum}}
tools: {command: [{name: show, run: [cat]}, {name: add, run: [cat, answer.json], output: json}]}`)
	for request, want := range map[int]string{1: `"state":{"cart":["a"],"limit":3}`, 3: `"state":{"cart":["a","b"],"limit":3}`} {
		if got := lastText(server, request); !strings.Contains(got, want) {
			t.Errorf("the program read %s, want %s", got, want)
		}
	}
}

func TestWarnings(t *testing.T) {
	project(t, map[string]string{".env": "OLLAMA_API_KEY=k", "context.yaml": "system: {slots: [{name: a}]}", "mcp.json": `{"mcpServers": {"my db": {"command": "x"}}}`})
	write(t, "empty", "")
	write(t, "blank.yaml", "system: {slots: [{name: a, file: empty}]}\nmemory: {template: empty, slots: [{name: b, content: c}]}")
	const plain = minimal + "name: a #remark\nsystem: Be brief # remark\nmcp: mcp.json\n" +
		"permissions: {rules: {tools: {mcp__my_db__drop: deny, mcp__my_db__*: allow, mcp__my*: confirm}}}"
	expect.Equal(t, load(t, plain, config.Overrides{}).Warnings(), nil, "a plain file")
	for text, want := range map[string]string{
		"model: {name: m, fallbacks: [{name: b, api_key_env: ABSENT_KEY}]}":            "set ABSENT_KEY",
		minimal + "tools: {command: [{name: a, run: [./gone]}]}":                       `"./gone" is not a program`,
		minimal + "permissions: {rules: {tools: {made_in_go: deny}}}":                  `"made_in_go" matches none`,
		minimal + "context: context.yaml":                                              "neither content nor a file",
		minimal + "system: Close ticket #4 first":                                      `agent.yaml:2: system: the text ends before "#4"`,
		minimal + "mcp: mcp.json\npermissions: {rules: {tools: {mcp__my_db: allow}}}":  `"mcp__my_db" matches none`,
		minimal + "mcp: mcp.json\npermissions: {rules: {tools: {mcp__mydb__*: deny}}}": `"mcp__mydb__*" matches none`,
		minimal + "context: blank.yaml":                                                `slot "a" is empty.` + "\nThe template of the context section memory renders none",
		minimal + "skills: {enabled: true, paths: [.]}":                                "There are no skills in",
		minimal + "memory: {namespace: a}":                                             "until memory.enabled is true",
		minimal + "session: {backend: postgres, url_env: ABSENT_URL}":                  "set ABSENT_URL",
		minimal + "tools: {builtin: [exec.command]}\ncommand: {hide_env: []}":          "Commands get OLLAMA_API_KEY",
		minimal + "tools: {builtin: [exec.command]}\ncommand: {sandbox: 'off'}":        "sandbox",
	} {
		if got := load(t, text, config.Overrides{}).Warnings(); !strings.Contains(strings.Join(got, "\n"), want) {
			t.Errorf("%s\ngave %q, want %q", text, got, want)
		}
	}
}
