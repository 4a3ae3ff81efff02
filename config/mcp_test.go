package config_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/testkit/apitest"
	"github.com/heddle/heddle/internal/testkit/expect"
)

// shopServer starts an MCP server with the tool ping, and returns its address.
func shopServer(t *testing.T) string {
	remote := sdk.NewServer(&sdk.Implementation{Name: "shop"}, nil)
	sdk.AddTool(remote, &sdk.Tool{Name: "ping"}, func(context.Context, *sdk.CallToolRequest, struct{}) (*sdk.CallToolResult, any, error) {
		return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: "pong"}}}, nil, nil
	})
	host := httptest.NewServer(sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return remote }, nil))
	t.Cleanup(host.Close)
	return host.URL
}

func TestMCPCallsNeedApprovalUnlessAllowed(t *testing.T) {
	address := shopServer(t)
	for keys, allowed := range map[string]bool{
		"}": false, "}\npermissions: {rules: {tools: {mcp__shop__*: allow}}}": true,
	} {
		t.Run(keys, func(t *testing.T) {
			project(t, map[string]string{"mcp.json": `{"mcpServers": {"shop": {"url": "` + address + `"}}}`})
			server, model := serve(t, apitest.Calling("mcp__shop__ping", "{}"), apitest.Text("done"))
			result := run(t, model+"mcp: {path: mcp.json, ready_timeout_seconds: 120"+keys)
			if expect.Equal(t, result.Phase == heddle.PhaseWaiting, !allowed, "waits"); allowed {
				expect.Equal(t, lastText(server, 1), "pong", "result")
			}
		})
	}
}
