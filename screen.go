package heddle

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/internal/record/transfer"
	"github.com/heddle/heddle/internal/screen"
	"github.com/heddle/heddle/internal/text/jsonx"
	"github.com/heddle/heddle/journal"
)

// This file passes all that is sent to an agent through [plugin.BeforeStore].

// admitFunc decides, within the store's transaction, what is added to an inbox.
type admitFunc = func(journal.Head, event.Inbox) (*event.Entry, error)

var errNotScreened = errors.New("the entry has not been screened")

// submitScreened stores the entry that admit returns, as the plugins leave it. No hook may run
// within a transaction, so one that meets new text is given up, and made again once they have seen it.
func (s *Session) submitScreened(ctx context.Context, key string, admit admitFunc) (journal.Receipt, error) {
	var (
		texts screen.Screen
		hook  screen.Hook
	)
	for {
		receipt, err := s.agent.live.Submit(ctx, s.ID(), key, func(head journal.Head, inbox event.Inbox) (*event.Entry, error) {
			entry, err := admit(head, inbox)
			if hook = s.agent.engine.InputHook(s.ID(), head.Meta); err != nil || hook == nil {
				return entry, err
			}
			entry.Key = key
			if entry = new(texts.Entry(*entry)); texts.MustAsk() {
				return nil, errNotScreened
			}
			return entry, nil
		})
		if !errors.Is(err, errNotScreened) {
			return receipt, err
		}
		if err := texts.Ask(ctx, hook); err != nil {
			return receipt, err
		}
	}
}

// screenFor returns a value as the plugins leave it. The session's id may be empty, or name none.
func screenFor[T any](ctx context.Context, a *Agent, sessionID string, value T, walk func(*screen.Screen, T) T) (T, error) {
	var head journal.Head
	if checkID("session", sessionID) == nil && a.engine.Plugins.GuardsInput() {
		var err error
		if head, err = a.store.Head(ctx, a.engine.ID(sessionID)); err != nil && !errors.Is(err, journal.ErrNotFound) {
			return value, storeError(err)
		}
	}
	value, err := screen.Pass(ctx, a.engine.InputHook(sessionID, head.Meta), value, walk)
	return value, refusal(sessionID, err)
}

func (a *Agent) screenPayload(ctx context.Context, payload json.RawMessage) (json.RawMessage, error) {
	return screenFor(ctx, a, screen.SessionIn(payload), payload, (*screen.Screen).Payload)
}

// screenEvents returns the [transfer.Draft.Screen] for a session that is being created or imported.
func (a *Agent) screenEvents(ctx context.Context, sessionID string) func(event.Event) (event.Event, error) {
	var hook screen.Hook
	return func(e event.Event) (event.Event, error) {
		if e.Created != nil {
			hook = a.engine.InputHook(sessionID, e.Created.Meta)
		}
		return screen.Pass(ctx, hook, e, (*screen.Screen).Event)
	}
}

// screenHeader passes the inbox, the jobs and the plugins' data of an exported session through the plugins.
func (a *Agent) screenHeader(ctx context.Context, sessionID string, meta map[string]string, header *transfer.Header) (err error) {
	hook := a.engine.InputHook(sessionID, meta)
	if hook == nil {
		return nil
	}
	for i, job := range header.Jobs {
		if header.Jobs[i].Job, err = screen.Pass(ctx, hook, job.Job, (*screen.Screen).ImportedJob); err != nil {
			return err
		}
	}
	for i, item := range header.Data {
		walk := func(s *screen.Screen, value json.RawMessage) json.RawMessage { return s.PluginData(item.Key, value) }
		if header.Data[i].Value, err = screen.Pass(ctx, hook, item.Value, walk); err != nil {
			return err
		}
	}
	return screenQueued(ctx, hook, header.Inbox)
}

func screenQueued(ctx context.Context, hook screen.Hook, inbox []transfer.QueuedEntry) error {
	for i, queued := range inbox {
		entry, err := event.DecodeEntry(journal.Entry{Key: queued.Key, Data: queued.Entry})
		if err == nil {
			entry, err = screen.Pass(ctx, hook, entry, (*screen.Screen).ImportedEntry)
		}
		if err == nil {
			inbox[i].Entry, err = jsonx.Marshal(entry)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
