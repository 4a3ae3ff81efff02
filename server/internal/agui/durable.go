package agui

import (
	"context"
	"slices"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/tool"
)

// This file has what the protocol has no words for: waits that end without the
// client, workflows and background calls. The client hears of them in CUSTOM events.

// needsClient reports whether a wait of the run is for the client to end. A timer, a signal,
// a workflow's external call and one that the caller may not answer all end without it.
func (s *stream) needsClient(run string, wait tool.Pending) bool {
	return wait.Kind == tool.WaitApproval || wait.Kind == tool.WaitQuestion ||
		wait.Kind == tool.WaitExternal && !event.IsWorkflow(run) && s.access.MayAnswer(wait)
}

// isOver reports whether the run has ended, or cannot go on without the client.
func (s *stream) isOver() bool {
	return s.result != nil && (s.result.Phase == heddle.PhaseTerminal ||
		slices.ContainsFunc(s.result.Pending, func(wait tool.Pending) bool { return s.needsClient(s.result.RunID, wait) }))
}

// sendWaits says why nothing comes.
func (s *stream) sendWaits(result *heddle.Result) {
	waits := slices.DeleteFunc(slices.Clone(result.Pending), func(wait tool.Pending) bool { return s.needsClient(result.RunID, wait) })
	if len(waits) > 0 {
		s.send(Event{Type: "CUSTOM", Name: string(heddle.EventRunWaiting), Value: customValue{Pending: waits}})
	}
}

// lookAhead takes the waits of the run ahead for those of one that is queued behind it.
func (r *request) lookAhead(ctx context.Context, s *stream, queued *heddle.Run) error {
	ahead, err := queued.Wait(ctx)
	if ahead.RunID == queued.ID() { // its turn has come meanwhile
		s.result = nil
		return nil
	}
	if err == nil {
		s.result = new(r.access.ShowResult(ahead))
		s.sendWaits(s.result)
	}
	return err
}

// nextEvent waits for a stored event of any run, and returns its number.
func (r *request) nextEvent(ctx context.Context, after int64) (int64, error) {
	for e, err := range r.session.Events(ctx, after) {
		if err != nil || e.Seq != 0 && e.RunID != "" {
			return e.Seq, err
		}
	}
	return 0, heddle.ErrClosed
}

// reportBackground lists the background calls and their waits, if there are any. Those
// are not interrupts, since a client sends no new message while it has one.
func (r *request) reportBackground(ctx context.Context, s *stream) error {
	info, err := r.session.Info(ctx)
	if info = r.access.ShowInfo(info); err == nil && len(info.Background) > 0 {
		waits := slices.DeleteFunc(info.Pending, func(wait tool.Pending) bool { return wait.Background == "" })
		s.send(Event{Type: "CUSTOM", Name: "background", Value: customValue{Calls: info.Background, Pending: waits}})
	}
	return err
}
