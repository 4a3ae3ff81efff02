package config_test

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/config"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/window"
)

// mistakes maps a file to the start of its one problem. Unless the file names a model, one is added at its end.
var mistakes = map[string]string{
	"modell: a/b":                                                             `1: modell: unknown key; did you mean "model"?`,
	"limits:\n  maxSteps: 3":                                                  `2: limits.maxSteps: unknown key; did you mean "max_steps"?`,
	"model: {name: m, api_key: sk-SECRET}":                                    `1: model.api_key: unknown key; did you mean "api_key_env"?`,
	"model: {name: m, api_key_env: sk-SECRET}":                                "1: model.api_key_env: must be the name of an environment variable",
	"limits:\n  \u200bmax_steps: 3":                                           "2: limits.\u200bmax_steps: unknown key; it has the invisible character U+200B",
	"limits:\n\u00a0max_steps: 3":                                             "2: \u00a0max_steps: unknown key; it has the invisible character U+00A0",
	`session: {path: "C:\temp\new.db"}`:                                       "1: session.path: must not have a line break or a control character; put text with backslashes",
	"model: {name: m, extra_body: {min_p: 0,05}}":                             `1: model.extra_body: "05" stands alone`,
	"tools: {external: [{name: a, parameters: {description: 一, then two }}]}": `1: tools.external[0].parameters: "then two" stands alone`,
	"tools: {external: [{name: a, parameters: {properties: {a: {anyOf: [{},\n  {maximum: '4'}]}}}}]}": `2: tools.external[0].parameters: is not a valid JSON Schema: "maximum" must be a number, without quotes`,
	"tools: {external: [{name: a, parameters: {properties: {a: {type: [string, null]}}}}]}":           `1: tools.external[0].parameters: is not a valid JSON Schema: "type" must be`,
	"max_steps: 3":                      "1: max_steps: unknown key; it belongs under limits",
	"guard: {colour: red}":              "1: guard.colour: unknown key; use enabled",
	"limits:\n  max_steps:3":            `1: limits: must be a mapping, but is text: write each key with a plain ":"`,
	"limits:\n  max_steps：3":            `1: limits: must be a mapping, but is text`,
	"limits:\n\tmax_steps: 3":           "2: this is not valid YAML: ",
	"system: Note: be brief":            "1: this is not valid YAML: ",
	"name: a\nname: b":                  "2: name: this key is already set on line 1",
	"name: a\n---\nname: b":             "2: a second document starts here",
	"system: !include a.md":             `1: system: the tag "!include" is not supported`,
	"system: *nowhere":                  "1: this is not valid YAML: ",
	"x-a: &a [*a]":                      `1: x-a[0]: the alias "a" is inside`,
	"system: [a]":                       "1: system: must be text, but is a list",
	"name: ' '":                         "1: name: must not be blank",
	"name: " + strings.Repeat("n", 129): "1: name: must have at most 128 characters",
	"system: a\ncontext: context.yaml":  "2: context: cannot be set together with system",
	"context: {path: gone.yaml}":        "1: context.path: gone.yaml: there is no such file",
	"model:":                            "1: model: is required",
	"model: gpt-5":                      "1: model: must be provider/name",
	"model: antropic/m":                 `1: model: unknown provider "antropic"; did you mean "anthropic"?`,
	"model: {provider: openai}":         "1: model.name: is required",
	"model: {name: anthropic/m}":        "1: model.name: in a mapping, write provider: anthropic and name: m",
	"model: ｏｌｌａｍａ/m":                   `1: model: unknown provider "ｏｌｌａｍａ"; did you mean "ollama"?`,
	"tools: {external: [{name: a, parameters: {maxProperties: x}}]}": "1: tools.external[0].parameters: is not a valid JSON Schema: \"maxProperties\" must be a whole",
	"model: [a]":                                                                      "1: model: must be a mapping",
	"model: {name: m, base_url: localhost}":                                           "1: model.base_url: ",
	"model: {name: m, temperature: -1}":                                               "1: model.temperature: must be at least 0, but is -1",
	"model: {name: m, temperature: '0,5'}":                                            `1: model.temperature: must be a number such as 2 or 0.5, but is "0,5"`,
	"model: {name: m, temperature: .nan}":                                             "1: model.temperature: must be a number",
	"model: {name: m, max_tokens: 0}":                                                 "1: model.max_tokens: must be at least 1",
	"model: {name: m, extra_body: [a]}":                                               "1: model.extra_body: must be a mapping",
	"model: {name: m, extra_body: {a: no}}":                                           `1: model.extra_body: "no" could be text or a boolean`,
	"model: {name: m, extra_body: {a: 007}}":                                          `1: model.extra_body: "007" could be text or a number`,
	"model: {name: m, extra_body: {tools: []}}":                                       `1: model.extra_body: the extra body cannot set "tools"`,
	"model: {name: m, headers: {a b: c}}":                                             "1: model.headers: ",
	"model: {name: m, provider: gemini, api_style: responses}":                        "1: model.api_style: does not apply to the provider gemini",
	"model: {name: m, thinking_budget_tokens: 9}":                                     "1: model.thinking_budget_tokens: does not apply",
	"model: {name: m, fallbacks: [b]}":                                                "1: model.fallbacks[0]: must be provider/name",
	"model: {name: m, tool_choice: read_fle}":                                         `1: model.tool_choice: must be auto, none, required or the name of one of the agent's tools; did you mean "read_file"?`,
	"model: {name: m, response_format: xml}":                                          "1: model.response_format: must be text, json_object",
	"model: {name: m, response_format: {type: json_schema}}":                          "1: model.response_format: must be text, json_object",
	"model: {name: m, response_format: {type: jsonobject}}":                           `1: model.response_format: is not a valid JSON Schema: the type "jsonobject"`,
	"tools: {command: [{name: a, description: b, run: [c], try_later_status: 75}]}":   "1: tools.command[0].try_later_status: needs idempotent",
	"limits: {max_steps: 0}":                                                          "1: limits.max_steps: must be at least 1, but is 0",
	"limits: {max_steps: 1.5}":                                                        "1: limits.max_steps: must be a whole number",
	"limits: {max_steps: 1e30}":                                                       `1: limits.max_steps: "1e30" is too large`,
	"limits: {run_timeout_seconds: 1e12}":                                             "1: limits.run_timeout_seconds: must be at most",
	"compaction:\n  input_budget_tokens: 96.000":                                      "2: compaction.input_budget_tokens: must be a whole number",
	"compaction:\n  input_budget_tokens: 96,000":                                      "2: compaction.input_budget_tokens: must be a whole number",
	"compaction: {summary_ratio: 0}":                                                  "1: compaction.summary_ratio: must be more than 0",
	"compaction: {summary_ratio: 0.5, keep_recent_ratio: 0.5}":                        "1: compaction: keep_recent_ratio and summary_ratio must add up",
	"guard: {enabled: maybe}":                                                         "1: guard.enabled: must be true or false",
	"permissions: {writes: alow}":                                                     `1: permissions.writes: must be allow, confirm or deny, but is "alow"; did you mean "allow"?`,
	"permissions: {workspace: gone}":                                                  "1: permissions.workspace: gone: there is no such file",
	"permissions: {workspace: context.yaml}":                                          "1: permissions.workspace: context.yaml is not a folder",
	"permissions: {rules: {tools: {exec_comand: deny}}}":                              `1: permissions.rules.tools.exec_comand: the agent has no such tool; did you mean "exec_command"?`,
	"permissions: {rules: {tools: {'*_file': deny}}}":                                 `1: permissions.rules.tools.*_file: a "*" can only end a name`,
	"permissions: {rules: {commands: {'a | b': deny}}}":                               "1: permissions.rules.commands.a | b: ",
	"command: {read_paths: [gone]}":                                                   "1: command.read_paths[0]: gone: there is no such file",
	"session: {backend: postgres}":                                                    "1: session.url_env: is required",
	"session: {backend: none, path: a.db}":                                            "1: session.path: applies only to the backend sqlite",
	"session: {url_env: DB}":                                                          "1: session.url_env: applies only to the backend postgres",
	"session: {path: .}":                                                              "1: session.path: ",
	"state: {slots: {n: {reduce: sum, init: []}}}":                                    "1: state.slots.n.init: must be a number",
	"state: {slots: {conversation-id: {}}}":                                           "1: state.slots.conversation-id: ",
	"tools: {builtin: file.read}":                                                     "1: tools.builtin: must be a list",
	"tools: {builtin: [file.read, file.read]}":                                        `1: tools.builtin[1]: the agent already has a tool named "read_file"`,
	"tools: {external: [{name: context_read}]}":                                       "1: tools.external[0].name: the agent already has",
	"tools: {external: [{name: a b}]}":                                                "1: tools.external[0].name: ",
	"tools:\n  command:\n    - name: a":                                               "3: tools.command[0].run: is required",
	"tools: {command: [{name: a, run: []}]}":                                          "1: tools.command[0].run: must name a program",
	"tools: {command: [{name: a, run: python3 a.py}]}":                                "1: tools.command[0].run: must be a list",
	"tools: {external: [{name: a, parameters: {type: string}}]}":                      "1: tools.external[0].parameters: must describe an object",
	"tools: {external: [{name: a, parameters: {q: {type: string}}}]}":                 "1: tools.external[0].parameters: must describe an object",
	"tools: {external: [{name: a, parameters: {properties: {q: {type: int}}}}]}":      `1: tools.external[0].parameters: is not a valid JSON Schema: the type "int"`,
	"tools: {external: [{name: a, parameters: {properties: {q: string}}}]}":           "1: tools.external[0].parameters: is not a valid JSON Schema: ",
	"tools: {external: [{name: a, parameters: {properties: {q: {required: true}}}}]}": `1: tools.external[0].parameters: is not a valid JSON Schema: "required" must be a list`,
	"mcp: gone.json":                                                                  "1: mcp.path: gone.json: there is no such file",
	"memory: {namespace: a, meta_key: b}":                                             "1: memory.meta_key: cannot be set together",
	"skills: true":                                                                    "1: skills.paths[0]: skills: there is no such file",
	"subagents: [agent.yaml]":                                                         "1: subagents[0]: an agent cannot be its own sub-agent: agent.yaml → agent.yaml",
}

var goWords = regexp.MustCompile(`Go (struct|value)|unmarshal|jsonschema\.|config\.|\[\]string|float64|map\[|SECRET`)

const plainContext = "system: {slots: [{name: a, content: b}]}"

func TestEachMistakeHasOneProblemWithItsPlace(t *testing.T) {
	project(t, map[string]string{"context.yaml": plainContext})
	for text, want := range mistakes {
		if !strings.HasPrefix(text, "mod") {
			text += "\n" + minimal
		}
		got := problems(t, text, config.Overrides{})
		if len(got.Problems) != 1 || !strings.HasPrefix(got.Error(), "agent.yaml:"+want) || goWords.MatchString(got.Error()) {
			t.Errorf("%s\ngave %v\nwant agent.yaml:%s", text, got, want)
		}
	}
}

func TestAllProblemsComeTogether(t *testing.T) {
	project(t, map[string]string{
		"context.yaml": "system:\n  slots:\n    - name: 1st\n",
		"mcp.json":     "{\n\"mcpServers\": {\"a\": {}}}",
		"child.yaml":   "\nmodell: a/b",
		".env":         "A=1\nSECRET\n",
	})
	got := problems(t, "limits: {max_steps: -1}\nsesion: {}\ncontext: context.yaml\nmcp: mcp.json\nsubagents: [child.yaml]\n", config.Overrides{Deny: []string{"write"}})
	var places []string
	for _, p := range got.Problems {
		places = append(places, fmt.Sprintf("%s:%d:%s", p.File, p.Line, p.Key))
	}
	expect.Equal(t, places, []string{
		"agent.yaml:1:limits.max_steps", "agent.yaml:1:model", "agent.yaml:2:sesion", ".env:2:",
		"context.yaml:3:system.slots[0].name", "mcp.json:2:", "child.yaml:2:modell", ":0:--deny",
	}, "places")

}

func TestUnreadableFiles(t *testing.T) {
	project(t, nil)
	if _, err := config.Load("agent.yaml", config.Overrides{}); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file gave %v", err)
	}
	var bomb strings.Builder
	bomb.WriteString("x-0: &a0 [a, a, a, a, a, a, a, a]\n")
	for i := range 20 {
		fmt.Fprintf(&bomb, "x-%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d, ", i), 8))
	}
	deep := func(n int, inner string) string { return strings.Repeat("[", n) + inner + strings.Repeat("]", n) }
	large := minimal + "#" + strings.Repeat(" ", 4<<20)
	for text, want := range map[string]string{
		"":                                "agent.yaml:1: model: is required",
		"# nothing\n---\n":                "agent.yaml:1: model: is required",
		"- a":                             "agent.yaml:1: must be a mapping",
		minimal + "system: caf\xe9\n":     "agent.yaml:2: ",
		minimal + "limits:\n\ta: 1":       "indent with spaces, not tabs",
		minimal + `system: "C:\Users\me"`: "single quotes",
		large:                             "HEDDLE_MAX_CONFIG_BYTES",
		"```yaml\n" + minimal:             "remove the Markdown fence",
		"name:\u00a0a\n" + minimal:        "a plain space",
		bomb.String():                     "with its aliases written out",
		"x-a: " + deep(200, ""):           "agent.yaml:1: values nest more than 200 deep",
		"x-a: " + deep(100_000, ""):       "agent.yaml:1: ",
		"x-a: &a " + deep(150, "") + "\nx-b: " + deep(150, "*a"):  "agent.yaml:2: values nest more than 200 deep",
		"tools: {command: [" + strings.Repeat("{},", 5000) + "]}": "checking stopped after 100 problems",
	} {
		if got := problems(t, text, config.Overrides{}); !strings.Contains(got.Error(), want) {
			t.Errorf("%.60q gave %.300v, want %q", text, got, want)
		}
	}
	load(t, minimal+"x-a: "+deep(199, ""), config.Overrides{})
	t.Setenv("HEDDLE_MAX_CONFIG_BYTES", "5000000")
	load(t, large, config.Overrides{})
}

func utf16Text(text string, order binary.AppendByteOrder) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		data = order.AppendUint16(data, unit)
	}
	return string(data)
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	project(t, nil)
	const clean = "name: 助手\nmodel: ollama/m\nsystem: |\n  Größe\n  مرحبا\nlimits:\n  max_steps: 10\nguard:\n  enabled: false\n"
	edit := func(old, new string) string { return strings.Replace(clean, old, new, 1) }
	for name, text := range map[string]string{
		"clean":           clean,
		"BOM":             "\ufeff" + clean,
		"CRLF":            strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":              strings.ReplaceAll(clean, "\n", "\r"),
		"UTF-16LE":        utf16Text("\ufeff"+strings.ReplaceAll(clean, "\n", "\r\n"), binary.LittleEndian),
		"UTF-16BE":        utf16Text(clean, binary.BigEndian),
		"quoted number":   edit("10", `"10"`),
		"leading zero":    edit("10", "010"),
		"float":           edit("10", "10.0"),
		"no":              edit("false", "no"),
		"Off":             edit("false", "Off"),
		"tab and remark":  edit(": 10", ":\t10\t# ten"),
		"empty in braces": clean + "tools: {builtin: , command:}\n",
		"markers":         "%YAML 1.1\n---\n" + clean + "---\n",
		"empty keys":      clean + "tools:\nsession: ~\n",
		"merge":           "x-base: &base {max_steps: 10}\nx-other: &other {max_steps: 3}\n" + edit("max_steps: 10", "<<: [*base, *other]"),
		"own key wins":    edit("max_steps: 10", "max_steps: 10\n  <<: {max_steps: 3}"),
		"JSON":            `{"$schema": "s", "name": "助手", "model": "ollama/m", "system": "Größe\nمرحبا\n",` + "\n\t" + `"limits": {"max_steps": 10}, "guard": false}`,
	} {
		t.Run(name, func(t *testing.T) {
			got := options(t, text)
			expect.Equal(t, []any{got.ID, got.Instruction, got.Limits.Steps, got.DisableGuard, len(got.Tools)}, []any{"助手", "Größe\nمرحبا\n", 10, true, 3}, "options")
		})
	}
}

func TestDefaults(t *testing.T) {
	dir := project(t, nil)
	got := options(t, minimal)
	expect.Equal(t, []string{got.ID, got.Path, got.Workspace, got.Model.Name()}, []string{"assistant", dir, dir, "ollama/m"}, "identity")
	expect.Equal(t, toolNames(got), []string{"read_file", "list_files", "grep_search"}, "tools")
	expect.Equal(t, got.Limits, heddle.Limits{Steps: 100, ToolTimeout: 2 * time.Minute, HandOffWait: 5 * time.Minute, ParallelCalls: 8, QueuedPrompts: 256, ResultBytes: 64 << 20, IdleSessions: 128, Handoffs: 8}, "limits")
	expect.Equal(t, got.Budget, window.Budget{
		InputTokens: 96000, KeepRecentRatio: 0.15, SummaryRatio: 0.05, SummaryTimeout: 5 * time.Minute, PreserveToolGroups: new(2), PreviewChars: 512,
	}, "budget")

	expect.Equal(t, len(got.Plugins), 0, "plugins")
	if _, err := os.Stat(os.Getenv("HEDDLE_HOME")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("loading touched HEDDLE_HOME: %v", err)
	}
}

func TestEveryLimitAndBudgetKey(t *testing.T) {
	project(t, nil)
	got := options(t, minimal+`
limits: {max_steps: 1, max_run_tokens: 2, run_timeout_seconds: 3, tool_timeout_seconds: 0.25, wait_timeout_seconds: 5,
  max_parallel_calls: 6, max_queued_prompts: 7, max_result_bytes: 8, max_idle_sessions: 9, outage_wait_seconds: 10, hand_off_wait_seconds: 11, max_handoffs: 12}
compaction: {input_budget_tokens: 32_000, keep_recent_ratio: 0, summary_ratio: 0.1, timeout_seconds: 9, model: gemini/small}
context_policy: {enabled: false, trim: false, preserve_recent_tool_groups: 0, old_result_preview_chars: 64, deferred_tools: true, keep_snapshots: false}
tools: {builtin: []}
`)
	expect.Equal(t, got.Limits, heddle.Limits{
		Steps: 1, Tokens: 2, RunTimeout: 3 * time.Second, ToolTimeout: time.Second / 4, WaitTimeout: 5 * time.Second,
		ParallelCalls: 6, QueuedPrompts: 7, ResultBytes: 8, IdleSessions: 9, OutageWait: 10 * time.Second, HandOffWait: 11 * time.Second, Handoffs: 12,
	}, "limits")

	expect.Equal(t, got.Budget.SummaryModel.Name(), "gemini/small", "summary model")
	if ratio := got.Budget.KeepRecentRatio; ratio == 0 || ratio*32000 >= 1 {
		t.Errorf("a ratio of 0 became %v, which is the default or keeps something", ratio)
	}
	got.Budget.SummaryModel, got.Budget.KeepRecentRatio = nil, 0
	expect.Equal(t, got.Budget, window.Budget{
		InputTokens: 32000, SummaryRatio: 0.1, SummaryTimeout: 9 * time.Second, PreserveToolGroups: new(0), PreviewChars: 64,
		DisableTrim: true, DisableReadBack: true, DeferTools: true, ForgetSnapshots: true,
	}, "budget")

	expect.Equal(t, len(got.Tools), 0, "tools")
}

func TestToolChoiceAndResponseFormat(t *testing.T) {
	project(t, nil)
	for text, want := range map[string]model.ToolChoice{
		"auto": "", "none": "none", "required": "required", "{type: any}": "required", "read_file": "read_file",
		"{type: function, function: {name: read_file}}": "read_file", "{type: function, name: grep_search}": "grep_search",
	} {
		expect.Equal(t, options(t, "model: {name: m, tool_choice: "+text+"}").ToolChoice, want, text)
	}
	const schema, encoded = "{type: object, properties: {z: {enum: [yes, 1.50]}, a: {}}}", `{"type":"object","properties":{"z":{"enum":["yes",1.50]},"a":{}}}`
	for text, want := range map[string]string{
		"text": "", "{type: text}": "", "json_object": `{"type":"object"}`, "{type: json_object}": `{"type":"object"}`, schema: encoded,
		"{type: json_schema, json_schema: {name: n, strict: true, schema: " + schema + "}}": encoded,
		"{type: json_schema, name: n, schema: " + schema + "}":                              encoded,
	} {
		expect.Equal(t, string(options(t, "model: {name: m, response_format: "+text+"}").OutputSchema), want, text)
	}
}

func FuzzLoad(f *testing.F) {
	f.Add(starterFile(f), plainContext)
	f.Add(minimal+"context: context.yaml", richContext)
	for text := range mistakes {
		f.Add(text+"\n"+minimal, plainContext)
	}
	dir := f.TempDir()
	f.Setenv("HEDDLE_HOME", f.TempDir())
	f.Fuzz(func(t *testing.T, agent, context string) {
		write(t, filepath.Join(dir, "agent.yaml"), agent)
		write(t, filepath.Join(dir, "context.yaml"), context)
		file, err := config.Load(filepath.Join(dir, "agent.yaml"), config.Overrides{})
		if err != nil {
			if failure, ok := errors.AsType[*config.Error](err); !ok || len(failure.Problems) == 0 {
				t.Fatalf("Load gave %#v", err)
			}
			return
		}
		// What loads must make an agent.
		options, err := file.Options()
		expect.NoError(t, err)
		options.Plugins = nil
		made, err := heddle.New(options)
		expect.NoError(t, err)
		expect.NoError(t, made.Close(t.Context()))
	})
}
