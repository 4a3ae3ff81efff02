package service

import (
	"context"
	"io"
	"strings"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/api"
)

func (s service) exportOperation() Operation {
	export := func(ctx context.Context, in api.Session, to io.Writer) error {
		session, err := s.sessions.Get(ctx, in.SessionID)
		if err != nil {
			return err
		}
		return session.Export(ctx, to)
	}
	op := call(api.Export, func(ctx context.Context, in api.Session) (api.Lines, error) {
		var lines strings.Builder
		err := export(ctx, in, &lines)
		return api.Lines(lines.String()), err
	})
	op.Download = func(ctx context.Context, in any, to io.Writer) error { return export(ctx, *in.(*api.Session), to) }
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
