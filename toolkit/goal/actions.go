package goal

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/plugin"
)

// maxObjectiveChars bounds what is in every request.
const maxObjectiveChars = 8000

// The payloads of the actions.
type (
	target struct {
		SessionID string `json:"session_id"`
	}
	setting struct {
		target
		Objective string `json:"objective"`
		Limits
	}
	resumption struct {
		target
		Limits
	}
)

func (k *keeper) set(ctx context.Context, in setting) (*Goal, error) {
	objective := strings.TrimSpace(in.Objective)
	if objective == "" || utf8.RuneCountInString(objective) > maxObjectiveChars {
		return nil, fmt.Errorf("%w: an objective has 1 to %d characters", plugin.ErrPayload, maxObjectiveChars)
	}
	limits, err := in.or(k.defaults)
	if err != nil {
		return nil, err
	}
	info, err := k.usableSession(ctx, in.SessionID)
	if err != nil {
		return nil, err
	}
	fresh := record{Goal: Goal{Objective: objective, State: Active, Limits: limits}, ID: rand.Text(), Read: info.Seq, FirstStep: info.Steps}
	if info.Phase == heddle.PhaseActive {
		fresh.FirstStep++ // the step in flight was asked without this goal
	}
	fresh.Key = plugin.Key(ctx)
	_, err = k.goals.OwnedBy(in.SessionID).Update(ctx, in.SessionID, func(r *record) error {
		if fresh.Key == "" || r.Key != fresh.Key { // a scheduled firing may come twice
			*r = fresh
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return k.proceed(ctx, in.target)
}

func (k *keeper) status(ctx context.Context, in target) (*Goal, error) {
	if _, err := k.agent.Sessions().Get(ctx, in.SessionID); err != nil {
		return nil, err
	}
	r, found, err := k.goals.Get(ctx, in.SessionID)
	if !found {
		return nil, err
	}
	return &r.Goal, nil
}

func (k *keeper) pause(ctx context.Context, in target) (*Goal, error) {
	_, idle, err := k.account(ctx, in.SessionID)
	if err != nil {
		return nil, err
	}
	r, err := k.change(ctx, in.SessionID, func(r *record) error {
		if r.State == Active {
			r.leave(Paused, "paused on request")
			r.Trailing = !idle
		}
		return nil
	})
	return &r.Goal, err
}

func (k *keeper) resume(ctx context.Context, in resumption) (*Goal, error) {
	info, err := k.usableSession(ctx, in.SessionID)
	if err == nil {
		_, _, err = k.account(ctx, in.SessionID)
	}
	if err != nil {
		return nil, err
	}
	_, err = k.change(ctx, in.SessionID, func(r *record) (err error) {
		if r.Limits, err = in.or(r.Limits); err != nil || r.State == Active {
			return err
		}
		if reason := r.exhausted(); reason != "" {
			return fmt.Errorf("%w: %s, so resume it with a higher one", ErrLimit, reason)
		}
		r.State, r.Reason, r.Trailing, r.Claimed, r.Read = Active, "", false, false, max(r.Read, info.Seq)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return k.proceed(ctx, in.target)
}

func (k *keeper) clear(ctx context.Context, in target) (*Goal, error) {
	if _, err := k.agent.Sessions().Get(ctx, in.SessionID); err != nil {
		return nil, err
	}
	return nil, k.goals.Delete(ctx, in.SessionID)
}

// proceed starts a round if one is due, and returns the goal.
func (k *keeper) proceed(ctx context.Context, in target) (*Goal, error) {
	if err := k.advance(ctx, in.SessionID); err != nil {
		return nil, err
	}
	return k.status(ctx, in)
}

func (k *keeper) usableSession(ctx context.Context, id string) (heddle.SessionInfo, error) {
	session, err := k.agent.Sessions().Get(ctx, id)
	if err != nil {
		return heddle.SessionInfo{}, err
	}
	info, err := session.Info(ctx)
	if err == nil && info.Archived {
		err = heddle.ErrArchived
	}
	return info, err
}
