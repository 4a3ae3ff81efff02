package service

import (
	"context"
	"io"
	"strings"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/api"
)

func (s service) exportOperation() Operation {
	export := func(ctx context.Context, in api.ExportParams, to io.Writer) error {
		session, err := s.sessions.Get(ctx, in.SessionID)
		if err != nil {
			return err
		}
		return session.ExportWith(ctx, to, heddle.ExportOptions(in.ExportOptions))
	}
	op := call(api.Export, func(ctx context.Context, in api.ExportParams) (api.Lines, error) {
		var lines strings.Builder
		err := export(ctx, in, &lines)
		return api.Lines(lines.String()), err
	})
	op.Download = func(ctx context.Context, in any, to io.Writer) error { return export(ctx, *in.(*api.ExportParams), to) }
	return op
}

func (s service) importOperation() Operation {
	store := func(ctx context.Context, id string, from io.Reader) (heddle.SessionInfo, error) {
		session, err := s.sessions.Import(ctx, from, id)
		return infoOf(ctx, session, err)
	}
	op := call(api.Import, func(ctx context.Context, in api.ImportParams) (heddle.SessionInfo, error) {
		return store(ctx, in.ID, strings.NewReader(string(in.Data)))
	})
	op.Upload = func(ctx context.Context, in any, from io.Reader) (any, error) {
		return store(ctx, in.(*api.ImportParams).ID, from)
	}
	return op
}

func (s service) importHistory(ctx context.Context, in api.HistoryParams) (api.Imported, error) {
	opts := heddle.HistoryOptions{Format: in.Format, KeepSystem: in.KeepSystem, Session: in.Local()}
	session, repairs, err := s.sessions.ImportHistory(ctx, in.File(), opts)
	info, err := infoOf(ctx, session, err)
	return api.Imported{Session: info, Repairs: repairs}, err
}
