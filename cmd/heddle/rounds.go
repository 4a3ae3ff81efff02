package main

import (
	"context"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/cmd/heddle/internal/chat"
	"github.com/heddle/heddle/internal/api"
	"github.com/heddle/heddle/toolkit/goal"
)

// roundInterval is how often the journal is asked for a goal's next round.
const roundInterval = 20 * time.Millisecond

// nextRound returns the run that follows last, or nil once the goal starts no more.
func (f *follower) nextRound(ctx context.Context, session *heddle.Session, last *heddle.Run, interrupts <-chan struct{}) (*heddle.Run, error) {
	for {
		// In this order, a round that ends the goal is not missed.
		active := chat.GoalIsActive(ctx, f.host.Agent, session.ID())
		passed := f.seen > 0
		for event, err := range session.Timeline(ctx, f.seen) {
			if err != nil && ctx.Err() == nil {
				return nil, err
			}
			if passed && event.Type == heddle.EventRunStarted {
				f.printer.Note("the session's goal goes on")
				return session.Run(ctx, event.RunID)
			}
			passed = passed || event.Type == heddle.EventRunEnded && event.RunID == last.ID()
		}
		if !active && ctx.Err() == nil {
			return nil, nil
		}
		select {
		case <-time.After(roundInterval):
			continue
		case <-interrupts:
			_, _ = goal.Of(f.host.Agent.Plugins(), session.ID()).Pause(ctx) // it may have ended meanwhile
			_ = session.Stop(ctx)
		case <-ctx.Done():
		}
		f.host.closeSoon(context.WithoutCancel(ctx))
		return nil, api.Errorf(codeInterrupted, "interrupted between two rounds of the goal")
	}
}

// concludeGoal ends like the last round, unless that completed and the goal did not.
func (f *follower) concludeGoal(ctx context.Context, last heddle.Result) error {
	ended, err := goal.Of(f.host.Agent.Plugins(), f.session).Status(ctx)
	if concluded := f.conclude(ctx, last); concluded != nil || err != nil { // without a goal, it was cleared
		return concluded
	}
	if ended.State != goal.Complete {
		f.complain("the goal is not complete: " + ended.Reason)
		return exitCode(exitFailed)
	}
	f.printer.Note("the goal is complete: " + ended.Reason)
	return nil
}
