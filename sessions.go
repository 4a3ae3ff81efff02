package heddle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/heddle/heddle/internal/engine"
	"github.com/heddle/heddle/internal/history"
	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/internal/record/transfer"
	"github.com/heddle/heddle/internal/safely"
	"github.com/heddle/heddle/internal/screen"
	"github.com/heddle/heddle/internal/storage/shortcut"
	"github.com/heddle/heddle/internal/text/clip"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/model"
)

// Sessions is an agent's collection of sessions.
type Sessions struct{ agent *Agent }

// SessionOptions is what a session is created with. None of it can change later.
type SessionOptions struct {
	// ID has 1 to 128 printable characters. Without one, the session gets a new one.
	ID string `json:"id,omitzero"`
	// Meta, such as a user or a tenant, is for tools, policies, sources and lists.
	Meta map[string]string `json:"meta,omitempty"`
	// Instruction takes the place of the agent's.
	Instruction string `json:"instruction,omitzero"`
	// Model names one of [Options.Models], which takes the place of the agent's model for as long
	// as it is listed. A [Profile]'s model, or one from [Session.SetModel], still wins.
	Model string `json:"model,omitzero"`
	// Tools names those of the agent's and the plugins' tools that the session has. Nil means all.
	Tools []string `json:"tools,omitzero"`
	// ExternalTools are further tools, which the host runs.
	ExternalTools []model.Tool `json:"external_tools,omitempty"`
	// Parent makes the session a child: it inherits the parent's meta, has no more
	// permissions than the parent and, in the same store, is deleted with it. If
	// the parent is another agent's, see [Agent.Adopt].
	Parent SessionRef `json:"-"`
}

// SessionRef names a session of any agent in a store.
type SessionRef struct {
	AgentID   string `json:"agent_id"`
	SessionID string `json:"session_id"`
}

// Create makes a session, or returns [ErrExists].
func (s *Sessions) Create(ctx context.Context, opts SessionOptions) (*Session, error) {
	return s.createWith(ctx, opts, nil)
}

// createWith makes a session that begins with turns, and is as old as the first.
func (s *Sessions) createWith(ctx context.Context, opts SessionOptions, turns []history.Turn) (*Session, error) {
	a := s.agent
	created, err := a.firstEvent(ctx, opts)
	if err != nil {
		return nil, err
	}
	head := journal.Head{Parent: journal.ID{Agent: opts.Parent.AgentID, Session: opts.Parent.SessionID}}
	opts.ID = cmp.Or(opts.ID, event.NewID("s_"))
	draft := transfer.Draft{Screen: a.screenEvents(ctx, opts.ID)}
	defer draft.Close()
	if len(turns) > 0 {
		head.CreatedAt = turns[0].At
	}
	if err = draft.Add(&event.Event{Seq: 1, At: cmp.Or(head.CreatedAt, event.Now()), Created: created}); err == nil {
		err = transfer.AddHistory(&draft, turns)
	}
	if err != nil {
		return nil, sessionError(opts.ID, err)
	}
	return a.create(ctx, opts.ID, head, &draft)
}

func (a *Agent) firstEvent(ctx context.Context, opts SessionOptions) (*event.Created, error) {
	created := &event.Created{
		Format: event.FirstFormat, Meta: map[string]string{}, Instruction: clip.Clean(opts.Instruction),
		Tools: opts.Tools, CacheKey: event.NewID(""), Config: a.engine.Describe(a.engine.Settings.Latest()),
	}
	for name, value := range opts.Meta {
		if name == "" || clip.Clean(name+value) != name+value {
			return nil, errorf(CodeInvalid, "meta %q must have a name, be UTF-8 and have no NUL", name)
		}
		created.Meta[name] = value
	}
	if opts.Model != "" {
		if err := a.checkListed(opts.Model); err != nil {
			return nil, err
		}
		created.Model, created.Format = opts.Model, 2
	}
	if parent := opts.Parent; parent != (SessionRef{}) {
		head, err := a.live.ParentHead(ctx, journal.ID{Agent: parent.AgentID, Session: parent.SessionID})
		if err != nil {
			return nil, sessionError(parent.SessionID, err)
		}
		maps.Copy(created.Meta, head.Meta)
		created.Caller = engine.CallerIn(ctx, head.ID)
	}
	var err error
	if created.Instruction != "" {
		_, err = a.engine.Config().Sections.Render(created.Instruction)
	}
	if err == nil {
		created.External, err = a.engine.Config().Catalog.AcceptExternal(opts.ExternalTools)
		created.Format = max(created.Format, event.FormatOf(created.External))
	}
	if err == nil {
		err = a.engine.Config().Catalog.CheckSubset(ctx, opts.Tools)
	}
	if err != nil {
		return nil, errorf(CodeInvalid, "%w", err)
	}
	return created, nil
}

// create stores a session whose journal starts with events.
func (a *Agent) create(ctx context.Context, id string, head journal.Head, draft *transfer.Draft) (*Session, error) {
	session := a.session(cmp.Or(id, event.NewID("s_")))
	if err := a.checkNew(ctx, session.ID(), draft.Meta()); err != nil {
		return nil, err
	}
	head.ID = session.id
	if err := draft.Create(ctx, a.store, head); err != nil {
		return nil, session.describe(err)
	}
	return session, nil
}

// checkNew refuses a session that may not be created with that id, or not now.
func (a *Agent) checkNew(ctx context.Context, id string, meta map[string]string) error {
	if err := checkID("session", id); err != nil {
		return errorf(CodeInvalid, "%w", err)
	}
	if a.isClosing() {
		return ErrClosed
	}
	_, err := screen.Pass(ctx, a.engine.InputHook(id, meta), id, (*screen.Screen).Fixed)
	return sessionError(id, err)
}

// Get returns a session, archived or not, or [ErrNotFound].
func (s *Sessions) Get(ctx context.Context, id string) (*Session, error) {
	session := s.agent.session(id)
	if _, err := session.head(ctx); err != nil {
		return nil, err
	}
	return session, nil
}

// Open returns the session with the id, and creates it if there is none.
func (s *Sessions) Open(ctx context.Context, id string) (*Session, error) {
	session, err := s.Get(ctx, id)
	if errors.Is(err, ErrNotFound) {
		session, err = s.Create(ctx, SessionOptions{ID: id})
	}
	if errors.Is(err, ErrExists) {
		return s.agent.session(id), nil
	}
	return session, err
}

// Archive takes a session out of the list, or returns [ErrRunning] if it has an
// unfinished run, even one that waits, or a background call. It can still be read, and its id stays
// taken. An error from [Options.ReleaseSession] is returned, and undoes nothing.
func (s *Sessions) Archive(ctx context.Context, id string) error {
	a := s.agent
	head, err := a.session(id).head(ctx)
	if err != nil || head.Archived {
		return err
	}
	if err := a.live.Retire(id, func() error { return a.store.SetArchived(ctx, head.ID, true) }); err != nil {
		return sessionError(id, err)
	}
	if release := a.releaseSession; release != nil {
		if err := safely.Do(a.Logger(), "ReleaseSession", func() error { return release(ctx, id) }); err != nil {
			return errorf(CodeHook, "session %q is archived, but was not released: %w", id, err)
		}
	}
	return nil
}

// Unarchive brings a session back.
func (s *Sessions) Unarchive(ctx context.Context, id string) error {
	head, err := s.agent.session(id).head(ctx)
	if err != nil {
		return err
	}
	return sessionError(id, s.agent.store.SetArchived(ctx, head.ID, false))
}

// CleanArchive deletes every archived session for good, and returns their ids.
// One whose child is still running, or that a newer version wrote, is left.
func (s *Sessions) CleanArchive(ctx context.Context) ([]string, error) {
	var ids []journal.ID
	removed := []string{}
	for head, err := range s.agent.heads(ctx, journal.Query{Archived: true}) {
		if err == nil {
			_, err = s.agent.live.Head(ctx, head.ID.Session)
		}
		if err == nil {
			ids = append(ids, head.ID)
		} else if !isLeftAlone(err) {
			return removed, storeError(err)
		}
	}
	var failure error
	for i, err := range deleteArchived(ctx, s.agent.store, ids) {
		if err == nil {
			removed = append(removed, ids[i].Session)
		} else if failure == nil && !isLeftAlone(err) {
			failure = storeError(err)
		}
	}
	return removed, failure
}

// isLeftAlone reports whether err is a reason for CleanArchive to pass over a session.
func isLeftAlone(err error) bool {
	return errors.Is(err, journal.ErrNotFound) || errors.Is(err, journal.ErrRunning) || errors.Is(err, event.ErrNewer)
}

// deleteArchived returns the outcome of each deletion. It may stop after one that has failed.
func deleteArchived(ctx context.Context, store journal.Store, ids []journal.ID) (errs []error) {
	if cleaner, ok := shortcut.Of[journal.Cleaner](store); ok {
		return cleaner.DeleteArchived(ctx, ids)
	}
	for _, id := range ids {
		err := store.Delete(ctx, id, true)
		if errs = append(errs, err); err != nil && !isLeftAlone(err) {
			break
		}
	}
	return errs
}

// Delete erases a session with its children and jobs, or returns [ErrRunning].
func (s *Sessions) Delete(ctx context.Context, id string) error {
	head, err := s.agent.session(id).head(ctx)
	if err != nil {
		return err
	}
	return sessionError(id, s.agent.live.Retire(id, func() error { return s.agent.store.Delete(ctx, head.ID, false) }))
}

func checkID(of, id string) error {
	unusable := func(r rune) bool { return !unicode.IsGraphic(r) }
	if id == "" || !utf8.ValidString(id) || utf8.RuneCountInString(id) > 128 || strings.ContainsFunc(id, unusable) {
		return fmt.Errorf("%s id %q must have 1 to 128 printable characters", of, clip.Head(id, 140))
	}
	return nil
}
