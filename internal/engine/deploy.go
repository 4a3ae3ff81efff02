package engine

import (
	"slices"
	"time"

	"github.com/heddle/heddle/internal/appversion"
	"github.com/heddle/heddle/internal/record/fold"
	"github.com/heddle/heddle/journal"
)

// handOffPause is how often a run that was left to a newer process is looked at again.
const handOffPause = 2 * time.Second

// hasPeers reports whether other versions of the application may share the agent's work.
func (e *Engine) hasPeers() bool { return e.Dispatched || e.AppVersion != "" }

// leaveToNewer returns when to look at a run again, if a newer version of the
// application started it or sent it. It returns zero if this process is to do it:
// also when the run has been left for HandOffWait, since that version may be rolled back.
func (l *loop) leaveToNewer(status journal.Status) time.Time {
	next := l.inbox.Next()
	id, version := next.Run, next.AppVersion
	if run := l.fold.Run; run != nil {
		id, version = run.ID, run.AppVersion
	} else if next.Retry && l.fold.CanRetry(id) && appversion.Newer(l.fold.Failed.AppVersion, version) {
		version = l.fold.Failed.AppVersion
	}
	if !l.engine.hasPeers() || !appversion.Newer(version, l.engine.AppVersion) {
		return time.Time{}
	}
	due := []time.Time{status.UpdatedAt}
	if status.WakeAt.Before(time.Now()) {
		due = append(due, status.WakeAt)
	}
	for _, entry := range l.inbox.Inbox {
		if entry.Run == id {
			due = append(due, entry.At)
		}
	}
	since := slices.MaxFunc(due, time.Time.Compare)
	if time.Since(since) >= l.engine.Config().Limits.HandOffWait {
		l.engine.Logger.Warn("no newer process took a run, so this one does", "session", l.id.Session, "run", id, "app_version", version)
		return time.Time{}
	}
	// Every process names the same time, so that a queue keeps one wake-up and not one for each look.
	return since.Add(time.Since(since).Truncate(handOffPause) + handOffPause)
}

// missingTool returns the error that hands a run on to another process, since
// this one lacks a tool that the model was offered. It is nil if no other can have it.
func (s *session) missingTool(name string) error {
	if !s.engine.hasPeers() || s.view.profile.Withholds(name) {
		return nil
	}
	return &Later{Err: Errorf(codeToolMissing, "this process has no tool %q, so the call is left to another", name), handOff: true}
}

// newerCall returns the error that leaves a background call to the newer version that made it, or nil.
func (s *session) newerCall(call *fold.Call) error {
	if version := call.Detached.AppVersion; s.engine.hasPeers() && appversion.Newer(version, s.engine.AppVersion) {
		return &Later{Err: Errorf(codeToolMissing, "version %s made the call, so it is left to that", version), handOff: true}
	}
	return nil
}
