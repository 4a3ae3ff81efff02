package window

import (
	"time"

	"github.com/heddle/heddle/model"
)

// Budget says how a request is kept small enough. The zero value has the defaults.
//
// At 80% of InputTokens, old results are trimmed, then optional contributions
// are dropped, and last the older history is summarised. The journal keeps
// everything, and the model can read it back.
type Budget struct {
	// InputTokens covers the system text, tools, history, snapshot and output
	// schema, but not the reply. The default is 96,000.
	InputTokens int
	// KeepRecentRatio is the share of the budget that a summary leaves verbatim. The default is 0.15.
	KeepRecentRatio float64
	// SummaryRatio is the share of the budget that a summary may take. The default is 0.05.
	SummaryRatio float64
	// SummaryTimeout limits one compaction or, if the history is over twice the budget,
	// each of its requests. The default is five minutes.
	SummaryTimeout time.Duration
	// SummaryModel writes the summaries. The default is the step's model.
	SummaryModel model.Model

	// PreserveToolGroups is how many of the latest batches are never trimmed. Nil means 2.
	PreserveToolGroups *int
	// PreviewChars is the size to which old results are trimmed. The default is 512.
	PreviewChars int
	// DisableTrim goes without trimming.
	DisableTrim bool
	// DisableReadBack withholds context_search and context_read. Since a trimmed
	// result could then not be read back, it implies DisableTrim.
	DisableReadBack bool
	// DisableWithholding keeps all of the history in every request, even a part
	// that the provider has been shown to refuse. Runs then fail until it is summarised.
	DisableWithholding bool
	// DeferTools hides the tools marked as deferred until tool_search finds them.
	DeferTools bool
	// ForgetSnapshots keeps snapshots out of the journal. Requests that had one
	// can then not be rebuilt exactly.
	ForgetSnapshots bool
}
