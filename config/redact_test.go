package config_test

import (
	"testing"

	"github.com/heddle/heddle/config"
	"github.com/heddle/heddle/internal/testkit/apitest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/journal"
)

func TestRedactAppliesToSubagentsAndFollowsAReload(t *testing.T) {
	project(t, map[string]string{".env": "OPENAI_API_KEY=k1"})
	child, childModel := serve(t, apitest.Text("found ORD-7"))
	write(t, "finder.yaml", childModel)
	const said = "help@shop.example, ada@example.com, ORD-8"
	parent, model := serve(t, apitest.Calling("finder", `{"task":"look for ada@example.com"}`), apitest.Text(said), apitest.Text(said))
	file := load(t, model+"subagents: [finder.yaml]\nredact: {emails: true, allow: [help@shop.example], patterns: {order: 'ORD-\\d+'}}", config.Overrides{})
	runtime := open(t, file, config.OpenOptions{})
	expect.Equal(t, expect.Value(prompt(t, runtime.Agent))(t).Text, "help@shop.example, [email], [order]")
	expect.Equal(t, lastText(child, 0), "look for [email]")
	expect.Equal(t, lastText(parent, 1), "found [order]")
	heads, _, err := runtime.Store.List(t.Context(), journal.Query{Agent: "assistant/finder", Limit: 1})
	expect.NoError(t, err)
	var stored []byte
	for _, record := range expect.Value(runtime.Store.Read(t.Context(), heads[0].ID, 0, 100))(t) {
		stored = append(stored, record.Data...)
	}
	expect.Contains(t, string(stored), "found [order]")

	write(t, "agent.yaml", model+"redact: {emails: true}")
	expect.Value(runtime.Reload(t.Context()))(t)
	expect.Equal(t, expect.Value(prompt(t, runtime.Agent))(t).Text, "[email], [email], ORD-8")
}

func TestARedactKeyThatWouldNotProtectIsRefused(t *testing.T) {
	project(t, map[string]string{"child.yaml": minimal + "redact: {emails: true}"})
	for text, want := range map[string]string{
		"redact: true":                                   "mapping",
		"redact: {cards: false}":                         "nothing to redact",
		"redact: {patterns: {id: '(?<=x)y'}}":            "redact.patterns.id",
		`redact: {patterns: {id: "\bID[0-9]+"}}`:         "in single quotes",
		"redact: {patterns: {id: 'x*'}}":                 "matches the empty text",
		"redact: {cards: true}\nsubagents: [child.yaml]": "that of the parent, agent.yaml, applies",
	} {
		expect.Contains(t, problems(t, minimal+text, config.Overrides{}).Error(), want)
	}
}
