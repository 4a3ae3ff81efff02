package goal

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/plugin"
)

// sweepInterval is how soon a round starts if the process that should have started it died.
const sweepInterval = time.Minute

// record is a stored goal. The session's journal says what has happened, and the
// record how much of that is accounted for, so any process can take the next step.
type record struct {
	Goal
	// ID tells the goal from the session's earlier ones.
	ID string `json:"id"`
	// Key is the idempotency key of the action that set the goal.
	Key string `json:"key,omitzero"`
	// FirstStep is the first step that is sure to have seen the goal.
	FirstStep int `json:"first_step"`
	// Read is the sequence number up to which the ends of runs are accounted for.
	Read int64 `json:"read"`
	// Claimed holds from the counting of a round until the next end of a run.
	Claimed bool `json:"claimed,omitzero"`
	// Trailing holds until the end of the run in which the goal ceased to be active, whose tokens still count.
	Trailing bool `json:"trailing,omitzero"`
}

func (r *record) leave(state State, reason string) { r.State, r.Reason = state, reason }

// settled reports whether no run can change the record.
func (r *record) settled() bool { return r.State != Active && !r.Trailing }

// count accounts for the end of a run.
func (r *record) count(end heddle.Event) {
	if end.Seq <= r.Read {
		return
	}
	result := end.Result
	if !r.settled() {
		used := result.Usage.Add(result.CompactionUsage)
		r.Tokens += used.InputTokens + used.OutputTokens
	}
	r.Read, r.Claimed, r.Trailing = end.Seq, false, false
	switch reason := result.StopReason; {
	case r.State != Active, reason == heddle.StopCompleted, reason == heddle.StopLimitReached:
	case reason == heddle.StopCancelled:
		r.leave(Paused, "a run was stopped")
	default:
		r.leave(Paused, "a run failed: "+result.Error.Message)
	}
}

// keeper holds one agent's goals, by session id.
type keeper struct {
	agent    *heddle.Agent
	host     *plugin.Host
	defaults Limits
	goals    plugin.Data[record]
	sweeping sync.WaitGroup
}

func (k *keeper) start(ctx context.Context, host *plugin.Host, defaults Limits) (err error) {
	agent := heddle.AgentFrom(ctx)
	if agent == nil || k.agent != nil {
		return errors.New("the plugin belongs to one agent and starts once: call New for each use")
	}
	if k.defaults, err = defaults.or(Limits{MaxRounds: defaultRounds}); err != nil {
		return err
	}
	k.agent, k.host, k.goals = agent, host, plugin.NewData[record](host, "goals")
	k.sweeping.Go(func() {
		for ctx.Err() == nil {
			k.sweep(ctx)
			select {
			case <-time.After(sweepInterval):
			case <-ctx.Done():
			}
		}
	})
	return nil
}

func (k *keeper) stop(context.Context) error {
	k.sweeping.Wait()
	return nil
}

// sweep makes up for the hooks that a crash kept from running.
func (k *keeper) sweep(ctx context.Context) {
	for entry, err := range k.goals.List(ctx, "") {
		if err == nil && !entry.Value.settled() {
			err = k.advance(ctx, entry.Key)
		}
		if err != nil && ctx.Err() == nil {
			k.host.Logger.Warn("could not go on with a goal", "session", entry.Key, "error", err)
		}
	}
}

// change updates the session's goal, or returns [ErrNone].
func (k *keeper) change(ctx context.Context, sessionID string, change func(*record) error) (record, error) {
	return k.goals.Update(ctx, sessionID, func(r *record) error {
		if r.ID == "" {
			return ErrNone
		}
		return change(r)
	})
}

// account brings the session's goal up to date with the runs that have ended, and
// reports whether the session is idle after them.
func (k *keeper) account(ctx context.Context, sessionID string) (r record, idle bool, err error) {
	if r, _, err = k.goals.Get(ctx, sessionID); err != nil || r.settled() {
		return r, false, err
	}
	session, err := k.agent.Sessions().Get(ctx, sessionID)
	if err == nil {
		idle, err = session.Idle(ctx)
	}
	if err != nil {
		return r, false, err
	}
	var ends []heddle.Event
	for e, err := range session.Timeline(ctx, r.Read) {
		if err != nil {
			return r, false, err
		}
		if e.Type == heddle.EventRunEnded {
			ends = append(ends, e)
		}
	}
	if len(ends) > 0 {
		r, err = k.change(ctx, sessionID, func(r *record) error {
			for _, end := range ends {
				r.count(end)
			}
			return nil
		})
	}
	if err == nil && idle { // a run may have begun while the journal was read
		idle, err = session.Idle(ctx)
	}
	return r, idle, err
}

// errOvertaken ends a change that another has made needless.
var errOvertaken = errors.New("the goal has changed meanwhile")

// advance starts the next round, if one is due. Any number of processes may call it
// at any time: a round is counted once, and its number is in its idempotency key.
func (k *keeper) advance(ctx context.Context, sessionID string) error {
	r, idle, err := k.account(ctx, sessionID)
	if err == nil && idle {
		r, err = k.changeUnlessOvertaken(ctx, sessionID, r, claimRound)
	}
	if err == nil && idle && r.State == Active {
		err = k.send(ctx, sessionID, r)
	}
	if errors.Is(err, errOvertaken) || errors.Is(err, ErrNone) {
		return nil
	}
	return err
}

func (k *keeper) changeUnlessOvertaken(ctx context.Context, sessionID string, seen record, change func(*record)) (record, error) {
	return k.change(ctx, sessionID, func(r *record) error {
		if r.ID != seen.ID || r.Read != seen.Read || r.State != Active {
			return errOvertaken
		}
		change(r)
		return nil
	})
}

func claimRound(r *record) {
	switch reason := r.exhausted(); {
	case r.Claimed: // its prompt may not have been stored, so it is sent again
	case reason != "":
		r.leave(LimitReached, reason)
	default:
		r.Rounds, r.Claimed = r.Rounds+1, true
	}
}

func (k *keeper) send(ctx context.Context, sessionID string, r record) error {
	_, err := k.host.Prompt(ctx, plugin.Prompt{
		SessionID: sessionID, Text: roundPrompt(r.Goal), FollowUp: true, IdempotencyKey: fmt.Sprintf("goal/%s/%d", r.ID, r.Rounds),
	})
	if refusal, refused := errors.AsType[*heddle.Error](err); refused && refusal.Code != heddle.CodeStore { // after that one, the sweep sends the round again
		_, err = k.changeUnlessOvertaken(ctx, sessionID, r, func(r *record) {
			r.leave(Paused, "a round could not start: "+refusal.Message)
		})
	}
	return err
}
