package fold

import (
	"context"

	"github.com/heddle/heddle/internal/event"
	"github.com/heddle/heddle/internal/jsonx"
	"github.com/heddle/heddle/journal"
)

// snapshotVersion changes whenever [Session] or the way it folds does. A
// snapshot of another version is ignored.
const snapshotVersion = 6

type snapshot struct {
	Version int
	Session *Session
}

// Snapshot encodes the session, to spare [Load] the events so far.
func (s *Session) Snapshot() ([]byte, error) { return jsonx.Marshal(snapshot{snapshotVersion, s}) }

// Load folds a stored session, from its snapshot if that is usable. It also
// returns the sequence number of the snapshot that it used.
func Load(ctx context.Context, store journal.Store, id journal.ID) (*Session, int64, error) {
	data, err := store.Snapshot(ctx, id)
	if err != nil {
		return nil, 0, err
	}
	var saved snapshot
	if data != nil && jsonx.Unmarshal(data, &saved) == nil && saved.Version == snapshotVersion && saved.Session != nil {
		if from := saved.Session.Seq; saved.Session.CatchUp(ctx, store, id) == nil {
			return saved.Session, from, nil
		}
	}
	session := &Session{}
	return session, 0, session.CatchUp(ctx, store, id)
}

// CatchUp folds the stored events that the session has not seen.
func (s *Session) CatchUp(ctx context.Context, store journal.Store, id journal.ID) error {
	for e, err := range event.Read(ctx, store, id, s.Seq) {
		if err == nil {
			err = s.Apply(e)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
