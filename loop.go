package heddle

import (
	"context"
	"encoding/json"
	"errors"
)

// errWaiting ends the loop of a run whose open calls all need answers.
var errWaiting = errors.New("the run waits for an answer")

// loop takes steps until the run completes, and returns its checked output, if
// it has a schema. An error says why it stopped short. A run that resumes, after
// a wait, a crash or a move, enters here as any other: the fold says what is due.
func (w *worker) loop(ctx context.Context) (json.RawMessage, error) {
	for {
		if output, complete, err := w.conclude(ctx); complete || err != nil {
			return output, err
		}
		if err := w.checkpoint(ctx); err != nil {
			return nil, err
		}
		ctx := w.view.plugins.Bind(ctx)
		if w.fold.Run.Batch == nil {
			contributions, err := w.collect(ctx)
			if err != nil {
				return nil, err
			}
			if err := w.fitAndAsk(ctx, contributions); err != nil {
				return nil, err
			}
		}
		if w.fold.Run.Batch != nil {
			if err := w.act(ctx); err != nil {
				return nil, err
			}
			w.merge()
			if err := w.endStep(ctx); err != nil {
				return nil, err
			}
		}
	}
}
