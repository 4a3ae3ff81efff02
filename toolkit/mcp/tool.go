package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/heddle/heddle/internal/tools/mcpname"
	"github.com/heddle/heddle/internal/tools/schema"
	"github.com/heddle/heddle/tool"
)

// errNotMade marks a call that the tool never got, and that may succeed on a new connection.
var errNotMade = errors.New("the call was not made")

// adapt ignores the server's hints that a tool is harmless or safe to repeat.
func (s *supervisor) adapt(remote *sdk.Tool, named string) (tool.Tool, error) {
	name, options := remote.Name, s.fleet.options
	if name == "" {
		return tool.Tool{}, errors.New("it has no name")
	}
	description := remote.Description
	if !mcpname.Verbatim(named, s.server.Name, name) {
		description = strings.TrimSpace(fmt.Sprintf("The tool `%s` of the server `%s`. %s", name, s.server.Name, description))
	}
	parameters, err := parametersOf(remote)
	return tool.Tool{
		Name:        named,
		Description: description,
		Parameters:  parameters,
		Deferred:    true,
		Timeout:     options.CallTimeout,
		Policy:      options.policy(s.server.Name, name),
		Run: func(ctx context.Context, call *tool.Call) (tool.Result, error) {
			params := sdk.CallToolParams{Name: name, Arguments: call.Arguments}
			result, err := s.call(ctx, params)
			if errors.Is(err, errNotMade) {
				result, err = s.call(ctx, params)
			}
			if err != nil {
				return tool.Result{}, fmt.Errorf("MCP server %q: %w", s.server.Name, err)
			}
			return convert(result)
		},
	}, err
}

// parametersOf returns a tool's repaired schema, with the type "object" that providers demand.
func parametersOf(remote *sdk.Tool) (json.RawMessage, error) {
	source := encode(remote.InputSchema)
	if string(source) == "null" || string(source) == "[]" { // PHP writes an empty map as []
		return nil, nil
	}
	repaired, err := schema.Normalize(source)
	if err != nil {
		return nil, err
	}
	var root object
	if err := json.Unmarshal(repaired, &root); err != nil {
		return nil, err
	}
	isObject := func(name json.RawMessage) bool { return textOf(name) == "object" }
	if root["type"] != nil && !slices.ContainsFunc(elements(root["type"]), isObject) {
		return nil, errors.New("its input schema does not describe an object")
	}
	root["type"] = encode("object")
	return encode(root), nil
}

// call waits for a server that is restarting, unless a restart has already failed.
func (s *supervisor) call(ctx context.Context, params sdk.CallToolParams) (*sdk.CallToolResult, error) {
	now, err := s.await(ctx, func(now status) bool { return now.link != nil && now.link.life.Err() == nil || now.failures > 0 })
	if err != nil || now.link == nil {
		return nil, errors.New("it is not running, so the call was not made; it is being restarted")
	}
	l := now.link
	watched, connected := watchCall(ctx)
	watched, cancel := context.WithCancel(watched)
	defer cancel()
	defer context.AfterFunc(l.life, cancel)()

	result, err := l.session.CallTool(watched, &params)
	refused, isRefusal := errors.AsType[*refusal](err)
	switch {
	case err == nil:
		return result, nil
	case ctx.Err() != nil:
		return nil, fmt.Errorf("the call was abandoned, so its outcome is unknown: %w", context.Cause(ctx))
	case isRefusal && (refused.expired || refused.status == http.StatusUnauthorized && s.hasNewCredentials(l)):
		l.end(refused)
		return nil, fmt.Errorf("%w: %w", errNotMade, l.redact(refused))
	case isRefusal:
		return nil, l.redact(refused)
	case answered(err):
		return nil, l.redact(err)
	}
	s.suspend(l)
	s.markStale()
	if errors.Is(err, context.Canceled) {
		err = context.Cause(l.life)
	}
	if l.target.URL != "" && !connected.Load() {
		return nil, fmt.Errorf("%w: %w", errNotMade, l.redact(err))
	}
	return nil, fmt.Errorf("the connection failed during the call (%w), so its outcome is unknown: "+
		"check whether it took effect before you repeat it", l.redact(err))
}

// hasNewCredentials reports whether a new connection would have another URL or other headers.
func (s *supervisor) hasNewCredentials(l *link) bool {
	target, err := s.resolve()
	return err == nil && (target.URL != l.target.URL || !maps.Equal(target.Headers, l.target.Headers))
}
