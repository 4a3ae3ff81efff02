package catalog

import (
	"slices"
	"strings"
)

// A generation is the models of a family that refuse the same settings. No data
// set has these facts whole, so they are kept here. docs/models.md has the sources.
type generation struct {
	// from is its first version, and word, if set, must be in the name.
	from version
	word string
	// efforts is [Facts.Efforts], separated by spaces.
	efforts string
	facts   Facts
}

// oSeries stands for a word in the names of o1, o3 and their like.
const oSeries = "o-series"

// generations lists a family's generations, newest first. The first that matches a model applies.
func generations(family Family) []generation {
	switch family {
	case Claude:
		return claudeGenerations
	case Gemini:
		return geminiGenerations
	case GPT:
		return gptGenerations
	default:
		return nil
	}
}

var claudeGenerations = []generation{
	{506, "sonnet", "low medium high xhigh max", Facts{Temperature: Always, ForcedCall: Always, PrefixBinding: true}},
	{505, "sonnet", "none low medium high xhigh max", Facts{Temperature: Always, ForcedCall: Always, PrefixBinding: true, ThinksBetweenTools: true}},
	{505, "haiku", "none low medium high xhigh max", Facts{Temperature: Always, PrefixBinding: true}},
	{501, "", "low medium high xhigh max", Facts{Temperature: Always, ForcedCall: Always, PrefixBinding: true}},
	{500, "fable", "low medium high xhigh max", Facts{Temperature: Always}},
	{0, "mythos", "low medium high xhigh max", Facts{Temperature: Always}},
	{407, "", "none low medium high xhigh max", Facts{Temperature: Always}},
	{406, "", "none low medium high max", Facts{Temperature: WithReasoning, MinThinkingBudget: 1024, MaxThinkingBudget: 127_999}},
	{307, "", "none", Facts{Temperature: WithReasoning, ForcedCall: WithReasoning, MinThinkingBudget: 1024, MaxThinkingBudget: 63_999}},
	{100, "", "", Facts{NoReasoning: true, MaxOutput: 4096}},
}

var geminiGenerations = []generation{
	{400, "argon", "low medium high", Facts{Temperature: Always}},
	{400, "carbon", "low medium high", Facts{Temperature: Always}},
	{400, "", "low medium high xhigh", Facts{Temperature: Always}},
	{307, "", "low medium high", Facts{Temperature: Always}},
	{301, "pro", "low medium high", Facts{MinThinkingBudget: 128, MaxThinkingBudget: 32_768}},
	{306, "", "minimal low medium high", Facts{Temperature: Always}},
	{305, "lite", "minimal low medium high", Facts{Temperature: Always}},
	{300, "pro", "low high", Facts{MinThinkingBudget: 128, MaxThinkingBudget: 32_768}},
	{300, "", "none minimal low medium high", Facts{MinThinkingBudget: 1, MaxThinkingBudget: 24_576}},
	{205, "pro", "", Facts{BasicTools: true, MinThinkingBudget: 128, MaxThinkingBudget: 32_768}},
	{205, "lite", "none", Facts{BasicTools: true, MinThinkingBudget: 512, MaxThinkingBudget: 24_576}},
	{205, "", "none", Facts{BasicTools: true, MinThinkingBudget: 1, MaxThinkingBudget: 24_576}},
	{100, "", "", Facts{BasicTools: true, NoReasoning: true}},
	{0, "helium", "none minimal low medium high xhigh", Facts{}},
}

var gptGenerations = []generation{
	{601, "terra", "none low medium high xhigh max", Facts{Temperature: UnlessReasoningOff, ChatTools: UnlessReasoningOff, CacheBreakpoints: true}},
	{600, "luna", "none low medium high xhigh max", Facts{Temperature: UnlessReasoningOff, ChatTools: UnlessReasoningOff, CacheBreakpoints: true}},
	{601, "", "low medium high xhigh max", Facts{Temperature: Always, ChatTools: Always, CacheBreakpoints: true}},
	{600, "sol", "none low medium high xhigh max", Facts{Temperature: UnlessReasoningOff, ChatTools: UnlessReasoningOff, CacheBreakpoints: true}},
	{600, "", "low medium high xhigh max", Facts{Temperature: Always, ChatTools: Always, CacheBreakpoints: true}},
	{506, "", "none low medium high xhigh max", Facts{Temperature: UnlessReasoningOff, ChatTools: UnlessReasoningOff, CacheBreakpoints: true}},
	{502, "pro", "medium high xhigh", Facts{Temperature: Always, ChatTools: Always}},
	{501, "chat", "medium", Facts{Temperature: Always}},
	{503, "codex", "none low medium high xhigh", Facts{Temperature: WithReasoning, ChatTools: Always}},
	{505, "", "none low medium high xhigh", Facts{Temperature: UnlessReasoningOff, ChatTools: WithReasoning}},
	{504, "", "none low medium high xhigh", Facts{Temperature: WithReasoning, ChatTools: WithReasoning}},
	{502, "codex", "low medium high xhigh", Facts{Temperature: Always, ChatTools: Always}},
	{500, "codex", "low medium high", Facts{Temperature: Always, ChatTools: Always}},
	{502, "", "none low medium high xhigh", Facts{Temperature: WithReasoning}},
	{501, "", "none low medium high", Facts{Temperature: WithReasoning}},
	{500, "pro", "high", Facts{Temperature: Always, ChatTools: Always}},
	{500, "chat", "", Facts{NoReasoning: true}},
	{500, "", "minimal low medium high", Facts{Temperature: Always}},
	{100, "", "", Facts{NoReasoning: true}},
	{0, oSeries, "low medium high", Facts{Temperature: Always}},
}

// familyFacts returns what follows from a plain name's family and version.
func familyFacts(name string) Facts {
	family, version, words := parseName(name)
	var facts Facts
	for _, g := range generations(family) {
		if version >= g.from && (g.word == "" || slices.Contains(words, g.word)) {
			facts = g.facts
			facts.Efforts = slices.Collect(strings.FieldsSeq(g.efforts))
			break
		}
	}
	facts.Family = family
	facts.CacheBreakpoints = facts.CacheBreakpoints || family == Claude
	return facts
}
