package client_test

import (
	"context"
	"testing"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/tool"
)

func (s subject[S, R]) goesBackAndRenames(t *testing.T, ctx context.Context) {
	session := expect.Value(s.sessions.Open(ctx, "s"))(t)
	waiting := expect.Value(expect.Value(session.Prompt(ctx, heddle.Text(`call buy {"name":"tea"}`)))(t).Wait(ctx))(t)
	expect.NoError(t, session.Rename(ctx, "Tea"))
	is(t, errOf(session.Rewind(ctx, 0)), heddle.ErrRunning)
	expect.Value(expect.Value(session.Answer(ctx, waiting.Pending[0].ID, tool.Answer{Decision: tool.Approve}))(t).Wait(ctx))(t)

	run, rewound, err := session.Regenerate(ctx, 3)
	expect.NoError(t, err)
	expect.Equal(t, []any{expect.Value(run.Wait(ctx))(t).Text, rewound.Last, len(rewound.Effects)}, []any{"got tea", 2, 0})
	prompt := heddle.Prompt{Text: "coffee", IdempotencyKey: "once"}
	run, rewound, err = session.Edit(ctx, heddle.LastPrompt, prompt)
	expect.NoError(t, err)
	expect.Equal(t, []any{expect.Value(run.Wait(ctx))(t).Text, rewound.Last, rewound.Effects[0].Result}, []any{"coffee", -1, "tea"})
	repeat, rewound, err := session.Edit(ctx, heddle.LastPrompt, prompt)
	expect.Equal(t, []any{repeat.ID(), rewound, err}, []any{run.ID(), heddle.Rewound{}, nil})

	branches := expect.Value(session.Branches(ctx))(t)
	expect.Equal(t, []any{len(branches), branches[2].Current, branches[2].Text}, []any{3, true, "coffee"})
	expect.Equal(t, expect.Value(session.SwitchBranch(ctx, branches[0].Last))(t).Last, 3)
	is(t, errOf(session.SwitchBranch(ctx, 1)), heddle.ErrNotFound)
	info := expect.Value(session.Info(ctx))(t)
	expect.Equal(t, []string{info.Title, asJSON(t, info.State)}, []string{"Tea", `{"cart":["tea"]}`})
	expect.Equal(t, expect.Value(session.Rewind(ctx, 0))(t).Last, -1)
	is(t, session.Rename(ctx, " "), heddle.ErrInvalid)
}
