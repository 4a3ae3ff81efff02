package config

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"github.com/heddle/heddle/config/internal/yamlfile"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/internal/text/textfile"
	"github.com/heddle/heddle/internal/tools/schema"
)

var update = flag.Bool("update", false, "rewrite the schemas and the reference's tables")

const referencePath = "../docs/configuration.md"

func readText(t *testing.T, path string) string {
	t.Helper()
	text, err := textfile.Read(path, defaultMaxBytes)
	expect.NoError(t, err)
	return text
}

func checkCurrent(t *testing.T, path, want string) {
	t.Helper()
	if *update {
		expect.NoError(t, os.WriteFile(path, []byte(want), 0o644))
	} else if readText(t, path) != want {
		t.Errorf("%s is out of date: run go generate ./config", path)
	}
}

func TestSchemaIsCurrent(t *testing.T) {
	agent, err := yamlfile.Schema[agentKeys]("Heddle's agent.yaml")
	expect.NoError(t, err)
	checkCurrent(t, "agent.schema.json", string(agent)+"\n")
	context, err := yamlfile.Schema[contextFileKeys]("Heddle's context.yaml")
	expect.NoError(t, err)
	checkCurrent(t, "context.schema.json", string(context)+"\n")
	tenant, err := yamlfile.Schema[tenantKeys]("A tenant's file for Heddle")
	expect.NoError(t, err)
	checkCurrent(t, "tenant.schema.json", string(tenant)+"\n")
}

// keyTable follows a comment that names the top-level keys that it covers.
var keyTable = regexp.MustCompile(`<!-- keys: (.+) -->\n(?:\|.*\n)*`)

func TestReferenceIsCurrent(t *testing.T) {
	keys := yamlfile.Keys[agentKeys]()
	for _, key := range yamlfile.Keys[contextFileKeys]() {
		key.Path = "sections:" + key.Path
		keys = append(keys, key)
	}
	listed := map[string]bool{}
	page := keyTable.ReplaceAllStringFunc(readText(t, referencePath), func(old string) string {
		comment, _, _ := strings.Cut(old, "\n")
		rows := []string{comment, "| Key | Takes | Default | Meaning |", "|---|---|---|---|"}
		covered := regexp.MustCompile(`^(` + keyTable.FindStringSubmatch(old)[1] + `)($|[.[]|\b)`)
		for _, key := range keys {
			if covered.MatchString(key.Path) && !listed[key.Path] {
				listed[key.Path] = true
				rows = append(rows, row(key))
			}
		}
		return strings.Join(rows, "\n") + "\n"
	})
	for _, key := range keys {
		if !listed[key.Path] || key.Doc == "" {
			t.Errorf("%s is not documented", key.Path)
		}
	}
	for _, provider := range providerNames() {
		if !strings.Contains(page, provider) {
			t.Errorf("the provider %s is not documented", provider)
		}
	}
	checkCurrent(t, referencePath, page)
}

func row(key yamlfile.Key) string {
	fallback := ""
	if key.Required {
		fallback = "required"
	} else if key.Default != "" {
		fallback = "`" + key.Default + "`"
	}
	doc := strings.ReplaceAll(key.Doc, "*", "`*`")
	return fmt.Sprintf("| `%s` | %s | %s | %s |", strings.TrimPrefix(key.Path, "sections:"), key.Value, fallback, doc)
}

var example = regexp.MustCompile("(?s)```yaml\n(.*?)```")

// The examples name files that are not there, so this checks their keys and values alone.
func TestReaderAndSchemaAgree(t *testing.T) {
	accepted := map[string]bool{readText(t, "../cmd/heddle/internal/starter/agent.yaml"): true}
	for _, match := range example.FindAllStringSubmatch(readText(t, referencePath), -1) {
		accepted[match[1]] = true
	}
	for _, text := range []string{"limts: {}", "limits: {max_steps: 0}", "session: {backend: mysql}", "tools: {command: [{name: a}]}", "command: {hide_env: [a-b]}"} {
		accepted[text] = false
	}
	for text, want := range accepted {
		var keys any = &agentKeys{}
		schemaPath := "agent.schema.json"
		if strings.HasPrefix(text, "# context.yaml") {
			keys, schemaPath = &contextFileKeys{}, "context.schema.json"
		} else if !regexp.MustCompile(`(?m)^model:`).MatchString(text) {
			text = "model: a/b\n" + text
		}
		file, _ := yamlfile.Parse("example", text, defaultMaxBytes)
		if file.Decode(keys); (len(file.Problems()) == 0) != want {
			t.Errorf("the reader gave %v for\n%s", file.Problems(), text)
		}
		compiled, err := schema.Compile(json.RawMessage(readText(t, schemaPath)))
		expect.NoError(t, err)
		var value any
		expect.NoError(t, yaml.Unmarshal([]byte(text), &value))
		encoded, err := json.Marshal(value)
		expect.NoError(t, err)
		if err := compiled.Validate(encoded); (err == nil) != want {
			t.Errorf("the schema gave %v for\n%s", err, text)
		}
	}
}

func TestEveryDefaultIsValid(t *testing.T) {
	for _, key := range yamlfile.Keys[agentKeys]() {
		if key.Default == "" {
			continue
		}
		text := key.Default
		for _, part := range slices.Backward(strings.Split(key.Path, ".")) {
			name, isList := strings.CutSuffix(part, "[]")
			if isList {
				text = "[" + text + "]"
			}
			text = "{" + name + ": " + text + "}"
		}
		file, _ := yamlfile.Parse("", text, defaultMaxBytes)
		file.Decode(&agentKeys{})
		for _, problem := range file.Problems() {
			if problem.Message != "is required" {
				t.Errorf("%s: %v", text, problem)
			}
		}
	}
}
