package client

import (
	"context"
	"io"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/api"
	"github.com/heddle/heddle/internal/text/jsonx"
	"github.com/heddle/heddle/internal/text/textfile"
)

// ImportHistory is [heddle.Sessions.ImportHistory], except that a session cannot be given a parent. The history must fit in one request.
func (s *Sessions) ImportHistory(ctx context.Context, from io.Reader, opts heddle.HistoryOptions) (*Session, []heddle.Repair, error) {
	if err := checkOptions(opts.Session); err != nil {
		return nil, nil, err
	}
	data, err := io.ReadAll(from)
	if err != nil {
		return nil, nil, err
	}
	text, err := textfile.Decode(data)
	if err != nil {
		return nil, nil, api.Errorf(heddle.CodeInvalid, "%v", err)
	}
	imported, err := call(ctx, s.agent, api.ImportHistory, api.HistoryParams{History: api.History{
		Format: opts.Format, Messages: jsonx.AppendQuote(nil, text), KeepSystem: opts.KeepSystem, SessionOptions: api.SessionOptionsOf(opts.Session),
	}})
	session, err := s.handle(imported.Session, err)
	return session, imported.Repairs, err
}
