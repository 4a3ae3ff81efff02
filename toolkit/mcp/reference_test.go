package mcp_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/internal/testkit/plugintest"
	"github.com/heddle/heddle/internal/testkit/testenv"
	"github.com/heddle/heddle/internal/testkit/tooltest"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/tool"
	"github.com/heddle/heddle/toolkit/mcp"
)

func TestFilesystemServer(t *testing.T) {
	testenv.Program(t, "mcp-server-filesystem")
	dir := tooltest.Folder(t, map[string]string{
		"served/note.txt": "héllo", "outside.txt": "",
		".cursor/mcp.json": `{"mcpServers": {"fs": {"command": "mcp-server-filesystem", "args": ["${workspaceFolder}/served"]}}}`,
	})
	servers, err := mcp.Load(filepath.Join(dir, ".cursor", "mcp.json"))
	expect.NoError(t, err)
	agent := newAgent(t, allowing(servers...), heddle.Options{})
	at := func(name string) string { return fmt.Sprintf(`{"path":%q`, filepath.Join(dir, name)) }
	agent.Want("mcp__fs__read_text_file", at("served/note.txt")+"}", "héllo")
	agent.Want("mcp__fs__write_file", at("served/new.txt")+`,"content":"written"}`, "")
	agent.WantError("mcp__fs__read_text_file", at("outside.txt")+"}", "Access denied")
	if written, faults := tooltest.Content(dir, "served", "new.txt"), problems(t, agent); written != "written" || faults != "" {
		t.Errorf("the file holds %q; the problems are %q", written, faults)
	}
}

// everything runs the reference server that has a tool for each feature.
type everything struct {
	*testing.T
	program, notes string
	env            map[string]string
}

func newEverything(t *testing.T) everything {
	preload, err := filepath.Abs("testdata/preload.mjs")
	expect.NoError(t, err)
	notes := t.TempDir()
	module := url.URL{Scheme: "file", Path: filepath.ToSlash(preload)}
	env := map[string]string{"NODE_OPTIONS": "--import " + module.String(), "NOTES": notes}
	return everything{t, testenv.Program(t, "mcp-server-everything"), notes, env}
}

// take waits for a note of the server's, and removes it.
func (e everything) take(name string) (note string) {
	tooltest.Await(e, "the server notes its "+name, func() bool {
		note = tooltest.Content(e.notes, name)
		return note != ""
	})
	expect.NoError(e, os.Remove(filepath.Join(e.notes, name)))
	return note
}

func (e everything) listen(transport, port string) string {
	cmd := exec.CommandContext(e.Context(), e.program, transport)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "PORT=" + port, "NODE_OPTIONS=" + e.env["NODE_OPTIONS"], "NOTES=" + e.notes}
	expect.NoError(e, cmd.Start())
	e.Cleanup(func() { _ = cmd.Wait() }) // it was killed
	return e.take("port")
}

func (e everything) kill() {
	pid, err := strconv.Atoi(e.take("pid"))
	expect.NoError(e, err)
	process, err := os.FindProcess(pid)
	expect.NoError(e, err)
	expect.NoError(e, process.Kill())
}

func TestEverythingServer(t *testing.T) {
	for transport, path := range map[string]string{"stdio": "", "streamableHttp": "/mcp", "sse": "/sse"} {
		t.Run(transport, func(t *testing.T) {
			t.Parallel()
			e := newEverything(t)
			server, port := mcp.Server{Name: "e", Command: e.program, Env: e.env}, ""
			if path != "" {
				port = e.listen(transport, "0")
				server = mcp.Server{Name: "e", URL: "http://127.0.0.1:" + port + path, SSE: transport == "sse"}
			}
			var raw json.RawMessage
			keepRaw := func(next tool.Handler) tool.Handler {
				return func(ctx context.Context, call *tool.Call) (tool.Result, error) {
					result, err := next(ctx, call)
					raw = result.Raw
					return result, err
				}
			}
			agent := newAgent(t, allowing(server), heddle.Options{ToolMiddleware: []tool.Middleware{keepRaw}})
			if got := problems(t, agent); got != "" {
				t.Fatal(got)
			}
			agent.Want("mcp__e__echo", `{"message":"你好"}`, "Echo: 你好")
			agent.Want("mcp__e__get-resource-links", `{"count":2}`, "\n[Link to ")
			agent.Want("mcp__e__get-resource-reference", `{"resourceType":"Text"}`, "plaintext")
			agent.WantError("mcp__e__get-resource-reference", `{"resourceId":-1}`, "Invalid resourceId")
			parts := agent.Want("mcp__e__get-tiny-image", `{}`, "image").Content
			if !slices.ContainsFunc(parts, func(part model.Part) bool { return part.Image != nil && part.Image.MediaType == "image/png" }) {
				t.Errorf("no image in %v", parts)
			}
			agent.Want("mcp__e__get-structured-content", `{"location":"Chicago"}`, "humidity")
			if !strings.Contains(string(raw), `"structuredContent":{"conditions":`) {
				t.Errorf("the raw result is %s", raw)
			}

			awaitTool(t, agent, "mcp__e__get-sum", true)
			agent.Want("mcp__e__echo", `{"message":"swap"}`, "Echo: swap")
			awaitTool(t, agent, "mcp__e__second-echo", true)
			agent.Want("mcp__e__second-echo", `{"message":"new"}`, "Echo: new")
			if offers(agent.Request(), "mcp__e__get-sum") {
				t.Error("a removed tool is still offered")
			}

			run := plugintest.Start(t, agent.Session, `!mcp__e__trigger-long-running-operation {"duration":777,"steps":1}`)
			e.take("busy")
			e.kill()
			plugintest.Wait(t, run)
			if result := agent.Result(); !result.IsError || !strings.Contains(result.Text(), "outcome is unknown") {
				t.Errorf("the interrupted call gave %q", result.Text())
			}
			if path != "" {
				agent.WantError("mcp__e__echo", `{"message":"anyone?"}`, "the call was not made")
				e.listen(transport, port)
				tooltest.Await(t, "the server is back", func() bool { return problems(t, agent) == "" })
			}
			agent.Want("mcp__e__echo", `{"message":"again"}`, "Echo: again")
			agent.Want("mcp__e__get-sum", `{"a":1,"b":2}`, "3") // the new process has the first list
			if tooltest.Content(e.notes, "busy") != "" {
				t.Error("the interrupted call was repeated")
			}
		})
	}
}

func TestAChildGetsOnlyTheEnvItIsGiven(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows needs other variables")
	}
	t.Setenv("HOST_SECRET", "1")
	dir := tooltest.Folder(t, map[string]string{"server.env": "FROM_FILE=file\nGIVEN=overridden\n"})
	agent := newAgent(t, allowing(mcp.Server{
		Name: "e", Command: testenv.Program(t, "mcp-server-everything"), EnvFile: "server.env",
		Env: map[string]string{"GIVEN": "${A}-${env:A}-${B:-fallback}-$A"},
	}), heddle.Options{Path: dir, Env: map[string]string{"A": "a", "AGENT_SECRET": "1"}})
	var env map[string]string
	expect.NoError(t, json.Unmarshal([]byte(agent.Want("mcp__e__get-env", `{}`, `"PATH"`).Text()), &env))
	for name := range strings.FieldsSeq("HOME LANG LC_ALL LOGNAME PATH SHELL TERM TMPDIR TZ USER __CF_USER_TEXT_ENCODING") {
		delete(env, name)
	}
	if got := fmt.Sprint(env); got != "map[FROM_FILE:file GIVEN:a-a-fallback-$A]" {
		t.Errorf("the child has %s", got)
	}
}
