package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/heddle/heddle/internal/testkit/apitest"
	"github.com/heddle/heddle/internal/testkit/expect"
)

func TestImportReadsAHistoryAndReportsItsRepairs(t *testing.T) {
	f := newFixture(t, echo(), "session: {path: sessions.db}\n")
	f.Write("chat.json", "\uFEFF[{\"role\":\"user\",\"content\":\"I am Ada\"},\r\n{\"role\":\"tool\",\"tool_call_id\":\"x\",\"content\":\"\"},{\"role\":\"assistant\",\"content\":\"Hello\"}]")
	out := f.Run("sessions", "import", "--format", "openai", "--id", "old", "--meta", "user=ada", "chat.json").Expect(0)
	expect.Equal(t, out.Stdout, "old\n")
	expect.Contains(t, out.Stderr, `message 2: the result for "x" answers no open call`)
	f.Run("run", "--session", "old", "Who am I?").Expect(0)
	expect.Equal(t, f.lastRequest().Messages[0].Text, "I am Ada")
	expect.Contains(t, f.Run("sessions", "list", "--meta", "user=ada").Expect(0).Stdout, "I am Ada")
	expect.Contains(t, f.Run("sessions", "import", "chat.json").Stderr, "needs its format named")
	expect.Contains(t, f.Run("sessions", "import", "--format", "csv", "chat.json").Expect(2).Stderr, "ai-sdk, anthropic, openai")
}

func TestASessionMovesWithItsSubagentsSessions(t *testing.T) {
	server := apitest.New(apitest.Calling("helper", `{"task":"Mail ada@example.com"}`), apitest.Text("Mailed."), apitest.Text("Done."))
	f := newFixture(t, server, "")
	helper := fmt.Sprintf("name: helper\nmodel: {name: test, base_url: %q}\n", server.URL)
	f.Write("helper.yaml", helper)
	f.configure("session: {path: old.db}\nsubagents: [helper.yaml]\n")
	f.Run("run", "--session", "s", "Go").Expect(0)
	export := f.Run("sessions", "export", "s", "--children", "--jobs", "--plugin-data").Expect(0).Stdout
	expect.Equal(t, strings.Count(export, `"heddle_format"`), 2)
	f.Write("s.jsonl", export)

	f.configure("session: {path: new.db}\nsubagents: [helper.yaml]\nredact: {emails: true}\n")
	f.Run("sessions", "import", "s.jsonl").Expect(0)
	moved := f.Run("sessions", "export", "s", "--children").Expect(0).Stdout
	expect.Contains(t, moved, "Mailed.")
	expect.Equal(t, strings.Contains(moved, "ada@example.com"), false)
}
