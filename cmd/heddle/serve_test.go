package main

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"os"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/spf13/pflag"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/client"
	"github.com/heddle/heddle/internal/testkit/apitest"
	"github.com/heddle/heddle/internal/testkit/bintest"
	"github.com/heddle/heddle/internal/testkit/expect"
)

// served is a running heddle serve.
type served struct {
	*bintest.Process
	announcement
}

// serve starts a server on free ports, unless args name others.
func (f fixture) serve(t *testing.T, args ...string) served {
	t.Helper()
	s := served{Process: f.Start(append([]string{"serve", "--json", "--http", "0", "--rpc", "0"}, args...)...)}
	s.Await("}\n")
	if err := json.Unmarshal([]byte(s.Stdout()), &s.announcement); err != nil || s.RPC == "" {
		t.Fatalf("the server printed %q and %q", s.Stdout(), s.Stderr())
	}
	return s
}

func (s served) terminate(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no SIGTERM")
	}
	s.Signal(syscall.SIGTERM)
}

// remoteSession opens the session s1, and returns it with a context that bounds the test.
func remoteSession(t *testing.T, address, token string) (context.Context, *client.Session) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	t.Cleanup(cancel)
	agent := expect.Value(client.Dial(ctx, address, client.Options{Token: token, RetryFor: 3 * time.Minute}))(t)
	t.Cleanup(func() { _ = agent.Close() })
	return ctx, expect.Value(agent.Sessions().Open(ctx, "s1"))(t)
}

func TestServeAnswersOnBothTransports(t *testing.T) {
	f := newFixture(t, echo(), "")
	s := f.serve(t)
	for step, address := range []string{s.HTTP, s.RPC} {
		ctx, session := remoteSession(t, address, s.Token)
		run := expect.Value(session.Prompt(ctx, heddle.Text(address)))(t)
		expect.Equal(t, expect.Value(run.Wait(ctx))(t).Text, "echo "+address, "the reply")
		expect.Equal(t, expect.Value(session.Explain(ctx, step))(t).Body, string(f.lastRequest().Body), "the explained body")
	}
	s.terminate(t)
	s.Wait().Expect(0)
	expect.Equal(t, f.show("s1").Messages, 4, "the stored messages")
}

func TestServeKeepsAGivenTokenToItself(t *testing.T) {
	f := newFixture(t, echo(), "")
	f.Env = append(f.Env, "HEDDLE_TOKEN=chosen-token")
	process := f.Start("serve", "--http", "127.0.0.1:0")
	process.Await("\n")
	address := strings.TrimSpace(strings.TrimPrefix(strings.SplitN(process.Stdout(), "\n", 2)[0], "HTTP:"))
	if _, err := client.Dial(t.Context(), address, client.Options{Token: "another"}); !errors.Is(err, client.ErrUnauthorized) {
		t.Errorf("another token gave %v", err)
	}
	agent := expect.Value(client.Dial(t.Context(), address, client.Options{Token: "chosen-token"}))(t)
	defer agent.Close()
	shown := process.Stdout() + process.Stderr() + strings.Join(expect.Value(agent.EnvNames(t.Context()))(t), " ")
	if strings.Contains(shown, "chosen-token") || strings.Contains(shown, tokenVariable) {
		t.Errorf("the token is in the output, or in the tools' env: %s", shown)
	}
}

func TestServeDrainsAndTheNextStartResumes(t *testing.T) {
	model := apitest.New(apitest.Calling("effect", `{"name":"a","gate":"go"}`), apitest.Text("done"))
	f := newFixture(t, model, effectTools(t))
	f.Env = append(f.Env, "HEDDLE_TOKEN=t")
	first := f.serve(t, "--drain-timeout", "5m")
	ctx, session := remoteSession(t, first.HTTP, "t")
	run := expect.Value(session.Prompt(ctx, heddle.Text("work")))(t)
	var seq int64 = 1
	for e, err := range run.Events(ctx) {
		expect.Value(e, err)(t)
		if e.Seq != 0 {
			seq++
			expect.Equal(t, e.Seq, seq, "the next event")
		}
		switch e.Type {
		case heddle.EventCallStarted:
			first.terminate(t)
			first.Await("Stopping")
			f.Write("go", "")
		case heddle.EventCallEnded:
			expect.Equal(t, e.Call.Result.Text(), "did a", "the drained call's result")
			first.Wait().Expect(0)
			expect.Equal(t, len(model.Requests()), 1, "the requests before the restart")
			f.serve(t, "--http", strings.TrimPrefix(first.HTTP, "http://"))
		}
	}
	expect.Equal(t, expect.Value(run.Wait(ctx))(t).Text, "done", "the reply")
	expect.Equal(t, seq, expect.Value(session.Info(ctx))(t).Seq, "the last event")
	expect.Equal(t, strings.Count(f.Read("effects"), "\n"), 1, "the effects")
}

func TestServeCutsAStepShortAtASecondSignalOrTheTimeout(t *testing.T) {
	for name, timeout := range map[string]string{"signal": "5m", "timeout": "1ms"} {
		t.Run(name, func(t *testing.T) {
			model := apitest.New(apitest.Reply{Text: "half", Hold: make(chan struct{})}, apitest.Text("whole"))
			f := newFixture(t, model, "")
			s := f.serve(t, "--drain-timeout", timeout)
			ctx, session := remoteSession(t, s.RPC, s.Token)
			expect.Value(session.Prompt(ctx, heddle.Text("work")))(t)
			expect.Eventually(t, "the request", func() bool { return len(model.Requests()) == 1 })
			s.terminate(t)
			if s.Await("Stopping"); name == "signal" {
				s.terminate(t)
			}
			s.Wait().Expect(0, "cut short")

			s = f.serve(t)
			expect.Eventually(t, "the run to resume unasked", func() bool { return len(model.Requests()) == 2 })
			ctx, session = remoteSession(t, s.RPC, s.Token)
			expect.Equal(t, expect.Value(expect.Value(session.Resume(ctx))(t).Wait(ctx))(t).Text, "whole", "the reply")
		})
	}
}

func TestServeRefusesBadFlags(t *testing.T) {
	f := newFixture(t, echo(), "")
	serve := func(args ...string) bintest.Output {
		return f.Run(append([]string{"serve", "--http", "0"}, args...)...)
	}
	serve("--http", "http://127.0.0.1").Expect(2, "HOST:PORT")
	serve("--rpc", "99999").Expect(2, "--rpc")
	serve("--http", "off").Expect(2, "--rpc")
	serve("--cors", "app.test").Expect(2, "CORS origin")
	serve("--allow-host", "https://app.test").Expect(2, "allowed host")
	serve("--max-request-bytes", "0").Expect(2, "above zero")
	taken := expect.Value(net.Listen("tcp", "127.0.0.1:0"))(t)
	defer taken.Close()
	serve("--rpc", taken.Addr().String()).Expect(1, taken.Addr().String(), "--rpc sets another address")
	f.Env = append(f.Env, "HEDDLE_TOKEN=two words")
	serve().Expect(2, "no spaces")
}

func TestServeFlagsAreInTheReference(t *testing.T) {
	page := string(expect.Value(os.ReadFile("../../docs/server.md"))(t))
	newApp().serveCommand().Flags().VisitAll(func(flag *pflag.Flag) {
		expect.Equal(t, strings.Contains(page, "`--"+flag.Name+"`"), true, "--"+flag.Name+" is in docs/server.md")
	})
}

func TestServeWithoutAKeyLeavesUnfinishedRunsAlone(t *testing.T) {
	model := apitest.New(apitest.Reply{Text: "half", Hold: make(chan struct{})}, apitest.Text("whole"))
	f := newFixture(t, model, "")
	crashed := f.Start("run", "-s", "s1", "work")
	crashed.Await("half")
	crashed.Kill()

	f.Write("agent.yaml", "model: openai/test")
	s := f.serve(t, "-c", "agent.yaml")
	s.terminate(t)
	s.Wait().Expect(0, "OPENAI_API_KEY")
	f.configure("")
	f.Run("resume", "-c", "agent.yaml", "-s", "s1").Expect(0, "whole")
}
