package event

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/heddle/heddle/internal/text/jsonx"
	"github.com/heddle/heddle/journal"
)

// Encode returns the event's record.
func (e *Event) Encode() (journal.Record, error) {
	data, err := e.stored().marshal()
	return journal.Record{Seq: e.Seq, Keys: e.keys(), Data: data}, err
}

func (e *Event) marshal() ([]byte, error) {
	const large = 1 << 20
	if e.CallEnded != nil {
		if size := e.CallEnded.storedSize(); size > large {
			return jsonx.MarshalLarge(e, size)
		}
	}
	return jsonx.Marshal(e)
}

// Decode returns the event in a record, or [ErrNewer].
func Decode(record journal.Record) (*Event, error) {
	e := &Event{Seq: record.Seq}
	err := jsonx.Unmarshal(record.Data, e)
	if err != nil || e.MinFormat() > Format || *e == (Event{Seq: e.Seq, At: e.At, Run: e.Run, Background: e.Background, Agent: e.Agent, Format: e.Format, Omitted: e.Omitted}) {
		err = cmp.Or(checkNewer[Event](record.Data), err)
	}
	switch {
	case errors.Is(err, ErrNewer):
		return nil, err
	case err != nil:
		return nil, Damaged(record.Seq, err)
	}
	return e, nil
}

// ErrDamaged marks an event that cannot be read or folded. Trying again does not help.
var ErrDamaged = errors.New("damaged")

// Damaged returns the [ErrDamaged] of the event with a sequence number.
func Damaged(seq int64, why error) error {
	return fmt.Errorf("event %d is %w: %w", seq, ErrDamaged, why)
}

// At returns the event with a sequence number.
func At(ctx context.Context, store journal.Store, id journal.ID, seq int64) (*Event, error) {
	records, err := store.Read(ctx, id, seq-1, 1)
	if err != nil {
		return nil, err
	}
	if len(records) == 0 {
		return nil, fmt.Errorf("event %d is missing", seq)
	}
	return Decode(records[0])
}

// stride is how many messages or steps share a key. A reader scans from there.
const stride = 16

// WaitKey finds the latest wait.
const WaitKey = "wait"

// StartKey finds the start of a run, or of its latest retry.
func StartKey(run string) string { return "start:" + run }

// EndKey finds the end of a run.
func EndKey(run string) string { return "end:" + run }

// PromptKey finds the prompt with an idempotency key.
func PromptKey(key string) string { return "prompt:" + key }

// AnswerKey finds the answer to a wait.
func AnswerKey(pending string) string { return "answer:" + pending }

// MessageKey finds a record from which reading gives message n whole.
func MessageKey(n int) string { return "message:" + strconv.Itoa(n/stride) }

// StepKey finds step n or one shortly before it.
func StepKey(n int) string { return "step:" + strconv.Itoa(n/stride) }

// keys derives a record's index entries, so an index can be rebuilt from the events alone.
func (e *Event) keys() []string {
	var keys []string
	message := func(n int) {
		if n%stride == 0 {
			keys = append(keys, MessageKey(n))
		}
	}
	switch {
	case e.RunStarted != nil, e.Reopened != nil:
		return []string{StartKey(e.Run)}
	case e.Ended != nil:
		return []string{EndKey(e.Run)}
	case e.Parked != nil:
		return []string{WaitKey}
	case e.Rewound != nil:
		return []string{RewindKey}
	case e.Answered != nil:
		return []string{AnswerKey(e.Answered.Pending.ID)}
	case e.Discarded != nil && e.Discarded.Key != "":
		return []string{e.Discarded.Key}
	case e.Called != nil && e.Called.Key != "":
		return []string{e.Called.Key}
	case e.Signaled != nil && e.Signaled.Key != "":
		return []string{e.Signaled.Key}
	case e.Claimed != nil:
		return []string{e.Claimed.Key()}
	case e.Step != nil && e.Step.Index%stride == 0:
		return []string{StepKey(e.Step.Index)}
	case e.Input != nil:
		message(e.Input.Message)
		if e.Input.Key != "" {
			keys = append(keys, e.Input.Key)
		}
	case e.Reply != nil && len(e.Reply.Parts) > 0:
		message(e.Reply.Message)
		if e.Reply.Key != "" { // its results are the next message
			message(e.Reply.Message + 1)
		}
	}
	return keys
}
