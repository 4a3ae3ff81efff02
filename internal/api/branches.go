package api

import "github.com/heddle/heddle"

// The operations that go back in a session.
var (
	Rewind       = Op[RewindParams, heddle.Rewound]{"session.rewind", post, "/v1/sessions/{id}/rewind", ok, "Go back to before a message"}
	Edit         = Op[EditParams, Started]{"session.edit", post, "/v1/sessions/{id}/edit", accepted, "Replace a message with a prompt, and start a run"}
	Regenerate   = Op[RegenerateParams, Started]{"session.regenerate", post, "/v1/sessions/{id}/regenerate", accepted, "Have the model reply anew"}
	ListBranches = Op[BranchesParams, Page[heddle.Branch]]{"branches.list", get, "/v1/sessions/{id}/branches", ok, "List the current branch and those that rewinds have left"}
	SwitchBranch = Op[BranchParams, heddle.Rewound]{"branches.switch", post, "/v1/sessions/{id}/branches/{last}/switch", ok, "Return to a branch"}
)

// Their parameters.
type (
	RewindParams struct {
		Session
		RewindRequest `body:""`
	}
	EditParams struct {
		Session
		EditRequest `body:""`
	}
	RegenerateParams struct {
		Session
		RegenerateRequest `body:""`
	}
	BranchesParams struct {
		Session
		Paging
	}
	BranchParams struct {
		Session
		Last int `json:"last" path:"last" doc:"The index of the branch's last message."`
	}
)

// RewindRequest says how far to go back.
type RewindRequest struct {
	Before *int `json:"before,omitzero" doc:"The index of the first message to leave. The default, or -1, is the last prompt."`
}

// EditRequest is a prompt, and the message that it replaces.
type EditRequest struct {
	Index *int `json:"index,omitzero" doc:"The index of the message to replace. The default, or -1, is the last prompt."`
	Prompt
}

// RegenerateRequest says what to answer anew.
type RegenerateRequest struct {
	Index *int `json:"index,omitzero" doc:"The index of the prompt to answer again, or of the first reply to replace. The default, or -1, is the last prompt."`
	Waiting
}
