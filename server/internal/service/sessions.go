package service

import (
	"context"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/api"
)

func (s service) create(ctx context.Context, in api.CreateParams) (heddle.SessionInfo, error) {
	session, err := s.sessions.Create(ctx, in.Local())
	return infoOf(ctx, session, err)
}

func (s service) info(ctx context.Context, in api.Session) (heddle.SessionInfo, error) {
	session, err := s.sessions.Get(ctx, in.SessionID)
	return infoOf(ctx, session, err)
}

func infoOf(ctx context.Context, session *heddle.Session, err error) (heddle.SessionInfo, error) {
	if err != nil {
		return heddle.SessionInfo{}, err
	}
	return session.Info(ctx)
}

func list(page func(context.Context, heddle.ListOptions) (heddle.SessionPage, error)) func(context.Context, api.ListParams) (heddle.SessionPage, error) {
	return func(ctx context.Context, in api.ListParams) (heddle.SessionPage, error) {
		return page(ctx, heddle.ListOptions{
			Text: in.Text, Phase: in.Phase, Meta: in.Meta, Cursor: in.Cursor, Limit: in.Limit,
			StopReason: in.StopReason, UpdatedAfter: in.UpdatedAfter, UpdatedBefore: in.UpdatedBefore,
		})
	}
}

func (s service) delete(ctx context.Context, in api.Session) (api.None, error) {
	return api.None{}, s.sessions.Delete(ctx, in.SessionID)
}

func rename(ctx context.Context, session *heddle.Session, in api.RenameParams) (heddle.SessionInfo, error) {
	return infoOf(ctx, session, session.Rename(ctx, in.Title))
}

func fork(ctx context.Context, session *heddle.Session, in api.ForkParams) (heddle.SessionInfo, error) {
	copied, err := session.Fork(ctx, heddle.ForkOptions(in.ForkOptions))
	return infoOf(ctx, copied, err)
}

// move puts a session into the archive or takes it out, and then describes it.
func (s service) move(do func(context.Context, string) error) func(context.Context, api.Session) (heddle.SessionInfo, error) {
	return func(ctx context.Context, in api.Session) (heddle.SessionInfo, error) {
		if err := do(ctx, in.SessionID); err != nil {
			return heddle.SessionInfo{}, err
		}
		return s.info(ctx, in)
	}
}

func (s service) cleanArchive(ctx context.Context, _ api.None) (api.Cleaned, error) {
	removed, err := s.sessions.CleanArchive(ctx)
	return api.Cleaned{Removed: removed}, err
}
