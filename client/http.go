package client

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"reflect"
	"strings"
	"time"

	"github.com/heddle/heddle/internal/api"
	"github.com/heddle/heddle/internal/text/jsonx"
)

const (
	dialTimeout = 10 * time.Second
	// maxIdle is how many connections are kept for later calls, and idleTimeout for how long.
	maxIdle     = 64
	idleTimeout = 90 * time.Second
)

type httpTransport struct {
	base   string
	opts   Options
	client *http.Client
}

func newHTTPTransport(base string, opts Options) *httpTransport {
	t := &httpTransport{strings.TrimRight(base, "/"), opts, opts.HTTPClient}
	if t.client == nil {
		t.client = &http.Client{
			Transport: &http.Transport{
				Proxy: http.ProxyFromEnvironment, DialContext: (&net.Dialer{Timeout: dialTimeout}).DialContext,
				TLSHandshakeTimeout: dialTimeout, ForceAttemptHTTP2: true, MaxIdleConnsPerHost: maxIdle, IdleConnTimeout: idleTimeout,
			},
			// Following one could turn a POST into a GET that succeeds.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		}
	}
	return t
}

func (t *httpTransport) close() {
	if t.opts.HTTPClient == nil {
		t.client.CloseIdleConnections()
	}
}

func (t *httpTransport) request(ctx context.Context, route api.Route, params any) (_ *http.Request, err error) {
	var (
		value  = reflect.ValueOf(params)
		layout = api.LayoutOf(value.Type())
		media  = api.MediaJSON
		body   []byte
	)
	if layout.Body != nil {
		content := value.FieldByIndex(layout.Body.Index).Interface()
		if _, is := content.(api.Lines); is {
			media = api.MediaLines // upload supplies the body
		} else if body, err = jsonx.Marshal(content); err != nil {
			return nil, unencodable(err)
		}
	}
	req, err := http.NewRequestWithContext(ctx, route.Method, t.base+layout.URL(route.Path, value), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	token, err := t.opts.token()
	if err != nil {
		return nil, err
	}
	if token != "" {
		req.Header.Set("Authorization", "Bearer "+token)
	}
	if layout.Body != nil {
		req.Header.Set("Content-Type", media)
	}
	return req, nil
}

// send returns the body of a success, which the caller must close.
func (t *httpTransport) send(ctx context.Context, route api.Route, params any) (io.ReadCloser, error) {
	req, err := t.request(ctx, route, params)
	if err != nil {
		return nil, err
	}
	return t.do(req)
}

func (t *httpTransport) do(req *http.Request) (io.ReadCloser, error) {
	resp, err := t.client.Do(req)
	if err != nil {
		failed, _ := errors.AsType[*net.OpError](err)
		return nil, &lostError{cause: err, unsent: failed != nil && failed.Op == "dial"}
	}
	if resp.StatusCode < http.StatusMultipleChoices {
		return resp.Body, nil
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(io.LimitReader(resp.Body, 1<<20))
	var problem api.Problem
	switch status := resp.StatusCode; {
	case err != nil:
		return nil, &lostError{cause: err}
	case jsonx.Unmarshal(data, &problem) == nil && problem.Code != "":
		return nil, problem.Err()
	case status == http.StatusBadGateway || status == http.StatusServiceUnavailable || status == http.StatusGatewayTimeout:
		return nil, &lostError{cause: fmt.Errorf("a proxy said %s", resp.Status)}
	default:
		return nil, undecodable(fmt.Errorf("%s: %.200q", resp.Status, data))
	}
}

func (t *httpTransport) call(ctx context.Context, route api.Route, params, result any) error {
	body, err := t.send(ctx, route, params)
	if err != nil {
		return err
	}
	return readResult(body, result)
}

func readResult(body io.ReadCloser, result any) error {
	defer body.Close()
	data, err := io.ReadAll(body)
	if err != nil {
		return &lostError{cause: err}
	}
	if _, none := result.(*api.None); none {
		return nil
	}
	return decode(data, result)
}

func decode(data []byte, into any) error {
	if err := jsonx.Unmarshal(data, into); err != nil {
		return undecodable(err)
	}
	return nil
}

func (t *httpTransport) stream(ctx context.Context, route api.Route, params any, receive func(*api.Event) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stall := time.AfterFunc(t.opts.StallTimeout, func() { cancel(fmt.Errorf("the stream was silent for %v", t.opts.StallTimeout)) })
	defer stall.Stop()
	body, err := t.send(ctx, route, params)
	if err != nil {
		return err
	}
	defer body.Close()
	lines := bufio.NewReader(watched{body, stall, t.opts.StallTimeout})
	for {
		name, data, err := readFrame(lines)
		switch {
		case err != nil:
			return &lostError{cause: err}
		case name == api.StreamEnd:
			_, _ = io.Copy(io.Discard, lines) // so that the connection can be used again
			return nil
		case name == api.StreamError:
			var problem api.Problem
			if err = decode(data, &problem); err == nil {
				err = problem.Err()
			}
		case data == nil:
			err = receive(nil)
		default:
			var e api.Event
			if err = decode(data, &e); err == nil {
				err = receive(&e)
			}
		}
		if err != nil {
			return err
		}
	}
}

// readFrame reads one server-sent event. A heartbeat has no data.
func readFrame(lines *bufio.Reader) (name string, data []byte, err error) {
	for {
		line, err := lines.ReadBytes('\n')
		if line = bytes.TrimRight(line, "\r\n"); err != nil || len(line) == 0 {
			return name, data, err
		}
		switch field, value, _ := bytes.Cut(line, []byte(":")); string(field) {
		case "event":
			name = string(bytes.TrimSpace(value))
		case "data":
			data = append(data, value...)
		}
	}
}

// watched runs a timer during each read only, so that a slow reader is not taken for a silent server.
type watched struct {
	io.Reader
	timer   *time.Timer
	timeout time.Duration
}

func (w watched) Read(p []byte) (int, error) {
	w.timer.Reset(w.timeout)
	defer w.timer.Stop()
	return w.Reader.Read(p)
}
