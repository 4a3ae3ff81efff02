package heddle

import (
	"context"
	"errors"
	"time"

	"github.com/heddle/heddle/journal"
)

// CheckHealth reports whether the agent can take work now. It returns [ErrClosed]
// once [Agent.Close] has been called, and [CodeHook] while a required plugin is not
// ready. Otherwise it makes one small write to the
// store, since a full disk or a read-only database still answers reads, and
// returns a failure of that with [CodeStore].
func (a *Agent) CheckHealth(ctx context.Context) error {
	if a.isClosing() {
		return ErrClosed
	}
	if err := a.checkRequired(); err != nil {
		return err
	}
	err := journal.ErrStale
	for errors.Is(err, journal.ErrStale) { // that another process has just written says nothing of this one
		err = a.writeHealthItem(ctx)
	}
	if err != nil {
		return errorf(CodeStore, "the store cannot be written: %w", err)
	}
	return nil
}

// writeHealthItem replaces the one item that all of the agent's processes check with.
func (a *Agent) writeHealthItem(ctx context.Context) error {
	item := journal.Item{Agent: a.ID(), Space: "health", Key: "checked", Value: []byte(time.Now().UTC().Format(time.RFC3339Nano))}
	stored, err := a.store.Items(ctx, journal.ItemQuery{Agent: item.Agent, Space: item.Space, Key: item.Key})
	if err != nil {
		return err
	}
	if len(stored) > 0 {
		item.Version = stored[0].Version
	}
	_, err = a.store.PutItem(ctx, item)
	return err
}
