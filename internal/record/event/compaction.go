package event

import "github.com/heddle/heddle/model"

// Cut replaces a part of a message in the model's view of the history: a result's
// content, a call's arguments, a text or an image.
type Cut struct {
	Message int    `json:"message"`
	Part    int    `json:"part"`
	Text    string `json:"text"`
	// Arguments reports that the part is a call.
	Arguments bool `json:"arguments,omitzero"`
	// Said reports that the part is a text or an image.
	Said bool `json:"said,omitzero"`
	// Opaque removes the part's opaque data instead, and leaves the rest.
	Opaque bool `json:"opaque,omitzero"`
	// Refused reports that the provider refused the original, so summary requests leave it out too.
	Refused bool `json:"refused,omitzero"`
}

// Trimmed is one batch of cuts, with the request's size before and after.
type Trimmed struct {
	Cuts   []Cut  `json:"cuts"`
	Reason string `json:"reason"`
	Before int    `json:"before"`
	After  int    `json:"after"`
}

// Route is a way to make a summary.
type Route string

// The routes, from the cheapest to the most reliable.
const (
	RouteCached  Route = "cached"
	RouteBatches Route = "batches"
	RouteDigest  Route = "digest"
)

// Compacting starts a summary. [Compacted] or [Aborted] follows, unless the process dies.
type Compacting struct {
	Route  Route  `json:"route"`
	Reason string `json:"reason"`
	Before int    `json:"before"`
}

// Compacted replaces the messages numbered below Until, apart from Pinned, with Text.
type Compacted struct {
	Text      string      `json:"text"`
	Until     int         `json:"until"`
	Pinned    []int       `json:"pinned,omitempty"`
	Withdrawn []string    `json:"withdrawn,omitempty"`
	Before    int         `json:"before"`
	After     int         `json:"after"`
	Model     string      `json:"model,omitzero"`
	Usage     model.Usage `json:"usage,omitzero"`
}

// Aborted is a summary that failed.
type Aborted struct {
	Error string `json:"error"`
	// Interrupted reports that the run was stopped, which does not count as a failed summary.
	Interrupted bool        `json:"interrupted,omitzero"`
	Usage       model.Usage `json:"usage,omitzero"`
}

// Overflowed records a request that the provider found too large, and the limit inferred from it.
type Overflowed struct {
	Model string `json:"model"`
	Error string `json:"error"`
	// Estimate is the request's uncorrected estimate, and Size what it is now taken to be.
	Estimate int `json:"estimate"`
	Size     int `json:"size"`
	// Ceiling replaces Budget while the model and the budget stay the same. If it is
	// Guessed, it lasts for the run only.
	Ceiling int  `json:"ceiling"`
	Budget  int  `json:"budget"`
	Guessed bool `json:"guessed,omitzero"`
}
