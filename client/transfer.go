package client

import (
	"cmp"
	"context"
	"errors"
	"hash/maphash"
	"io"
	"net/http"
	"strings"
	"sync"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/api"
)

// Export is [heddle.Session.Export]. Over HTTP it writes as it reads. After a lost
// connection it goes on where it was, unless the session has changed meanwhile.
func (s *Session) Export(ctx context.Context, to io.Writer) error {
	return s.ExportWith(ctx, to, heddle.ExportOptions{})
}

// ExportWith is [heddle.Session.ExportWith], and writes as [Session.Export] does.
func (s *Session) ExportWith(ctx context.Context, to io.Writer, opts heddle.ExportOptions) error {
	out := &resumingWriter{to: to}
	return s.agent.retry(ctx, true, func(ctx context.Context, reached func()) error {
		from, err := s.agent.transport.download(ctx, api.ExportParams{Session: s.ref, ExportOptions: api.ExportOptions(opts)})
		if err != nil {
			return err
		}
		defer from.Close()
		before := out.size
		if err = out.copy(from); out.size > before {
			reached()
		}
		return err
	})
}

// Import is [heddle.Sessions.Import]. The export must fit in one request. Over HTTP it is sent as it is read.
func (s *Sessions) Import(ctx context.Context, from io.Reader, id string) (*Session, error) {
	if err := checkID(id); err != nil {
		return nil, err
	}
	var info heddle.SessionInfo
	source := &importSource{from: from}
	err := s.agent.retry(ctx, false, func(ctx context.Context, _ func()) error {
		return s.agent.transport.upload(ctx, id, source, &info)
	})
	return s.handle(info, err)
}

// importSource is an export that outlasts the attempts that could not connect.
type importSource struct {
	from io.Reader
	// whole is the text, if a transport has needed all of it.
	whole api.Lines
}

// resumingWriter writes each byte of a text once, though the text may have to be read again.
type resumingWriter struct {
	to io.Writer
	// size and hash describe what has been written, and err is the failure of to.
	size int64
	hash maphash.Hash
	err  error
}

func (w *resumingWriter) Write(data []byte) (n int, _ error) {
	n, w.err = w.to.Write(data)
	w.size += int64(n)
	_, _ = w.hash.Write(data[:n]) // it never fails
	return n, w.err
}

func (w *resumingWriter) copy(from io.Reader) error {
	var again maphash.Hash
	again.SetSeed(w.hash.Seed())
	_, err := io.CopyN(&again, from, w.size)
	if errors.Is(err, io.EOF) || err == nil && again.Sum64() != w.hash.Sum64() {
		return errors.Join(ErrConnection, errors.New("the session changed before the export could go on"))
	}
	if err == nil {
		_, err = io.Copy(w, from)
	}
	if err == nil || w.err != nil {
		return err
	}
	return &lostError{cause: err}
}

func (t *httpTransport) download(ctx context.Context, params api.ExportParams) (io.ReadCloser, error) {
	return t.send(ctx, api.Route(api.Export), params)
}

func (t *httpTransport) upload(ctx context.Context, id string, source *importSource, info *heddle.SessionInfo) error {
	req, err := t.request(ctx, api.Route(api.Import), api.ImportParams{ID: id})
	if err != nil {
		return err
	}
	body := &uploadBody{from: source.from}
	req.Body, req.GetBody, req.ContentLength = io.NopCloser(body), nil, -1
	answer, err := t.do(req)
	if err == nil {
		err = readResult(answer, info)
	}
	return cmp.Or(body.end(), err)
}

// uploadBody lends the caller's reader to a request, which may outlast its answer.
type uploadBody struct {
	mu   sync.Mutex
	from io.Reader
	err  error
}

func (b *uploadBody) Read(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.from == nil {
		return 0, http.ErrBodyReadAfterClose
	}
	n, err := b.from.Read(p)
	if !errors.Is(err, io.EOF) {
		b.err = err
	}
	return n, err
}

// end takes the reader back, and returns its failure, if any.
func (b *uploadBody) end() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.from = nil
	return b.err
}

func (t *rpcTransport) download(ctx context.Context, params api.ExportParams) (io.ReadCloser, error) {
	var lines api.Lines
	err := t.call(ctx, api.Route(api.Export), params, &lines)
	return io.NopCloser(strings.NewReader(string(lines))), err
}

func (t *rpcTransport) upload(ctx context.Context, id string, source *importSource, info *heddle.SessionInfo) error {
	if source.whole == "" {
		data, err := io.ReadAll(source.from)
		if err != nil {
			return err
		}
		source.whole = api.Lines(data)
	}
	return t.call(ctx, api.Route(api.Import), api.ImportParams{ID: id, Data: source.whole}, info)
}
