package toolsearch

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/heddle/heddle/internal/text/clip"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/tool"
)

const (
	perQuery         = 5
	maxQueries       = 10
	descriptionChars = 160
)

type arguments struct {
	Queries []string `json:"queries" jsonschema:"A few keywords, or a tool's name, for each thing that you need to do."`
}

// Tool returns the tool with which a model finds the candidates.
func Tool(candidates []model.Tool) tool.Tool {
	search := tool.New(Name, "Find tools that are not listed. A tool that is found can be called from your next turn on.",
		func(_ context.Context, _ *tool.Call, in arguments) (tool.Result, error) {
			var names, lines []string
			for _, query := range in.Queries[:min(len(in.Queries), maxQueries)] {
				for _, found := range Rank(query, candidates, perQuery) {
					if !slices.Contains(names, found.Name) {
						names, lines = append(names, found.Name), append(lines, found.Name+": "+clip.Line(found.Description, descriptionChars))
					}
				}
			}
			if len(names) == 0 {
				return tool.Text("No tool matches. Try other words."), nil
			}
			result := tool.Text("These tools can now be called:\n" + strings.Join(lines, "\n"))
			var err error
			result.Raw, err = json.Marshal(names)
			return result, err
		})
	search.Idempotent = true
	return search
}

// Found lists the tools that a result of [Tool] names.
func Found(result tool.Result) (names []string) {
	_ = json.Unmarshal(result.Raw, &names) // without a match there is no list
	return names
}
