package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"reflect"
	"runtime/debug"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/heddle/heddle"
)

const (
	maxMessageBytes = 64 << 20
	maxTools        = 10_000
)

var (
	errClosed  = errors.New("it closed the connection")
	errTooLong = fmt.Errorf("it sent a message of more than %d MiB", maxMessageBytes>>20)
)

// link is one connection to a server, and for a command its one process.
type link struct {
	// life ends with the connection, and its cause says why.
	life   context.Context
	end    context.CancelCauseFunc
	target Server
	logger *slog.Logger

	session *sdk.ClientSession
	// release frees the transport. It returns how a program ended if it did so by itself.
	release  func() error
	watching sync.WaitGroup
}

func newLink(ctx context.Context, target Server, logger *slog.Logger) *link {
	l := &link{target: target, logger: logger, release: func() error { return nil }}
	l.life, l.end = context.WithCancelCause(ctx)
	return l
}

func (l *link) connect(h handshake, patience time.Duration, toolsChanged func()) error {
	open := l.startProgram
	if l.target.URL != "" {
		open = l.reachURL
	}
	transport, err := open()
	if err != nil {
		return err
	}
	client := sdk.NewClient(&sdk.Implementation{Name: "heddle", Version: version()}, &sdk.ClientOptions{
		Capabilities:           &sdk.ClientCapabilities{},
		ToolListChangedHandler: func(context.Context, *sdk.ToolListChangedRequest) { toolsChanged() },
	})
	if l.session, err = h.open(l.life, client, transport, patience); err != nil {
		return err
	}
	l.watching.Go(func() { l.end(cmp.Or(l.session.Wait(), errClosed)) })
	return nil
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, module := range append(info.Deps, &info.Main) {
			if module.Path == reflect.TypeFor[heddle.Agent]().PkgPath() && module.Version != "" {
				return module.Version
			}
		}
	}
	return "(devel)"
}

func (l *link) tools() (listed []*sdk.Tool, err error) {
	if offers := l.session.InitializeResult().Capabilities; offers != nil && offers.Tools == nil {
		return nil, nil
	}
	for t, err := range l.session.Tools(l.life, nil) {
		if err != nil {
			return nil, err
		}
		if len(listed) == maxTools {
			return nil, fmt.Errorf("it lists more than %d tools", maxTools)
		}
		listed = append(listed, t)
	}
	return listed, nil
}

// close ends the link after a failure, and returns the best account of that.
func (l *link) close(failure error) error {
	l.end(failure)
	if l.session != nil {
		_ = l.session.Close() // the failure says more
	}
	exit := l.release()
	l.watching.Wait()
	if cause := context.Cause(l.life); errors.Is(failure, context.Canceled) {
		return l.redact(cause)
	}
	if exit != nil && !answered(failure) {
		return exit
	}
	return l.redact(failure)
}

// redact takes the URL, which may hold a key, out of an error.
func (l *link) redact(err error) error {
	text := err.Error()
	if failure, ok := errors.AsType[*url.Error](err); ok {
		text = failure.Err.Error()
	}
	if parsed, err := url.Parse(l.target.URL); err == nil && len(parsed.RequestURI()) > 1 {
		text = strings.ReplaceAll(text, parsed.Host+parsed.RequestURI(), parsed.Host)
	}
	return errors.New(text)
}

// answered reports whether an error is the server's reply, not a fault on the way.
func answered(err error) bool {
	// The SDK gives its own faults these codes.
	const clientClosing, rejectedByTransport = -32003, -32005
	reply, ok := errors.AsType[*jsonrpc.Error](err)
	return ok && (reply.Code > clientClosing || reply.Code < rejectedByTransport)
}
