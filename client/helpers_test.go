package client_test

import (
	"context"
	"errors"
	"io"
	"iter"
	"log/slog"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/client"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/server"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const token = "test-token"

// within bounds waits that end at once unless something is broken.
func within(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	t.Cleanup(cancel)
	return ctx
}

// puppet is a model that does what the last message says. "call NAME ARGUMENTS"
// calls a tool, "fail" fails, and any other text is repeated word by word, with
// a pause at the word "hold" until the gate opens. A result is repeated after "got".
type puppet struct{ gate chan struct{} }

func (puppet) Name() string { return "puppet" }

func (p puppet) Stream(ctx context.Context, req *model.Request) iter.Seq2[model.Chunk, error] {
	return func(yield func(model.Chunk, error) bool) {
		last := req.Messages[len(req.Messages)-1]
		text := last.Text()
		if last.Role == model.RoleTool {
			text = "got " + last.Parts[0].Result.Text()
		}
		part := model.TextPart(text)
		switch words := strings.SplitN(text, " ", 3); words[0] {
		case "fail":
			yield(model.Chunk{}, errors.New("the puppet failed"))
			return
		case "call":
			part, text = heddletest.Call(words[1], words[2]), ""
		}
		for word := range strings.SplitAfterSeq(text, " ") {
			if strings.TrimSpace(word) == "hold" {
				select {
				case <-p.gate:
				case <-ctx.Done():
					yield(model.Chunk{}, ctx.Err())
					return
				}
			}
			if word != "" && !yield(model.Chunk{Text: word}, nil) {
				return
			}
		}
		yield(model.Chunk{Reply: &model.Reply{Parts: []model.Part{part}, Finish: model.FinishStop}}, nil)
	}
}

// newAgent returns an agent with a puppet, and the function that opens its gate.
func newAgent(t *testing.T, opts heddle.Options) (_ *heddle.Agent, release func()) {
	t.Helper()
	p := puppet{make(chan struct{})}
	opts.Model = p
	opts.Logger = slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelError}))
	agent := expect.Value(heddle.New(opts))(t)
	expect.NoError(t, agent.Ready(t.Context()))
	release = sync.OnceFunc(func() { close(p.gate) })
	t.Cleanup(func() {
		release()
		if err := agent.Close(context.Background()); !errors.Is(err, context.Canceled) { // as a test closed it
			expect.NoError(t, err)
		}
	})
	return agent, release
}

// eachTransport runs a test with the scheme of each.
func eachTransport(t *testing.T, test func(t *testing.T, scheme string)) {
	t.Run("http", func(t *testing.T) { test(t, "http") })
	t.Run("rpc", func(t *testing.T) { test(t, "tcp") })
}

// serve returns the address of a loopback server, and the function that ends it.
func serve(t *testing.T, agent *heddle.Agent, scheme string, opts server.Options) (addr string, stop func()) {
	t.Helper()
	opts.Token = token
	s := expect.Value(server.New(agent, opts))(t)
	run := map[string]func(context.Context, net.Listener) error{"http": s.Serve, "tcp": s.ServeRPC}[scheme]
	listener := expect.Value(net.Listen("tcp", "127.0.0.1:0"))(t)
	ctx, cancel := context.WithCancel(context.Background())
	served := make(chan error)
	go func() { served <- run(ctx, listener) }()
	stop = sync.OnceFunc(func() {
		cancel()
		expect.NoError(t, <-served)
	})
	t.Cleanup(stop)
	return listener.Addr().String(), stop
}

func dial(t *testing.T, scheme, addr string, opts client.Options) *client.Agent {
	t.Helper()
	opts.Token = token
	remote := expect.Value(client.Dial(within(t), scheme+"://"+addr, opts))(t)
	t.Cleanup(func() { expect.NoError(t, remote.Close()) })
	return remote
}

// relay stands between a client and its server, and loses what it is told to.
type relay struct {
	addr string

	mu     sync.Mutex
	target string
	conns  []net.Conn
	// trap, if not empty, cuts all connections in place of passing on the next reply that holds it.
	trap string
	// muted is how many of conns no longer pass on replies.
	muted int
}

func newRelay(t *testing.T, target string) *relay {
	listener := expect.Value(net.Listen("tcp", "127.0.0.1:0"))(t)
	r := &relay{addr: listener.Addr().String(), target: target}
	t.Cleanup(func() {
		_ = listener.Close()
		r.cut()
	})
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			r.join(near)
		}
	}()
	return r
}

func (r *relay) join(near net.Conn) {
	r.mu.Lock()
	defer r.mu.Unlock()
	far, err := net.Dial("tcp", r.target)
	if err != nil {
		_ = near.Close()
		return
	}
	index := len(r.conns)
	r.conns = append(r.conns, near, far)
	pass := func(to io.Writer, from io.Reader) {
		_, _ = io.Copy(to, from)
		_ = far.(*net.TCPConn).SetLinger(0)
		_, _ = near.Close(), far.Close()
	}
	go pass(far, near)
	go pass(writerFunc(func(data []byte) (int, error) {
		var muted, trapped bool
		r.with(func() {
			muted, trapped = index < r.muted, r.trap != "" && strings.Contains(string(data), r.trap)
			if trapped {
				r.trap = ""
			}
		})
		if trapped {
			r.cut()
		}
		if muted || trapped {
			return len(data), nil
		}
		return near.Write(data)
	}), far)
}

func (r *relay) with(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
}

func (r *relay) cut() {
	r.with(func() {
		for _, conn := range r.conns {
			_ = conn.(*net.TCPConn).SetLinger(0)
			_ = conn.Close()
		}
	})
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(data []byte) (int, error) { return f(data) }

// transcript is what a reader of events has put together.
type transcript struct {
	stored []heddle.Event
	// draft is the text of the deltas since the last reply.
	draft  string
	resets int
}

func (r *transcript) add(e heddle.Event) {
	switch e.Type {
	case heddle.EventText:
		r.draft += e.Text
	case heddle.EventReset:
		r.draft = ""
		r.resets++
	default:
		r.stored = append(r.stored, e)
	}
}

func errOf[T any](_ T, err error) error { return err }

func collect[T any](items iter.Seq2[T, error]) (all []T, _ error) {
	for item, err := range items {
		if err != nil {
			return all, err
		}
		all = append(all, item)
	}
	return all, nil
}

func is(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("got the error %v, want one that is %#v", err, want)
	}
}
