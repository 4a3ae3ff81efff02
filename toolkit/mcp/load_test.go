package mcp_test

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/internal/testkit/tooltest"
	"github.com/heddle/heddle/internal/text/textfile"
	"github.com/heddle/heddle/toolkit/mcp"
)

func load(t *testing.T, text string) ([]mcp.Server, error) {
	return mcp.Load(filepath.Join(tooltest.Folder(t, map[string]string{"mcp.json": text}), "mcp.json"))
}

func TestLoadReadsWhatOtherClientsWrite(t *testing.T) {
	const file = `{
		"globalShortcut": "", /* not ours */
		"mcpServers": {
			"files": {"type": "stdio", "command": "npx", "args": ["-y", "C:\\文档", 8080], "cwd": "sub", "autoApprove": ["x"],
				"env": {"DEBUG": true, "KEY": "${env:KEY}", "NONE": null}, "envFile": ".env", "url": null, "disabled": false},
			"web": {"type": "streamable-http", "url": "https://example.com/sse", "headers": {"A": "b // c"}},
			"old": {"serverUrl": "https://example.com/sse?k=1"},
			"off": {"disabled": true, "args": 1},
			"also off": {"enabled": false, "command": "x"},
		},
	} // the end`
	want, err := json.Marshal([]mcp.Server{
		{Name: "files", Command: "npx", Args: []string{"-y", `C:\文档`, "8080"}, Dir: "sub",
			Env: map[string]string{"DEBUG": "true", "KEY": "${env:KEY}"}, EnvFile: ".env"},
		{Name: "web", URL: "https://example.com/sse", Headers: map[string]string{"A": "b // c"}},
		{Name: "old", URL: "https://example.com/sse?k=1", SSE: true},
	})
	expect.NoError(t, err)
	for _, bom := range []string{"", "\xef\xbb\xbf", "\xff\xfe", "\xfe\xff"} {
		servers, err := load(t, string(textfile.Detect([]byte(bom)).Encode(strings.ReplaceAll(file, "\n", "\r\n"))))
		if got, _ := json.Marshal(servers); err != nil || string(got) != string(want) {
			t.Errorf("with the mark %q: got %s, %v; want %s", bom, got, err, want)
		}
	}
}

func TestLoadGivesTheLineOfEachProblem(t *testing.T) {
	servers, err := load(t, `{"mcpServers": {
		"a": {"command": "x",
			"args": "-y"},
		"b": {},
		"c": {"command": "x", "url": "y"},
		"d": {"url": "y", "type": "websocket"},
		"e": {"command": "x", "env": {"A": []}, "disabled": "yes"},
		"good": {"command": "x"},
		"good": {"command": "y"},
		"f": 1
	}}`)
	for _, want := range []string{
		":3: a.args must be a list", `:4: MCP server "b": it needs`, `:5: MCP server "c": it has both`, ":6: d.type must be",
		":7: e.env.A must be a string", ":7: e.disabled must be true or false", ":9: two servers", ":10: f must be an object",
	} {
		if !strings.Contains(fmt.Sprint(err), "mcp.json"+want) {
			t.Errorf("no %q in %v", want, err)
		}
	}
	if len(servers) != 1 || servers[0].Command != "x" {
		t.Errorf("the usable servers are %v", servers)
	}

	for text, want := range map[string]string{
		"": ":1: the file is empty", "```json\n{}\n```": "Markdown fence", "{\n“a”: 1}": ":2: invalid JSON at column 1: text needs straight",
		"{'a': 1}": "straight", "{\n# a\n}": "a comment starts", "{\u00a0}": "no-break", `"mcpServers": {}`: "around the whole file",
		"{\n\"a\": 1\n": ":2: invalid JSON at column 1: the file ends too soon",
		"{\"mcpServers\": {},\n\"mcpServers\": {}}":             `:2: "mcpServers" starts a second list`,
		`{"servers": {"a": {"command": "x", "arg": []}}}`:       `a.arg is unknown; did you mean "args"?`,
		`{"servers": {"a": {"command": "x", "Disable": true}}}`: `did you mean "disabled"?`,
		`{"servers": {"a": {"command": "x\u0000"}}}`:            "a.command has a NUL",
		"[]": `:1: there is no "mcpServers"`, `{"mcpServers": []}`: ":1: mcpServers must be an object",
		"{\n\"a\": 1\n\"b\": 2}": ":3: invalid JSON", "{\n\"a\": s3cret}": ":2: invalid JSON", "{\n\"a\": \"C:\\s3cret\"}": "backslash",
		strings.Repeat("[", 1<<20): "more than",
	} {
		if _, err := load(t, text); !strings.Contains(fmt.Sprint(err), want) || strings.Contains(fmt.Sprint(err), "s3cret") {
			t.Errorf("%.40q: got %v, want %q", text, err, want)
		}
	}
}

func TestCheckNamesWhatIsMissing(t *testing.T) {
	t.Setenv("HOST_ONLY", "1")
	t.Setenv("SELF", "loses to the agent's")
	for entry, want := range map[string]string{
		`"command": "${SELF}", "args": ["${userHome}${/}x", "${1}"]`: "",
		`"command": "${SELF}", "args": ["${HOST_ONLY}"]`:             "",
		`"command": "${SELF}", "args": ["${SET_NOWHERE}"]`:           "SET_NOWHERE is not set",
		`"command": "${SELF}", "envFile": "none.env"`:                "none.env is missing",
		`"command": "${SELF}", "cwd": "none"`:                        "not a folder",
		`"command": "./none"`:                                        "not found",
		`"command": "npx -y x"`:                                      `they go in "args"`,
		`"url": "${input:address}"`:                                  "nobody can be asked",
		`"url": "example.com/mcp"`:                                   "must start with http",
	} {
		servers, err := load(t, "{\"mcpServers\": {\n\"s\": {"+entry+"}}}")
		expect.NoError(t, err)
		err = servers[0].Check(map[string]string{"SELF": child("", "").Command})
		if (err == nil) != (want == "") || err != nil && (!strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "mcp.json:2: ")) {
			t.Errorf("%s: got %v, want %q", entry, err, want)
		}
	}
}

func TestLoadFindsServersWithoutTheirWrapper(t *testing.T) {
	const servers = `"db": {"command": "x", "cwd": "${CLAUDE_PLUGIN_ROOT}"}, "off": {"disabled": true}, "web": {"type": "http", "url": "http://127.0.0.1:1"}`
	for _, text := range []string{`{"$schema": "s", ` + servers + `}`, `{"editor": {}, "mcp": {"servers": {` + servers + `}}}`} {
		got, err := load(t, text)
		if err != nil || len(got) != 2 || got[0].Name != "db" || got[1].Name != "web" {
			t.Fatalf("%s: got %v, %v", text, got, err)
		}
		got[0].Command = child("", "").Command
		expect.NoError(t, got[0].Check(nil))
	}
	for text, want := range map[string]string{
		"{\"a\": {\"command\": \"x\"},\n\"b\": {\"args\": []}}": `:2: MCP server "b": it needs`,
		`{"mcpServer": {"a": {"command": "x"}}}`:                `there is no "mcpServers"`,
	} {
		if _, err := load(t, text); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}
