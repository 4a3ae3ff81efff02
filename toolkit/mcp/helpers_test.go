package mcp_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"go.uber.org/goleak"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/internal/testkit/plugintest"
	"github.com/heddle/heddle/internal/testkit/tooltest"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/plugin"
	"github.com/heddle/heddle/toolkit/mcp"
)

// TestMain makes the test binary a server when it is given a role.
func TestMain(m *testing.M) {
	switch role := os.Getenv("MCP_TEST_ROLE"); role {
	case "":
		goleak.VerifyTestMain(m)
	case "hang":
		time.Sleep(10 * time.Minute)
	case "exit", "silent", "wedged", "modern", "raw":
		rawServer{quirk: role}.serveStdio()
	case "crash":
		fmt.Fprintln(os.Stderr, "no licence")
		os.Exit(3)
	default:
		fmt.Println("[info] a banner, which is not JSON")
		_ = newServer(role).Run(context.Background(), &sdk.StdioTransport{})
	}
}

func child(name, role string) mcp.Server {
	self, _ := os.Executable()
	return mcp.Server{Name: name, Command: self, Env: map[string]string{"MCP_TEST_ROLE": role}}
}

func text(text string) *sdk.CallToolResult {
	return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: text}}}
}

func addTool(server *sdk.Server, name, schema string, run func() *sdk.CallToolResult) {
	server.AddTool(&sdk.Tool{Name: name, Description: "Does " + name + ".", InputSchema: json.RawMessage(schema)},
		func(context.Context, *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
			if run == nil {
				return nil, fmt.Errorf("%s is out of order", name)
			}
			return run(), nil
		})
}

const anyObject = `{"type":"object"}`

func newServer(role string) *sdk.Server {
	server := sdk.NewServer(&sdk.Implementation{Name: "test"}, &sdk.ServerOptions{PageSize: 64})
	pid := func() *sdk.CallToolResult { return text(strconv.Itoa(os.Getpid())) }
	addTool(server, "pid", anyObject, pid)
	switch role {
	case "many":
		for i := range 299 {
			addTool(server, fmt.Sprint("report", i), `{"type":"object","properties":{"region":{"type":"string","description":"The region's code."}}}`, pid)
		}
	case "odd":
		addTool(server, "dangling", `{"type":"object","properties":{"a":{"$ref":"#/$defs/missing"}}}`, pid)
		addTool(server, "mistyped", `{"type":"object","properties":{"a":{"type":"zork"}}}`, pid)
		addTool(server, "lookahead", `{"type":"object","properties":{"a":{"type":"string","pattern":"^(?!x)"}}}`, pid)
		addTool(server, "taken", anyObject, pid)
	default:
		addTool(server, "broken", anyObject, nil)
		addTool(server, "structured", anyObject, func() *sdk.CallToolResult {
			return &sdk.CallToolResult{StructuredContent: map[string]int{"answer": 42}}
		})
		addTool(server, "mislabelled", anyObject, func() *sdk.CallToolResult {
			return &sdk.CallToolResult{Content: []sdk.Content{&sdk.ImageContent{MIMEType: "image/png", Data: []byte("<svg/>")}}}
		})
		addTool(server, "swap", anyObject, func() *sdk.CallToolResult {
			server.RemoveTools("swap")
			addTool(server, "swapped", anyObject, pid)
			return text("swapping")
		})
		addTool(server, "sleep", anyObject, func() *sdk.CallToolResult {
			time.Sleep(10 * time.Minute)
			return pid()
		})
		addTool(server, "spawn", anyObject, func() *sdk.CallToolResult {
			grandchild := exec.Command(os.Args[0])
			grandchild.Env = []string{"MCP_TEST_ROLE=hang"}
			if err := grandchild.Start(); err != nil {
				return text(err.Error())
			}
			return text(strconv.Itoa(grandchild.Process.Pid))
		})
	}
	return server
}

// allowing returns options under which every call runs, and slow servers are waited for.
func allowing(servers ...mcp.Server) mcp.Options {
	return mcp.Options{Servers: servers, Allow: []string{"*"}, ReadyTimeout: time.Minute}
}

func newAgent(t *testing.T, options mcp.Options, agent heddle.Options) plugintest.Puppet {
	t.Helper()
	p, err := mcp.New(options)
	expect.NoError(t, err)
	agent.Plugins, agent.Logger = []plugin.Plugin{p}, slog.New(slog.DiscardHandler)
	puppet := plugintest.NewPuppet(t, agent)
	t.Cleanup(func() { expect.NoError(t, puppet.Agent.Close(context.Background())) })
	return puppet
}

func problems(t *testing.T, agent plugintest.Puppet) string {
	t.Helper()
	availability, err := agent.Agent.Plugins().Availability(t.Context(), "mcp")
	expect.NoError(t, err)
	return strings.Join(availability.Reasons, "\n")
}

func awaitProblem(t *testing.T, agent plugintest.Puppet, want string) {
	t.Helper()
	tooltest.Await(t, "a report of "+want, func() bool { return strings.Contains(problems(t, agent), want) })
}

func awaitTool(t *testing.T, agent plugintest.Puppet, name string, listed bool) {
	t.Helper()
	tooltest.Await(t, "a change of "+name, func() bool { return slices.Contains(agent.Agent.Plugins().List()[0].Tools, name) == listed })
}

func offers(request *model.Request, name string) bool {
	return slices.ContainsFunc(request.Tools, func(t model.Tool) bool { return t.Name == name })
}
