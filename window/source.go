package window

import (
	"context"

	"github.com/heddle/heddle/state"
)

// Source returns the whole current state of something that the model should
// see, such as the open file. It is asked once before each step, and by several
// sessions at once. Nothing carries over from the step before or enters the
// history. An error fails the run.
type Source func(ctx context.Context, scope Scope) ([]Contribution, error)

// Scope tells a [Source] which step it is asked about.
type Scope struct {
	SessionID string
	RunID     string
	// Agent names the active one: the agent's id, or a specialist's name.
	Agent string
	// Step counts from 0 through the session.
	Step int
	// Summaries counts the session's summaries so far. Text that changes only
	// when it does costs no cached prefix.
	Summaries int
	Workspace string
	// Input is the text of the prompt that started the run.
	Input string
	Meta  map[string]string
	State state.State
}

// Contribution is one piece of a step's snapshot.
type Contribution struct {
	// Key is unique within the step.
	Key  string `json:"key"`
	Text string `json:"text"`
	// Optional lets the contribution be dropped when the budget is tight.
	Optional bool `json:"optional,omitzero"`
	// Priority orders optional contributions: the lowest goes first. Nil means 100.
	Priority *int `json:"priority,omitzero"`
	// Trusted vouches that no user, model or outside service wrote any of Text. A
	// snapshot whose contributions are all trusted may go out with the system role,
	// where it outranks the user. Only a [Source] can set it: it is never stored.
	Trusted bool `json:"-"`
}
