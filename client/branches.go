package client

import (
	"context"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/api"
)

// Rewind is [heddle.Session.Rewind]. Like the other ways of going back, it is not
// sent again if its answer is lost: [Session.Branches] tells where the session is.
func (s *Session) Rewind(ctx context.Context, before int) (heddle.Rewound, error) {
	return call(ctx, s.agent, api.Rewind, api.RewindParams{Session: s.ref, RewindRequest: api.RewindRequest{Before: &before}})
}

// Edit is [heddle.Session.Edit].
func (s *Session) Edit(ctx context.Context, index int, prompt heddle.Prompt) (*Run, heddle.Rewound, error) {
	request := api.EditRequest{Index: &index, Prompt: api.PromptOf(prompt)}
	return s.handleRewound(call(ctx, s.agent, api.Edit, api.EditParams{Session: s.ref, EditRequest: request}))
}

// Regenerate is [heddle.Session.Regenerate].
func (s *Session) Regenerate(ctx context.Context, index int) (*Run, heddle.Rewound, error) {
	request := api.RegenerateRequest{Index: &index}
	return s.handleRewound(call(ctx, s.agent, api.Regenerate, api.RegenerateParams{Session: s.ref, RegenerateRequest: request}))
}

func (s *Session) handleRewound(started api.Started, err error) (*Run, heddle.Rewound, error) {
	run, err := s.handle(started, err)
	if started.Rewound == nil {
		return run, heddle.Rewound{}, err
	}
	return run, *started.Rewound, err
}

// Branches is [heddle.Session.Branches].
func (s *Session) Branches(ctx context.Context) ([]heddle.Branch, error) {
	branches := []heddle.Branch{}
	for branch, err := range pages(func(paging api.Paging) (api.Page[heddle.Branch], error) {
		return call(ctx, s.agent, api.ListBranches, api.BranchesParams{Session: s.ref, Paging: paging})
	}) {
		if err != nil {
			return nil, err
		}
		branches = append(branches, branch)
	}
	return branches, nil
}

// SwitchBranch is [heddle.Session.SwitchBranch].
func (s *Session) SwitchBranch(ctx context.Context, last int) (heddle.Rewound, error) {
	return call(ctx, s.agent, api.SwitchBranch, api.BranchParams{Session: s.ref, Last: last})
}
