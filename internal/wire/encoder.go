package wire

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/heddle/heddle/model"
)

// encoder builds request bodies. It encodes each part once and reuses the bytes.
type encoder struct {
	format Format
	params Params
	// key is equal for encoders that give equal bytes.
	key string
	// recent lets sessions with the same tools and system text share one head.
	recent atomic.Pointer[head]
}

// head is the start of a body, up to its messages. It is immutable.
type head struct {
	system string
	tools  []model.Tool
	data   []byte
	hash   hash.Hash
	// names maps each tool's alias to its real name, where they differ.
	names map[string]string
	// keys holds, by tool name, the aliases of property names.
	keys map[string]keyAliases
	// inlineSystem is the system text, if it goes in the first message.
	inlineSystem string
}

// matches reports whether the head was encoded from the request's system text and tools.
func (h *head) matches(req *model.Request) bool {
	return h != nil && h.system == req.System && slices.EqualFunc(h.tools, req.Tools, func(a, b model.Tool) bool {
		return a.Name == b.Name && a.Description == b.Description && bytes.Equal(a.Parameters, b.Parameters)
	})
}

// listIsEmpty reports whether the head leaves the list of messages empty.
func (h *head) listIsEmpty() bool { return h.data[len(h.data)-1] == '[' }

// sharesMessagesWith reports whether messages encode alike after both heads.
func (h *head) sharesMessagesWith(other *head) bool {
	return h.listIsEmpty() == other.listIsEmpty() && h.inlineSystem == other.inlineSystem && maps.EqualFunc(h.keys, other.keys, maps.Equal)
}

func (e *encoder) head(req *model.Request) (*head, error) {
	if recent := e.recent.Load(); recent.matches(req) {
		return recent, nil
	}
	h := &head{system: req.System, tools: slices.Clone(req.Tools), hash: sha256.New(), names: map[string]string{}, keys: map[string]keyAliases{}}
	tools := make([]model.Tool, len(req.Tools))
	taken := make(map[string]bool, len(tools))
	for i, tool := range req.Tools {
		alias := Alias(tool.Name)
		if taken[alias] {
			return nil, fmt.Errorf("two tools would be sent as %q", alias)
		}
		taken[alias] = true
		if alias != tool.Name {
			h.names[alias] = tool.Name
			if e.params.Rules.RealNames {
				tool.Description = strings.TrimSpace("(This is " + tool.Name + ".) " + tool.Description)
			}
		}
		schema, keys, err := e.params.Rules.Tools[tool.Name].schema(tool.Parameters)
		if err != nil {
			return nil, fmt.Errorf("the schema of tool %q cannot be sent: %w", tool.Name, err)
		}
		if len(keys) > 0 {
			h.keys[tool.Name] = keys
		}
		tools[i] = model.Tool{Name: alias, Description: tool.Description, Parameters: []byte(schema)}
	}
	system := req.System
	if Blank(system) {
		system = ""
	}
	if e.params.Rules.NoSystem {
		h.inlineSystem, system = system, ""
	}
	var b Buffer
	e.format.Head(&b, system, tools)
	if b.err != nil {
		return nil, b.err
	}
	h.data = b.data
	h.hash.Write(h.data)
	e.recent.Store(h)
	return h, nil
}

// encode returns the request's body. If the request has a memo, only what has
// changed since the previous request is encoded.
func (e *encoder) encode(req *model.Request) (*body, error) {
	if tools := e.params.Rules.offered(req); len(tools) < len(req.Tools) {
		req = new(*req)
		req.Tools = tools
	}
	req = e.prepare(req)
	c := model.Recall[bodyCaches](req.Memo).find(e.key)
	if !c.head.matches(req) {
		h, err := e.head(req)
		if err != nil {
			return nil, err
		}
		c.setHead(h)
	}
	tail, err := e.updateTurns(c, req)
	if err != nil {
		return nil, err
	}
	if err := e.updateFields(c, req); err != nil {
		return nil, err
	}
	if len(tail) == 0 && !c.hasContent() {
		return nil, errors.New("the request has no message")
	}

	stable, rest := c.split(e.params.Marker)
	rest = append(rest, tail, c.fields)
	digest, size := c.hashThrough(stable)
	for _, piece := range rest {
		digest.Write(piece)
		size += len(piece)
	}
	return &body{
		head: c.head, stable: c.pieces[:stable], rest: rest, size: size,
		digest: "sha256:" + hex.EncodeToString(digest.Sum(nil)),
	}, nil
}

// updateFields encodes the end of the body, unless it is cached.
func (e *encoder) updateFields(c *bodyCache, req *model.Request) error {
	choice, err := toolChoice(req)
	if err != nil {
		return err
	}
	settings := Settings{
		Choice: choice, OutputSchema: string(req.OutputSchema), MaxTokens: max(req.MaxTokens, 0), CacheKey: req.CacheKey,
		HasTools: len(req.Tools) > 0, LoopLacksThinking: e.params.ThinkingFirst && e.params.loopLacksThinking(req.Messages),
	}
	if c.fields != nil && c.settings == settings {
		return nil
	}
	fields, err := e.format.Fields(settings)
	if err != nil {
		return err
	}
	c.settings, c.fields = settings, []byte("]}")
	if len(fields) > 0 {
		c.fields = append([]byte("],"), fields.JSON()[1:]...)
	}
	return nil
}

func toolChoice(req *model.Request) (model.ToolChoice, error) {
	switch choice := req.ToolChoice; choice {
	case model.ToolChoiceAuto, model.ToolChoiceNone:
		if len(req.Tools) == 0 {
			return model.ToolChoiceAuto, nil
		}
		return choice, nil
	case model.ToolChoiceRequired:
		if len(req.Tools) == 0 {
			return "", errors.New("the tool choice requires a call, but there are no tools")
		}
		return choice, nil
	default:
		if !slices.ContainsFunc(req.Tools, func(tool model.Tool) bool { return tool.Name == string(choice) }) {
			return "", fmt.Errorf("the tool choice names %q, which is not among the tools", choice)
		}
		return model.ToolChoice(Alias(string(choice))), nil
	}
}

// OutputSchemaError names the output schema as the cause of err.
func OutputSchemaError(err error) error {
	return fmt.Errorf("the output schema cannot be sent: %w", err)
}
