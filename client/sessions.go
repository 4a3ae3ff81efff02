package client

import (
	"context"
	"errors"
	"unicode/utf8"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/api"
)

// Sessions is a remote agent's collection of sessions.
type Sessions struct{ agent *Agent }

// handle takes what an operation that gives a session returned.
func (s *Sessions) handle(info heddle.SessionInfo, err error) (*Session, error) {
	if err != nil {
		return nil, err
	}
	return &Session{s.agent, api.Session{SessionID: info.ID}}, nil
}

// checkID refuses what JSON would turn into another id.
func checkID(id string) error {
	if !utf8.ValidString(id) {
		return api.Errorf(heddle.CodeInvalid, "session id %.140q must have 1 to 128 printable characters", id)
	}
	return nil
}

func checkOptions(opts heddle.SessionOptions) error {
	if opts.Parent != (heddle.SessionRef{}) {
		return api.Errorf(heddle.CodeInvalid, "only a local agent can give a session a parent")
	}
	return checkID(opts.ID)
}

// Create is [heddle.Sessions.Create], except that a session cannot be given a parent.
func (s *Sessions) Create(ctx context.Context, opts heddle.SessionOptions) (*Session, error) {
	if err := checkOptions(opts); err != nil {
		return nil, err
	}
	return s.handle(call(ctx, s.agent, api.CreateSession, api.CreateParams{SessionOptions: api.SessionOptionsOf(opts)}))
}

// Get is [heddle.Sessions.Get].
func (s *Sessions) Get(ctx context.Context, id string) (*Session, error) {
	if err := checkID(id); err != nil {
		return nil, err
	}
	return s.handle(call(ctx, s.agent, api.GetSession, api.Session{SessionID: id}))
}

// Open is [heddle.Sessions.Open].
func (s *Sessions) Open(ctx context.Context, id string) (*Session, error) {
	session, err := s.Get(ctx, id)
	if !errors.Is(err, heddle.ErrNotFound) {
		return session, err
	}
	var info heddle.SessionInfo
	params := api.CreateParams{SessionOptions: api.SessionOptions{ID: id}}
	err = s.agent.retry(ctx, true, func(ctx context.Context, _ func()) error {
		return s.agent.transport.call(ctx, api.Route(api.CreateSession), params, &info)
	})
	if errors.Is(err, heddle.ErrExists) {
		info.ID, err = id, nil
	}
	return s.handle(info, err)
}

// List is [heddle.Sessions.List].
func (s *Sessions) List(ctx context.Context, opts heddle.ListOptions) (heddle.SessionPage, error) {
	return call(ctx, s.agent, api.ListSessions, listParams(opts))
}

// Archived is [heddle.Sessions.Archived].
func (s *Sessions) Archived(ctx context.Context, opts heddle.ListOptions) (heddle.SessionPage, error) {
	return call(ctx, s.agent, api.ListArchive, listParams(opts))
}

func listParams(opts heddle.ListOptions) api.ListParams {
	return api.ListParams{
		Text: opts.Text, Phase: opts.Phase, Meta: opts.Meta, Paging: api.Paging{Cursor: opts.Cursor, Limit: opts.Limit},
		StopReason: opts.StopReason, UpdatedAfter: opts.UpdatedAfter, UpdatedBefore: opts.UpdatedBefore,
	}
}

// Archive is [heddle.Sessions.Archive].
func (s *Sessions) Archive(ctx context.Context, id string) error {
	return do(ctx, s.agent, api.Archive, api.Session{SessionID: id})
}

// Unarchive is [heddle.Sessions.Unarchive].
func (s *Sessions) Unarchive(ctx context.Context, id string) error {
	return do(ctx, s.agent, api.Unarchive, api.Session{SessionID: id})
}

// CleanArchive is [heddle.Sessions.CleanArchive].
func (s *Sessions) CleanArchive(ctx context.Context) ([]string, error) {
	cleaned, err := call(ctx, s.agent, api.CleanArchive, api.None{})
	return cleaned.Removed, err
}

// Delete is [heddle.Sessions.Delete].
func (s *Sessions) Delete(ctx context.Context, id string) error {
	return do(ctx, s.agent, api.DeleteSession, api.Session{SessionID: id})
}
