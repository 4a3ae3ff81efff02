// Package explain rebuilds a past request from the journal.
package explain

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"math"

	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/internal/record/fold"
	"github.com/heddle/heddle/internal/text/jsonx"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/state"
)

// Step is what the journal has of one request to the model.
type Step struct {
	// Event holds the request's manifest. It is nil if the session has only Steps steps.
	Event *event.Event
	Steps int
	// Before lists the events since the step before.
	Before []*event.Event
	// Changes is what the step's calls did to the state.
	Changes []state.Change
	Request *model.Request

	params json.RawMessage
}

// Load reads a journal up to the end of the step with the given index.
func Load(ctx context.Context, store journal.Store, id journal.ID, index int) (*Step, error) {
	var folded fold.Session
	s, blobs := &Step{}, map[string]string{}
	for e, err := range event.Read(ctx, store, id, 0) {
		if err == nil && s.Event == nil {
			err = folded.Apply(e)
		}
		if err != nil {
			return nil, err
		}
		if s.Event != nil {
			if e.Merged != nil {
				s.Changes = e.Merged.Changes
			}
			if e.Merged != nil || e.Step != nil || e.Ended != nil {
				break
			}
		} else if e.Step != nil {
			for _, blob := range e.Step.Blobs() {
				blobs[blob.Hash] = cmp.Or(blob.Text, blobs[blob.Hash])
			}
			if e.Step.Index == index {
				s.Event = e
			}
		} else if e.Rewound != nil { // what came before it did not lead to the step
			s.Before = nil
		} else if folded.Steps == index {
			s.Before = append(s.Before, e)
		}
	}
	if s.Steps = folded.Steps; s.Event == nil {
		return s, nil
	}
	return s, s.rebuild(&folded, blobs)
}

func (s *Step) rebuild(folded *fold.Session, blobs map[string]string) error {
	manifest := s.Event.Step
	s.params = json.RawMessage(blobs[manifest.Params.Hash])
	s.Request = &model.Request{
		System: blobs[manifest.System.Hash], Snapshot: folded.Window.Snapshots[manifest.Snapshot.Hash], SnapshotTrusted: manifest.SnapshotTrusted,
		ToolChoice: manifest.ToolChoice, CacheKey: folded.Created.CacheKey,
	}
	folded.Window.Fill(s.Request, fold.UserMessage(blobs[manifest.Memory.Hash]), math.MaxInt)
	if schema := blobs[manifest.Schema.Hash]; schema != "" {
		s.Request.OutputSchema = json.RawMessage(schema)
	}
	if tools := blobs[manifest.Tools.Hash]; tools != "" {
		return jsonx.Unmarshal([]byte(tools), &s.Request.Tools)
	}
	return nil
}

// Encode returns the request's body, from the first replayer that has its
// encoder. Unless the body has the digest of what was sent, note says why.
func (s *Step) Encode(replayers []model.Replayer) (body []byte, note string) {
	manifest := s.Event.Step
	if manifest.Encoder == "" {
		return nil, "there is no body: the model did not encode one"
	}
	for _, replayer := range replayers {
		body, digest, err := replayer.Replay(model.Wire{Encoder: manifest.Encoder, Params: s.params, Digest: manifest.Digest}, s.Request)
		switch {
		case errors.Is(err, errors.ErrUnsupported):
		case err != nil:
			return body, "there is no body: " + err.Error()
		case digest == manifest.Digest:
			return body, ""
		case manifest.Snapshot.Hash != "" && s.Request.Snapshot == "":
			return body, "this is a reconstruction: the step's snapshot was not kept"
		default:
			return body, "this is a reconstruction: it differs from what was sent, which middleware may have changed"
		}
	}
	return nil, "there is no body: no model here has the encoder " + manifest.Encoder
}
