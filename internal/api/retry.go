package api

import (
	"context"

	"github.com/heddle/heddle"
)

// RetryRun retries the session's run with the id or, if that is empty, its last.
func RetryRun(ctx context.Context, session *heddle.Session, id string) (*heddle.Run, error) {
	if id == "" {
		info, err := session.Info(ctx)
		if err != nil {
			return nil, err
		}
		if id = info.RunID; id == "" {
			return nil, Errorf(heddle.CodeNotFound, "session %q has had no run", session.ID())
		}
	}
	run, err := session.Run(ctx, id)
	if err != nil {
		return nil, err
	}
	return run.Retry(ctx)
}
