package scheduler

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/schedule"
)

// Exported is a job as an export holds it.
type Exported struct {
	schedule.Job
	// Nonce keeps the keys of its firings, so that a session does not take one again that it already has.
	Nonce string `json:"nonce"`
}

// Export returns those of an agent's jobs that keep accepts, in the order of their ids. One that is running is given as pending.
func Export(ctx context.Context, store journal.Store, agent string, keep func(schedule.Spec) bool) (jobs []Exported, _ error) {
	for page := (journal.ItemQuery{Agent: agent, Space: Jobs.space, Limit: listPage}); ; {
		items, err := store.Items(ctx, page)
		if err != nil {
			return nil, err
		}
		for _, item := range items {
			r, err := decode(item)
			if err != nil {
				return nil, err
			}
			if r.State == schedule.Running {
				r.State = schedule.Pending
			}
			if page.After = item.Key; keep(r.Spec) {
				jobs = append(jobs, Exported{r.Job, r.Nonce})
			}
		}
		if len(items) < listPage {
			return jobs, nil
		}
	}
}

// Item checks the job, and returns it for the caller to store and then to pass to [Scheduler.Announce].
func (e Exported) Item(agent string) (journal.Item, error) {
	err := checkSpec(e.Spec)
	switch {
	case e.ID == "" || e.Nonce == "" || !slices.Contains([]schedule.State{schedule.Pending, schedule.Succeeded, schedule.Failed, schedule.Cancelled}, e.State):
		err = errors.New("it needs an id, a nonce and a known state")
	case (e.State == schedule.Pending) == e.NextAt.IsZero():
		err = errors.New("its next firing does not fit its state")
	case err == nil && e.State == schedule.Pending:
		_, err = firstFiring(e.Spec, e.CreatedAt)
	}
	r := record{Job: e.Job, Nonce: e.Nonce}
	value, encodeErr := json.Marshal(r)
	if err = cmp.Or(err, encodeErr); err != nil {
		return journal.Item{}, fmt.Errorf("job %.140q is damaged: %w", e.ID, err)
	}
	return journal.Item{Agent: agent, Space: Jobs.space, Key: e.ID, Owner: e.SessionID, Value: value, Due: r.due()}, nil
}
