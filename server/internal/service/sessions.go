package service

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/api"
)

func (s service) create(ctx context.Context, in api.CreateParams) (heddle.SessionInfo, error) {
	session, err := s.sessions.Create(ctx, in.SessionOptions)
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
		return page(ctx, heddle.ListOptions{Text: in.Text, Phase: in.Phase, Meta: in.Meta, Cursor: in.Cursor, Limit: in.Limit})
	}
}

func (s service) delete(ctx context.Context, in api.Session) (api.None, error) {
	return api.None{}, s.whenIdle(ctx, in, s.sessions.Delete)
}

func (s service) fork(ctx context.Context, in api.ForkParams) (heddle.SessionInfo, error) {
	session, err := s.sessions.Get(ctx, in.SessionID)
	if err == nil {
		session, err = session.Fork(ctx, in.ForkOptions)
	}
	return infoOf(ctx, session, err)
}

func (s service) export(ctx context.Context, in api.Session) (api.Lines, error) {
	var lines strings.Builder
	session, err := s.sessions.Get(ctx, in.SessionID)
	if err == nil {
		err = session.Export(ctx, &lines)
	}
	return api.Lines(lines.String()), err
}

func (s service) importSession(ctx context.Context, in api.ImportParams) (heddle.SessionInfo, error) {
	session, err := s.sessions.Import(ctx, strings.NewReader(string(in.Data)), in.ID)
	return infoOf(ctx, session, err)
}

func (s service) archive(ctx context.Context, in api.Session) (heddle.SessionInfo, error) {
	if err := s.whenIdle(ctx, in, s.sessions.Archive); err != nil {
		return heddle.SessionInfo{}, err
	}
	return s.info(ctx, in)
}

func (s service) unarchive(ctx context.Context, in api.Session) (heddle.SessionInfo, error) {
	if err := s.sessions.Unarchive(ctx, in.SessionID); err != nil {
		return heddle.SessionInfo{}, err
	}
	return s.info(ctx, in)
}

func (s service) cleanArchive(ctx context.Context, _ api.None) (api.Cleaned, error) {
	removed, err := s.sessions.CleanArchive(ctx)
	return api.Cleaned{Removed: removed}, err
}

// whenIdle tries again while a session that has no run is refused as running,
// which it is until its writer has taken in the context that was just pushed.
func (s service) whenIdle(ctx context.Context, in api.Session, do func(context.Context, string) error) error {
	for pause := time.Millisecond; ; pause *= 2 {
		err := do(ctx, in.SessionID)
		if !errors.Is(err, heddle.ErrRunning) || pause > 2*time.Second {
			return err
		}
		if info, _ := s.info(ctx, in); info.Phase != heddle.PhaseTerminal {
			return err
		}
		time.Sleep(pause)
	}
}
