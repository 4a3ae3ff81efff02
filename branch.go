package heddle

import (
	"context"
	"slices"
	"time"

	"github.com/heddle/heddle/internal/record/fold"
	"github.com/heddle/heddle/internal/text/clip"
)

const branchTextChars = 200

// Branch is one course that a session's history has taken.
type Branch struct {
	// Last is the index of the branch's last message, and names it.
	Last int `json:"last"`
	// Shared is the index of the last message that it has in common with the current branch, or -1.
	Shared   int  `json:"shared"`
	Current  bool `json:"current"`
	Messages int  `json:"messages"`
	// Text is the start of its last message, and Origin and At are that message's.
	Text   string    `json:"text"`
	Origin Origin    `json:"origin,omitzero"`
	At     time.Time `json:"at"`
}

// Branches lists the branch that the session is on and those that rewinds have left, the oldest first.
func (s *Session) Branches(ctx context.Context) ([]Branch, error) {
	now, err := s.loadFold(ctx)
	if err != nil {
		return nil, err
	}
	branches, current := []Branch{}, now.Tree.Path(now.Seq, now.LastMessage()).Numbers()
	for _, tip := range now.Tips() {
		branch := Branch{Last: tip.Message, Shared: -1, Current: tip.Seq == now.Seq}
		for i, numbers := range now.Tree.Path(tip.Seq, tip.Message).Numbers() {
			if branch.Messages += numbers[1] - numbers[0] + 1; i < len(current) && current[i][0] == numbers[0] {
				branch.Shared = min(current[i][1], numbers[1])
			}
		}
		last, err := fold.MessageAt(ctx, s.agent.store, s.id, tip.Message)
		if err != nil {
			return nil, s.describe(err)
		}
		message := messageOf(last.N, last.Message, last.Event)
		branch.Text, branch.Origin, branch.At = clip.Line(message.Text(), branchTextChars), message.Origin, message.At
		branches = append(branches, branch)
	}
	return branches, nil
}

// SwitchBranch returns to the branch whose last message has the index, as it was when it was left. It is a [Session.Rewind] in all else.
func (s *Session) SwitchBranch(ctx context.Context, last int) (Rewound, error) {
	return s.goBack(ctx, func(now *fold.Session) (int64, error) {
		tips := now.Tips()
		if i := slices.IndexFunc(tips, func(tip fold.Tip) bool { return tip.Message == last }); i >= 0 {
			return tips[i].Seq, nil
		}
		return 0, errorf(CodeNotFound, "session %q has no branch that ends with message %d", s.ID(), last)
	})
}
