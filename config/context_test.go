package config_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/heddle/heddle/config"
	"github.com/heddle/heddle/internal/testkit/apitest"
	"github.com/heddle/heddle/internal/testkit/expect"
)

const richContext = `
system:
  slots:
    - {name: limits, content: {zeta: 3, alpha: [1.10, 007, no, 2026-01-02]}}
    - {name: identity, order: 0, attributes: {lang: zh, v: 2}, content: 你是 a < b}
    - {name: hidden, enabled: no, file: gone.md}
    - {name: instructions, content: Be brief.}
memory:
  slots: [{name: notes, content: Ships on Fridays.}]
before_current_input:
  slots: [{name: style, content: 先给结论。}]
`

func TestContextReachesTheModel(t *testing.T) {
	project(t, map[string]string{"prompts/context.yaml": richContext})
	server, model := serve(t, apitest.Text("ok"))
	run(t, model+"context: {path: prompts/context.yaml}")
	request := server.Requests()[0]
	expect.Equal(t, request.System, `<system_context>
  <identity lang="zh" v="2">你是 a &lt; b</identity>
  <instructions>Be brief.</instructions>
  <limits>
    <item name="zeta">3</item>
    <item name="alpha">
      <item>1.10</item>
      <item>007</item>
      <item>no</item>
      <item>2026-01-02</item>
    </item>
  </limits>
</system_context>`, "system")

	for _, want := range []string{"<notes>Ships on Fridays.</notes>", "<style>先给结论。</style>"} {
		if !strings.Contains(fmt.Sprint(request.Messages), want) {
			t.Errorf("%s is not in %v", want, request.Messages)
		}
	}
}

func TestTemplatesAndFilesAreRelativeToTheContext(t *testing.T) {
	project(t, map[string]string{
		"prompts/context.yaml": "system:\n  template: t/system.j2\n  slots: [{name: b, file: ../AGENTS.md}, {name: instructions, order: 1, content: old}]",
		"prompts/t/system.j2":  "\ufeff{% for slot in slots -%}\r\n{{ slot.name }}={{ slot.content }};\r\n{%- endfor %}\r\n",
		"AGENTS.md":            "\ufeffone\r\ntwo",
	})
	got := options(t, minimal+"context: prompts/context.yaml")
	expect.Equal(t, got.Instruction, "old", "instruction")
	rendered, err := got.Sections.Render("new")
	expect.NoError(t, err)
	expect.Equal(t, rendered.System, "instructions=new;b=one\ntwo;", "system")
}

func TestContextMistakes(t *testing.T) {
	project(t, map[string]string{"bad.j2": "\n{{ slot }}"})
	const system = "system:\n  slots: [{name: a, content: b}]\n"
	for text, want := range map[string]string{
		"":                             "1: system: is required",
		"system: {slots: []}":          "1: system: needs an enabled slot",
		system + "memroy: {}":          `3: memroy: unknown key; did you mean "memory"?`,
		system + "  max_chars: 5":      "3: system.max_chars: its text has 45 characters, and max_chars is 5",
		system + "  template: gone.j2": "3: system.template: gone.j2: there is no such file",
		system + "  template: bad.j2":  `3: system.template: bad.j2: line 2: "slot" is undefined`,
		system + "memory: {slots: [{name: a b}]}":                         `3: memory.slots[0].name: slot name "a b" is not an XML name`,
		system + "memory: {slots: [{name: a, attributes: {1: b}}]}":       "3: memory.slots[0].attributes: ",
		system + "memory: {slots: [{name: a},\n  {name: a}]}":             "4: memory.slots[1].name: the section already has",
		system + "memory: {slots: [{name: a, file: gone.md}]}":            "3: memory.slots[0].file: gone.md: there is no such file",
		system + "memory: {slots: [{name: a, file: bad.j2, content: b}]}": "3: memory.slots[0].file: cannot be set together",
		system + "# \xe9": "3: ",
	} {
		write(t, "context.yaml", text)
		if got := problems(t, minimal+"context: context.yaml", config.Overrides{}); len(got.Problems) != 1 || !strings.HasPrefix(got.Error(), "context.yaml:"+want) {
			t.Errorf("%s\ngave %v\nwant context.yaml:%s", text, got, want)
		}
	}
}
