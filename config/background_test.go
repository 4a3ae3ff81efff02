package config_test

import (
	"strings"
	"testing"
	"time"

	"github.com/heddle/heddle/config"
	"github.com/heddle/heddle/internal/testkit/apitest"
	"github.com/heddle/heddle/internal/testkit/expect"
)

func TestDeclaredToolsTakeTheKeysOfDurableCalls(t *testing.T) {
	project(t, nil)
	const keys = "background: true, idempotent: true, timeout_seconds: 90"
	tools := options(t, minimal+"tools: {builtin: [], command: [{name: a, run: [go], "+keys+"}], external: [{name: b, "+keys+"}]}").Tools
	expect.Equal(t, len(tools), 2)
	for _, declared := range tools {
		if !declared.Background || !declared.Idempotent || declared.Timeout != 90*time.Second {
			t.Errorf("got %+v", declared)
		}
	}
}

func TestMistakesWithBackgroundToolsAreNamed(t *testing.T) {
	project(t, nil)
	for tools, want := range map[string]string{
		`external: [{name: a, background: true, serial: true}]`:                  "tools.external[0].serial: cannot go with background",
		`command: [{name: a, run: [go], background: true, return_direct: true}]`: "tools.command[0].return_direct: cannot go with background",
		`external: [{name: a, background: true}, {name: background_list}]`:       `already has a tool named "background_list"`,
	} {
		err := problems(t, minimal+"tools: {"+tools+"}", config.Overrides{})
		if len(err.Problems) != 1 || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v, want only %q", tools, err, want)
		}
	}
}

func TestASubagentCanWorkInTheBackground(t *testing.T) {
	parent, parentModel := serve(t, apitest.Calling("child", `{"task":"look"}`), apitest.Text("started"))
	_, childModel := serve(t, apitest.Calling("locate", `{}`))
	project(t, map[string]string{"child.yaml": childModel + "tools: {external: [{name: locate}]}"})
	expect.Equal(t, run(t, parentModel+"subagents: [{path: child.yaml, background: true}]").Text, "started")
	expect.Contains(t, lastText(parent, 1), "in the background as bg_1")
}
