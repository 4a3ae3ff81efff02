package mcp

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"
)

func FuzzServersAreWholeAndProblemsHaveALine(f *testing.F) {
	f.Add(`{"mcpServers": {"a": {"command": "x", "args": ["-p", 80], "env": {"K": true, "N": null}}, /* off */ "b": {"disabled": true},}}`)
	f.Add("{\"servers\": {\n\"a\": {\"type\": \"sse\", \"url\": \"${URL}\", \"headers\": []},\n\"a\": 1}} // end")
	placed := regexp.MustCompile(`^f:[1-9]\d*: `)
	f.Fuzz(func(t *testing.T, text string) {
		source := &file{path: "f", text: text}
		for _, server := range source.servers() {
			if err := server.checkShape(); err != nil {
				t.Fatal(err)
			}
		}
		for _, problem := range source.problems {
			if !placed.MatchString(problem.Error()) {
				t.Fatalf("no place in %q", problem)
			}
		}
	})
}

func FuzzVariablesAreFilledOnce(f *testing.F) {
	f.Add("--key=", "${OTHER}")
	f.Add("${input:x} ${env:A:-b} ${/} $", "\"\\")
	f.Fuzz(func(t *testing.T, text, value string) {
		if strings.Contains(text, "\x00") {
			t.Skip()
		}
		fill := filler{lookupEnv: func(name string) (string, bool) { return map[string]string{"A": value}[name], name == "A" }}
		want := fill.text(text)
		if !strings.Contains(text, "${") && (want != text || fill.err != nil) {
			t.Fatalf("plain text became %q, %v", want, fill.err)
		}
		// The brace ends any placeholder that the text leaves open.
		want = fill.text(text+"}") + value + value
		command, _ := json.Marshal(text + "}${A}${env:A:-}") // a string always encodes
		source := &file{text: `{"mcpServers": {"s": {"command": ` + string(command) + `}}}`}
		servers := source.servers()
		if len(servers) != 1 {
			t.Fatal(source.problems)
		}
		if got := fill.text(servers[0].Command); got != want && strings.ToValidUTF8(text, "") == text {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}
