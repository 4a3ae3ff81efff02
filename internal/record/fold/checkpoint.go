package fold

import (
	"context"
	"math"

	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/internal/text/jsonx"
	"github.com/heddle/heddle/journal"
)

// checkpointVersion changes whenever [Session] or the way it folds does. A
// checkpoint of another version is ignored.
const checkpointVersion = 15

// checkpoint is a stored fold, kept in [journal.Commit.Snapshot].
type checkpoint struct {
	Version int
	Session *Session
}

// Checkpoint encodes the session, so that [Load] can skip the events so far.
func (s *Session) Checkpoint() ([]byte, error) {
	return jsonx.Marshal(checkpoint{checkpointVersion, s})
}

// Load folds a stored session, from its checkpoint if that is usable. It also
// returns the sequence number of the checkpoint that it used.
func Load(ctx context.Context, store journal.Store, id journal.ID) (*Session, int64, error) {
	data, err := store.Snapshot(ctx, id)
	if err != nil {
		return nil, 0, err
	}
	session := decodeCheckpoint(data)
	if from := session.Seq; from > 0 && session.CatchUp(ctx, store, id) == nil {
		return session, from, nil
	}
	session = &Session{}
	return session, 0, session.CatchUp(ctx, store, id)
}

// decodeCheckpoint returns the fold in a checkpoint, or the empty one if that is of no use.
func decodeCheckpoint(data []byte) *Session {
	var saved checkpoint
	if data != nil && jsonx.Unmarshal(data, &saved) == nil && saved.Version == checkpointVersion && saved.Session != nil && saved.Session.Format <= event.Format {
		return saved.Session
	}
	return &Session{}
}

// CatchUp folds the stored events that the session has not seen.
func (s *Session) CatchUp(ctx context.Context, store journal.Store, id journal.ID) error {
	return s.advance(ctx, store, id, math.MaxInt64)
}

// advance is CatchUp, up to an event.
func (s *Session) advance(ctx context.Context, store journal.Store, id journal.ID, to int64) error {
	for e, err := range event.ReadTo(ctx, store, id, s.Seq, to) {
		if err == nil {
			err = s.Apply(e)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
