package mcp_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/plugin"
	"github.com/heddle/heddle/toolkit/mcp"
)

func Example() {
	ctx := context.Background()
	shop := sdk.NewServer(&sdk.Implementation{Name: "shop"}, nil)
	sdk.AddTool(shop, &sdk.Tool{Name: "refund"}, func(context.Context, *sdk.CallToolRequest, struct{}) (*sdk.CallToolResult, any, error) {
		return &sdk.CallToolResult{}, nil, nil
	})
	remote := httptest.NewServer(sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return shop }, nil))
	defer remote.Close()

	tools, err := mcp.New(mcp.Options{
		Servers: []mcp.Server{{Name: "shop", URL: remote.URL}}, // or from mcp.Load("mcp.json")
		Allow:   []string{"shop/list_*"},
	})
	if err != nil {
		log.Fatal(err)
	}
	agent, _ := heddle.New(heddle.Options{
		Model:   heddletest.NewModel(heddletest.Reply(heddletest.Call("mcp__shop__refund", nil))),
		Plugins: []plugin.Plugin{tools},
	})
	defer agent.Close(ctx)
	session, _ := agent.Sessions().Open(ctx, "s1")
	run, _ := session.Prompt(ctx, heddle.Text("I want my money back"))
	result, _ := run.Wait(ctx)
	fmt.Println(result.Phase, "for", result.Pending[0].Kind, "of", result.Pending[0].Tool)
	// Output: waiting for approval of mcp__shop__refund
}
