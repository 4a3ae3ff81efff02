package baseline

import (
	"testing"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/testkit/expect"
)

func TestAStoredSessionIsEditedAndRegeneratedAndReturns(t *testing.T) {
	eachFixture(t, func(t *testing.T, open backend, folder string) {
		storage, _ := open(t, folder)
		s, ctx := openShop(t, storage, working), t.Context()
		answered := func(run *heddle.Run, _ heddle.Rewound, err error) {
			t.Helper()
			expect.NoError(t, err)
			result, err := run.Wait(ctx)
			if result.Error == nil || result.Error.Code != heddle.CodeInvalidOutput { // one run keeps its schema, which the reply does not match
				expect.NoError(t, err)
				expect.Equal(t, result.Text, "Noted.")
			}
		}
		for _, id := range []string{"chat", "anthropic", "long", "refused"} {
			session := s.session(id)
			messages, state := all(t, session.Messages(ctx, 0)), expect.Value(session.Info(ctx))(t).State
			for _, message := range []heddle.Message{messages[0], messages[len(messages)/2], messages[len(messages)-1]} {
				answered(session.Regenerate(ctx, message.Index))
				answered(session.Edit(ctx, message.Index, heddle.Text("Something else")))
			}
			expect.Value(session.SwitchBranch(ctx, messages[len(messages)-1].Index))(t)
			expect.Equal(t, all(t, session.Messages(ctx, 0)), messages, "the messages of "+id)
			expect.Equal(t, expect.Value(session.Info(ctx))(t).State.String(), state.String(), "the state of "+id)
			s.observeSession(session)
		}
	})
}
