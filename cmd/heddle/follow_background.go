package main

import (
	"context"
	"strings"
	"sync"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/cmd/heddle/internal/chat"
	"github.com/heddle/heddle/cmd/heddle/internal/display"
	"github.com/heddle/heddle/tool"
)

// showBackgroundBefore shows the events of background calls that a run's own pass over.
func (f *follower) showBackgroundBefore(ctx context.Context, session *heddle.Session, seq int64) {
	after := max(f.seen, f.start)
	if !f.hasBackground || seq <= after+1 {
		return
	}
	for event, err := range session.Timeline(ctx, after) {
		if err != nil || event.Seq >= seq { // the run's events fail too
			return
		}
		if event.Background != "" {
			f.show(event)
		}
	}
}

// followBackground shows the background calls while any goes on by itself. It returns early
// with a run that starts or goes on meanwhile. A signal leaves the calls to be resumed.
func (f *follower) followBackground(ctx context.Context, session *heddle.Session, interrupts <-chan struct{}) (*heddle.Run, error) {
	watching, leave := context.WithCancel(ctx)
	var obeying sync.WaitGroup
	defer obeying.Wait()
	defer leave()
	obeying.Go(func() {
		select {
		case <-watching.Done():
		case <-interrupts:
			f.interrupted.Store(true)
			leave()
		}
	})
	run, err := f.awaitBackground(watching, session)
	if watching.Err() == nil {
		return run, err
	}
	f.interrupted.Store(true)
	return nil, nil
}

func (f *follower) awaitBackground(ctx context.Context, session *heddle.Session) (*heddle.Run, error) {
	after := max(f.seen, f.start)
	isSettled := func() (bool, error) {
		info, err := session.Info(ctx)
		return info.Seq <= after && info.Phase != heddle.PhaseActive && !chat.BackgroundIsBusy(info), err
	}
	if settled, err := isSettled(); settled || err != nil {
		return nil, err
	}
	for event, err := range session.Events(ctx, after) {
		if err != nil {
			return nil, err
		}
		if event.Seq == 0 { // the run's own events have the whole reply
			continue
		}
		f.show(event)
		if after = event.Seq; event.RunID != "" {
			return session.Run(ctx, event.RunID)
		}
		if settled, err := isSettled(); settled || err != nil {
			return nil, err
		}
	}
	return nil, ctx.Err()
}

// leftInBackground describes the session as the command leaves it, if it has had a background call.
func (f *follower) leftInBackground(ctx context.Context) (heddle.SessionInfo, error) {
	if !f.hasBackground {
		return heddle.SessionInfo{}, nil
	}
	ctx = context.WithoutCancel(ctx)
	if f.interrupted.Load() {
		f.host.closeSoon(ctx)
	}
	session, err := f.host.Agent.Sessions().Get(ctx, f.session)
	if err != nil {
		return heddle.SessionInfo{}, err
	}
	return session.Info(ctx)
}

func backgroundWaits(info heddle.SessionInfo) (waits []tool.Pending) {
	for _, pending := range info.Pending {
		if pending.Background != "" {
			waits = append(waits, pending)
		}
	}
	return waits
}

// warnOfBackground names the background calls that the process leaves unfinished.
func (a *app) warnOfBackground(host *host, info heddle.SessionInfo) {
	var handles []string
	for _, call := range info.Background {
		if call.Status != "cancelled" {
			handles = append(handles, call.ID)
		}
	}
	left := display.Count(len(handles), "background call") + " (" + strings.Join(handles, ", ") + ")"
	switch {
	case len(handles) == 0:
	case host.keepsSessions():
		a.warnf("left unfinished: %s; go on with %s", left, a.commandLine("resume", "-s", info.ID))
	default:
		a.warnf("lost, because session.backend is none: %s", left)
	}
}
