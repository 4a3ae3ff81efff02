package todo

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/heddle/heddle/plugin"
)

const reminder = "Your todo list still has open items. Do them now, or update the list with todo_write if they are done or " +
	"no longer needed. If you cannot go on without the user, leave them open. Then give your final answer in full."

// reminders stores the list that each session was last reminded of. Otherwise an
// item that waits for the user would make the model answer every prompt twice.
type reminders struct{ host atomic.Pointer[plugin.Host] }

func (r *reminders) start(_ context.Context, host *plugin.Host) error {
	if !r.host.CompareAndSwap(nil, host) && r.host.Load().AgentID != host.AgentID {
		return errors.New("the plugin belongs to one agent: call New for each")
	}
	r.host.Store(host)
	return nil
}

func (r *reminders) remind(ctx context.Context, c plugin.Continuation) (plugin.Continuation, error) {
	list := From(c.State)
	if c.Count > 0 || list.Open() == 0 {
		return c, nil
	}
	reminded := plugin.NewData[List](r.host.Load(), "reminded").OwnedBy(c.SessionID)
	if last, _, err := reminded.Get(ctx, c.SessionID); err != nil || slices.Equal(last, list) {
		return c, err
	}
	c.Prompt = strings.TrimSpace(c.Prompt + "\n\n" + reminder)
	return c, reminded.Put(ctx, c.SessionID, list)
}
