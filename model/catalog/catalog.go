// Package catalog knows the published models: their limits, prices and
// retirement dates, and the settings that each refuses.
//
// It is the only code that reads meaning into a model's name. Each provider
// calls [Lookup], unless its options hold other [Facts].
package catalog

import (
	"cmp"
	"strings"
	"time"
)

// Facts is what is known of a model. A field's zero value means that nothing is
// known, so a model with zero Facts gets every setting as it was given.
type Facts struct {
	Family Family

	// Window is the most tokens that a request may hold.
	Window int
	// MaxOutput is the most tokens that a reply may hold, reasoning included.
	MaxOutput int

	// Retires is the day on which the model is shut down, or was.
	Retires time.Time
	// Successor names a current model to use in place of one that retires, as its maker spells it.
	Successor string

	// Prices holds the provider's list prices. The last one whose conditions a
	// request meets applies to all its tokens.
	Prices []Price

	// NoReasoning is set if the model does not reason, and refuses to be asked
	// to, or to be asked for its reasoning.
	NoReasoning bool
	// Efforts lists the levels of reasoning that the model takes, in the order
	// none, minimal, low, medium, high, xhigh, max. It has "none" if reasoning
	// can be turned off, and no other level if the model takes only a budget.
	Efforts []string
	// MinThinkingBudget and MaxThinkingBudget bound a budget of tokens for
	// reasoning. If Efforts is known and they are zero, the model takes only a level.
	MinThinkingBudget, MaxThinkingBudget int
	// ThinksBetweenTools is set if Anthropic's format turns reasoning off with
	// the thinking type "between_tools", and refuses "disabled".
	ThinksBetweenTools bool

	// Temperature says when the model refuses a temperature, or ignores it.
	Temperature Refusal
	// ForcedCall says when it refuses a tool choice that demands a call.
	// Besides, Anthropic's format refuses one together with a thinking budget.
	ForcedCall Refusal
	// ChatTools says when it refuses tools on Chat Completions. The Responses API takes them.
	ChatTools Refusal

	// CacheBreakpoints is set if a request can mark where its cacheable prefix ends.
	CacheBreakpoints bool
	// PrefixBinding is set if the model binds each thinking block to all that came before it.
	PrefixBinding bool
	// BasicTools is set if the model takes neither an output schema beside tools
	// nor an image in a tool's result, as with Gemini before 3.
	BasicTools bool
}

// Family is a maker's line of models, which share a native wire format.
type Family string

// The families. GPT includes OpenAI's o-series.
const (
	Claude Family = "claude"
	Gemini Family = "gemini"
	GPT    Family = "gpt"
)

// Refusal says when a model refuses a setting.
type Refusal int

// The conditions, from the narrowest to the widest.
const (
	// Never is the zero value.
	Never Refusal = iota
	// WithReasoning refuses a request that asks for reasoning.
	WithReasoning
	// UnlessReasoningOff refuses a request that does not turn reasoning off.
	UnlessReasoningOff
	// Always refuses every request.
	Always
)

// Applies reports whether a request is refused. The effort is "" if the request
// says nothing of reasoning, "none" if it turns it off, and else any other text.
func (r Refusal) Applies(effort string) bool {
	switch r {
	case WithReasoning:
		return effort != "" && effort != "none"
	case UnlessReasoningOff:
		return effort != "none"
	default:
		return r == Always
	}
}

// Price is what a million tokens cost, in millionths of a US dollar.
type Price struct {
	// From is the day on which the price starts. It is zero for the first price.
	From time.Time
	// DayStart and DayEnd, if they differ, limit the price to that part of each
	// day. They count from midnight UTC, and the part may span midnight.
	DayStart, DayEnd time.Duration
	// Above limits the price to requests with more input tokens than this, cached ones included.
	Above int

	Input, Output, CacheRead, CacheWrite int64
}

// Lookup returns what is known of a model at a provider, which is named as in
// agent.yaml. The caller may change the result.
//
// It recognises dated releases and the spellings of clouds and gateways, such
// as "us.anthropic.claude-haiku-4-5-20251001-v1:0". A model that is newer than
// the catalog is taken to refuse what the latest of its family refuses.
func Lookup(provider, name string) Facts {
	switch provider {
	case "llamacpp", "ollama", "vllm":
		// Whoever runs the server chooses the name and the window.
		return Facts{}
	}
	facts := familyFacts(plainName(name))
	listed, found := listedFacts(provider, name)
	if !found {
		// A gateway serves the maker's model, at a price of its own.
		listed = makersFacts(name)
	}
	facts.Window, facts.MaxOutput = listed.Window, cmp.Or(listed.MaxOutput, facts.MaxOutput)
	facts.Retires, facts.Successor = listed.Retires, listed.Successor
	if fineTuned := strings.HasPrefix(name, "ft:"); found && !fineTuned {
		facts.Prices = listed.Prices
	}
	return facts
}
