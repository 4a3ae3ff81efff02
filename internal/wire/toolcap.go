package wire

import (
	"cmp"
	"slices"
	"strings"

	"github.com/heddle/heddle/internal/tools/builtin"
	"github.com/heddle/heddle/model"
)

// formOf returns the form in which a request sends a tool. One that the model
// must call is never left out: the server's refusal is then the better answer.
func (r *Rules) formOf(name string, req *model.Request) toolForm {
	if name == string(req.ToolChoice) {
		return min(r.Tools[name], basicSchema)
	}
	return r.Tools[name]
}

// offered returns the tools that a request sends, in their order.
func (r *Rules) offered(req *model.Request) []model.Tool {
	tools := req.Tools
	if len(r.Tools) > 0 {
		tools = slices.DeleteFunc(slices.Clone(tools), func(tool model.Tool) bool { return r.formOf(tool.Name, req) == leftOut })
	}
	if r.MaxTools <= 0 || len(tools) <= r.MaxTools {
		return tools
	}
	ranks := rankTools(req)
	best := slices.SortedStableFunc(slices.Values(tools), func(a, b model.Tool) int { return cmp.Compare(ranks[a.Name], ranks[b.Name]) })
	kept := make(map[string]bool, r.MaxTools)
	for _, tool := range best[:r.MaxTools] {
		kept[tool.Name] = true
	}
	return slices.DeleteFunc(slices.Clone(tools), func(tool model.Tool) bool { return !kept[tool.Name] })
}

// rankTools gives lower numbers to the tools that a request can least do without.
func rankTools(req *model.Request) map[string]int {
	called, found := map[string]bool{}, ""
	for _, message := range req.Messages {
		if message == nil {
			continue
		}
		for _, part := range message.Parts {
			if part.Call != nil {
				called[part.Call.Name] = true
			} else if part.Result != nil && part.Result.Name == "tool_search" {
				found = part.Result.Text()
			}
		}
	}
	own := append(builtin.Names(), "tool_search", "context_search", "context_read")
	ranks := make(map[string]int, len(req.Tools))
	for _, tool := range req.Tools {
		ranks[tool.Name] = slices.Index([]bool{
			tool.Name == string(req.ToolChoice),
			slices.Contains(own, tool.Name),
			strings.Contains(found, tool.Name),
			called[tool.Name],
			!strings.HasPrefix(tool.Name, "mcp__"),
			true,
		}, true)
	}
	return ranks
}
