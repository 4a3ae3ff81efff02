package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/heddle/heddle/internal/mcpname"
	"github.com/heddle/heddle/internal/schema"
	"github.com/heddle/heddle/tool"
)

var errExpired = errors.New("the server has forgotten the session")

// adapt ignores the server's hints that a tool is harmless or safe to repeat.
func (s *supervisor) adapt(remote *sdk.Tool) (tool.Tool, error) {
	name, options := remote.Name, s.fleet.options
	parameters, err := parametersOf(remote)
	return tool.Tool{
		Name:        mcpname.Tool(s.server.Name, name),
		Description: remote.Description,
		Parameters:  parameters,
		Deferred:    true,
		Timeout:     options.CallTimeout,
		Policy:      options.policy(s.server.Name, name),
		Run: func(ctx context.Context, call *tool.Call) (tool.Result, error) {
			params := sdk.CallToolParams{Name: name, Arguments: call.Arguments}
			result, err := s.call(ctx, params)
			if errors.Is(err, errExpired) {
				result, err = s.call(ctx, params)
			}
			if err != nil {
				return tool.Result{}, fmt.Errorf("MCP server %q: %w", s.server.Name, err)
			}
			return convert(result)
		},
	}, err
}

func parametersOf(remote *sdk.Tool) (json.RawMessage, error) {
	if remote.InputSchema == nil {
		return nil, nil
	}
	root, ok := remote.InputSchema.(map[string]any)
	if !ok || root["type"] != nil && root["type"] != "object" {
		return nil, errors.New("its input schema does not describe an object")
	}
	root, _ = withoutForeignPatterns(root).(map[string]any)
	root["type"] = "object"
	source, err := json.Marshal(root)
	if err == nil {
		_, err = schema.Compile(source)
	}
	return source, err
}

// withoutForeignPatterns copies a schema but for the patterns that Go cannot
// compile, such as JavaScript's lookaheads. The server still checks them.
func withoutForeignPatterns(node any) any {
	switch node := node.(type) {
	case map[string]any:
		members := make(map[string]any, len(node))
		for key, value := range node {
			if pattern, ok := value.(string); ok && key == "pattern" {
				if _, err := regexp.Compile(pattern); err != nil {
					continue
				}
			}
			members[key] = withoutForeignPatterns(value)
		}
		return members
	case []any:
		elements := make([]any, len(node))
		for i, element := range node {
			elements[i] = withoutForeignPatterns(element)
		}
		return elements
	default:
		return node
	}
}

// call waits for a server that is restarting, unless a restart has already failed.
func (s *supervisor) call(ctx context.Context, params sdk.CallToolParams) (*sdk.CallToolResult, error) {
	now, err := s.await(ctx, func(now status) bool { return now.link != nil && now.link.life.Err() == nil || now.failures > 0 })
	if err != nil || now.link == nil {
		return nil, errors.New("it is not running, so the call was not made; it is being restarted")
	}
	l := now.link
	watched, expired := watchExpiry(ctx)
	watched, cancel := context.WithCancel(watched)
	defer cancel()
	defer context.AfterFunc(l.life, cancel)()

	result, err := l.session.CallTool(watched, &params)
	switch {
	case err == nil:
		return result, nil
	case ctx.Err() != nil:
		return nil, fmt.Errorf("the call was abandoned, so its outcome is unknown: %w", context.Cause(ctx))
	case expired.Load():
		l.end(errExpired)
		return nil, errExpired
	case answered(err):
		return nil, l.redact(err)
	}
	s.suspend(l)
	s.markStale()
	if errors.Is(err, context.Canceled) {
		err = context.Cause(l.life)
	}
	return nil, fmt.Errorf("the connection failed during the call (%w), so its outcome is unknown: "+
		"check whether it took effect before you repeat it", l.redact(err))
}
