package yamlerr

import (
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"
)

func TestTheCauseIsNamed(t *testing.T) {
	for second, want := range map[string]string{
		"\tb: 1":          "not tabs",
		"```":             "Markdown fence",
		"b: c: d":         `quote text that has ": "`,
		`b: "C:\users"`:   "single quotes",
		"b: [*]":          "needs quotes",
		"b: @home":        "needs quotes",
		"b: {{name}} hi":  "needs quotes",
		`b: "Hi" he said`: "needs quotes",
	} {
		text := "a: 1\n" + second + "\n"
		line, message := Explain(yaml.Unmarshal([]byte(text), new(yaml.Node)), text)
		if line != 2 || !strings.Contains(message, want) {
			t.Errorf("%s: got line %d, %s; want %q", second, line, message, want)
		}
	}
}
