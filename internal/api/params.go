package api

import (
	"encoding/json"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/schedule"
)

// None stands for no parameters, or no result.
type None struct{}

// Lines is JSON Lines text: a whole body over HTTP, and a string over JSON-RPC.
type Lines string

// Page is part of a list.
type Page[T any] struct {
	Items      []T    `json:"items"`
	NextCursor string `json:"next_cursor" doc:"The cursor of the next page, or empty on the last."`
}

// Paging selects a [Page].
type Paging struct {
	Cursor string `json:"cursor,omitzero" doc:"The next_cursor of the page before."`
	Limit  int    `json:"limit,omitzero" minimum:"0" doc:"The most items to return."`
}

// Session names a session.
type Session struct {
	SessionID string `json:"session_id" path:"id"`
}

// Target returns the id of the session, also of parameters that embed a Session.
func (s Session) Target() string { return s.SessionID }

// Named returns the Session, also of parameters that embed one, for the server to check and resolve.
func (s *Session) Named() *Session { return s }

// Run names a run.
type Run struct {
	Session
	RunID string `json:"run_id" path:"run"`
}

// Job names a scheduled job.
type Job struct {
	JobID string `json:"job_id" path:"job"`
}

// Waiting lets a caller wait for the run.
type Waiting struct {
	Wait bool `json:"wait,omitzero" doc:"Answer with the result, once the run has ended or waits."`
}

// Waits reports whether the call stays open, also of parameters that embed a Waiting.
func (w Waiting) Waits() bool { return w.Wait }

// Position is where a reader of events stands.
type Position struct {
	After int64 `json:"after,omitzero" minimum:"0" doc:"The sequence number of the last event that the caller has."`
}

// The parameters of the operations.
type (
	CreateParams struct {
		SessionOptions `body:""`
	}
	ListParams struct {
		Text          string            `json:"text,omitzero" doc:"Text in the id or the title, in either case."`
		Phase         heddle.Phase      `json:"phase,omitzero" enum:"active,waiting,terminal"`
		StopReason    heddle.StopReason `json:"stop_reason,omitzero" enum:"completed,failed,cancelled,limit_reached,stopped_by_guard" doc:"Why the latest run ended."`
		UpdatedAfter  time.Time         `json:"updated_after,omitzero"`
		UpdatedBefore time.Time         `json:"updated_before,omitzero"`
		Meta          map[string]string `json:"meta,omitempty" doc:"Values that a session's meta must have."`
		Paging
	}
	ForkParams struct {
		Session
		ForkOptions `body:""`
	}
	ImportParams struct {
		ID   string `json:"id,omitzero" doc:"The id to store the session under. The default is its own."`
		Data Lines  `json:"data" body:""`
	}
	PromptParams struct {
		Session
		Prompt `body:""`
	}
	AnswerParams struct {
		Session
		PendingID     string `json:"pending_id" path:"pending"`
		AnswerRequest `body:""`
	}
	ResumeParams struct {
		Session
		Waiting `body:""`
	}
	RetryParams struct {
		Session
		RetryRequest `body:""`
	}
	ContextParams struct {
		Session
		Context `body:""`
	}
	RangeParams struct {
		Session
		From int `json:"from,omitzero" minimum:"0" doc:"The first index, if there is no cursor."`
		Paging
	}
	StepParams struct {
		Session
		Step int `json:"step" path:"n"`
	}
	TimelineParams struct {
		Session
		Position
		Paging
	}
	EventsParams struct {
		Session
		Position
	}
	RunParams struct {
		Run
		Waiting
	}
	RunEventsParams struct {
		Run
		Position
	}
	SetEnvParams struct {
		Env map[string]string `json:"env" body:""`
	}
	PatchEnvParams struct {
		Env map[string]*string `json:"env" body:""`
	}
	InstructionParams struct {
		Instruction `body:""`
	}
	ActionParams struct {
		Plugin  string          `json:"plugin" path:"name"`
		Action  string          `json:"action" path:"action"`
		Payload json.RawMessage `json:"payload,omitzero" body:""`
	}
	AddJobParams struct {
		schedule.Spec `body:""`
	}
	JobsParams struct {
		State     schedule.State `json:"state,omitzero" enum:"pending,running,succeeded,failed,cancelled"`
		SessionID string         `json:"session_id,omitzero"`
		Paging
	}
)

// Started names the run that a prompt, an answer or a resumption went to.
type Started struct {
	SessionID string          `json:"session_id"`
	RunID     string          `json:"run_id"`
	After     int64           `json:"after" doc:"The sequence number that the events caused by this request follow."`
	Rewound   *heddle.Rewound `json:"rewound,omitzero" doc:"What an edit or a regeneration has left, unless the request was a repeat."`
	// Result is sent in place of the rest to a caller that waited.
	Result *Result `json:"-"`
}

// Cleaned lists the sessions that were erased.
type Cleaned struct {
	Removed []string `json:"removed"`
}

// HandoffParams names the agent that is to take over a session.
type HandoffParams struct {
	Session
	HandoffRequest `body:""`
}

// HandoffRequest is the body of a hand-off.
type HandoffRequest struct {
	To     string `json:"to" doc:"The agent's own id, or the name of one that it can hand off to."`
	Reason string `json:"reason,omitzero" doc:"For the timeline. The model does not see it."`
}

// Agent describes the agent.
type Agent struct {
	ID     string   `json:"id"`
	Models []string `json:"models,omitempty" doc:"The names of the models that a new session may have."`
}

// Instruction is the agent's instruction.
type Instruction struct {
	Text string `json:"text"`
}
