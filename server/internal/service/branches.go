package service

import (
	"context"
	"iter"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/api"
)

func rewind(ctx context.Context, session *heddle.Session, in api.RewindParams) (heddle.Rewound, error) {
	return session.Rewind(ctx, orLastPrompt(in.Before))
}

func edit(ctx context.Context, session *heddle.Session, in api.EditParams) (api.Started, error) {
	run, rewound, err := session.Edit(ctx, orLastPrompt(in.Index), in.Local())
	out, err := started(ctx, in.Session, in.Wait, run, err)
	return withRewound(out, rewound), err
}

func regenerate(ctx context.Context, session *heddle.Session, in api.RegenerateParams) (api.Started, error) {
	run, rewound, err := session.Regenerate(ctx, orLastPrompt(in.Index))
	out, err := started(ctx, in.Session, in.Wait, run, err)
	return withRewound(out, rewound), err
}

func orLastPrompt(index *int) int {
	if index == nil {
		return heddle.LastPrompt
	}
	return *index
}

func withRewound(out api.Started, rewound heddle.Rewound) api.Started {
	if rewound.To == 0 { // the request was a repeat
		return out
	}
	if out.Rewound = &rewound; out.Result != nil {
		out.Result.Rewound = &rewound
	}
	return out
}

func (s service) branches(ctx context.Context, in api.BranchesParams) (api.Page[heddle.Branch], error) {
	position := func(b heddle.Branch) int { return b.Last }
	return readPage(ctx, s, in.Session, in.Paging, 0, position, func(session *heddle.Session, ctx context.Context, from int) iter.Seq2[heddle.Branch, error] {
		return func(yield func(heddle.Branch, error) bool) {
			branches, err := session.Branches(ctx)
			if err != nil {
				yield(heddle.Branch{}, err)
			}
			for _, branch := range branches {
				if branch.Last >= from && !yield(branch, nil) {
					return
				}
			}
		}
	})
}

func switchBranch(ctx context.Context, session *heddle.Session, in api.BranchParams) (heddle.Rewound, error) {
	return session.SwitchBranch(ctx, in.Last)
}
