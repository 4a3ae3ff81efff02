package heddle_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/internal/testkit/plugintest"
	"github.com/heddle/heddle/journal"
)

// listsAs10 knows nothing of stop reasons and times, as a store that was written for 1.0.
type listsAs10 struct{ journal.Store }

func (s listsAs10) List(ctx context.Context, query journal.Query) ([]journal.Head, string, error) {
	query.StopReason, query.UpdatedAfter, query.UpdatedBefore = "", time.Time{}, time.Time{}
	heads, next, err := s.Store.List(ctx, query)
	for i := range heads {
		heads[i].StopReason = ""
	}
	return heads, next, err
}

func TestListsFilterByStopReasonAndTime(t *testing.T) {
	for name, store := range map[string]journal.Store{"sqlite": openSQLite(t, t.TempDir()), "1.0": listsAs10{journal.NewMemory()}} {
		ok, fail := heddletest.Say("ok"), heddletest.Fail(errors.New("no"))
		agent := plugintest.Agent(t, heddle.Options{Store: store, Model: heddletest.NewModel(fail, fail, ok, fail, ok, fail)})
		updated := map[string]time.Time{}
		for _, id := range []string{"a", "b", "b", "c", "d", "e"} {
			session := expect.Value(agent.Sessions().Open(t.Context(), id))(t)
			_, _ = plugintest.Start(t, session, "go").Wait(t.Context()) // the lists tell how it went
			updated[id] = expect.Value(session.Info(t.Context()))(t).UpdatedAt
		}
		expect.Value(agent.Sessions().Open(t.Context(), "new"))(t)
		list := func(opts heddle.ListOptions) (found string) {
			for opts.Limit = 2; ; {
				page := expect.Value(agent.Sessions().List(t.Context(), opts))(t)
				for _, s := range page.Items {
					found += s.ID + ":" + string(s.StopReason) + " "
				}
				if opts.Cursor = page.NextCursor; opts.Cursor == "" {
					return found
				}
				expect.Equal(t, len(page.Items), 2, name)
			}
		}
		expect.Equal(t, list(heddle.ListOptions{}), "new: e:failed d:completed c:failed b:completed a:failed ", name)
		expect.Equal(t, list(heddle.ListOptions{StopReason: heddle.StopFailed}), "e:failed c:failed a:failed ", name)
		expect.Equal(t, list(heddle.ListOptions{StopReason: heddle.StopFailed, Phase: heddle.PhaseActive}), "", name)
		expect.Equal(t, list(heddle.ListOptions{UpdatedAfter: updated["a"], UpdatedBefore: updated["d"]}), "c:failed b:completed ", name)
		expect.Equal(t, list(heddle.ListOptions{UpdatedBefore: updated["a"].Add(time.Nanosecond)}), "a:failed ", name)
		_, err := agent.Sessions().List(t.Context(), heddle.ListOptions{StopReason: "broken"})
		expect.Equal(t, errors.Is(err, heddle.ErrInvalid), true, name)
	}
}
