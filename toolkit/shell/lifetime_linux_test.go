package shell

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/internal/testkit/tooltest"
	"github.com/heddle/heddle/tool"
)

func init() {
	roles["host"] = func(args []string) error {
		sh, err := New(Options{Workspace: args[0]})
		if err == nil {
			_, err = sh.Tool().Run(context.Background(), calling(args[1]))
		}
		return err
	}
}

// family starts children and puts their ids, and its own, in the file "pids".
// In the sandbox, one is a daemon that has left the process group.
func family(options Options) string {
	command := "trap '' TERM HUP; sleep 3600 & echo $$ $! >started; "
	if !options.DisableSandbox {
		command += `(setsid sh -c 'echo $$ >daemon; exec sleep 3600' &); until test -s daemon; do sleep 0.01; done; cat daemon >>started; `
	}
	return command + "echo ready; mv started pids; "
}

func awaitBirth(t *testing.T, dir string) {
	t.Helper()
	tooltest.Await(t, "the children start", func() bool { return tooltest.Content(dir, "pids") != "" })
}

func awaitDeath(t *testing.T, dir string) {
	t.Helper()
	pids := strings.Fields(tooltest.Content(dir, "pids"))
	if len(pids) < 2 {
		t.Fatalf("the command started %q", pids)
	}
	for _, pid := range pids {
		tooltest.Await(t, "process "+pid+" ends", func() bool { return tooltest.Ended(pid) })
	}
}

func TestTheTimeoutKillsTheCommandAndItsChildren(t *testing.T) {
	eitherWay(t, func(t *testing.T, options Options) {
		// On a slow machine the time may be up before the children start.
		for options.Timeout = 200 * time.Millisecond; options.Timeout < time.Minute; options.Timeout *= 2 {
			sh := open(t, options)
			result, err := sh.Tool().Run(t.Context(), calling(family(options)+"wait"))
			if tooltest.Content(sh.options.Workspace, "pids") == "" {
				continue
			}
			if text := tooltest.Text(result); err != nil || !result.IsError || !strings.HasPrefix(text, "ready\n[Killed at the time limit") {
				t.Errorf("got %q, %v", text, err)
			}
			awaitDeath(t, sh.options.Workspace)
			return
		}
		t.Fatal("the children never started")
	})
}

func TestBackgroundChildrenEndWithTheCommand(t *testing.T) {
	eitherWay(t, func(t *testing.T, options Options) {
		sh := open(t, options)
		wantOutput(t, sh, family(options), "ready\n")
		awaitDeath(t, sh.options.Workspace)
	})
}

func TestStoppingTheRunKillsTheCommand(t *testing.T) {
	eitherWay(t, func(t *testing.T, options Options) {
		sh := open(t, options)
		ctx, stop := context.WithCancelCause(t.Context())
		ended := make(chan error, 1)
		go func() {
			_, err := sh.Tool().Run(ctx, calling(family(options)+"wait"))
			ended <- err
		}()
		awaitBirth(t, sh.options.Workspace)
		stop(tool.ErrStopped)
		if err := <-ended; !errors.Is(err, tool.ErrStopped) {
			t.Errorf("got %v", err)
		}
		awaitDeath(t, sh.options.Workspace)
	})
}

func TestClosingTheAgentKillsTheCommand(t *testing.T) {
	eitherWay(t, func(t *testing.T, options Options) {
		options.Policy = tool.Always(tool.Allow)
		sh := open(t, options)
		call := heddletest.Call(sh.Tool().Name, map[string]string{"command": family(options) + "wait"})
		agent, err := heddle.New(heddle.Options{Model: heddletest.NewModel(heddletest.Reply(call)), Tools: []tool.Tool{sh.Tool()}})
		expect.NoError(t, err)
		session, err := agent.Sessions().Open(t.Context(), "s1")
		expect.NoError(t, err)
		_, err = session.Prompt(t.Context(), heddle.Text("go"))
		expect.NoError(t, err)
		awaitBirth(t, sh.options.Workspace)

		impatient, cancel := context.WithCancel(t.Context())
		cancel()
		if err := agent.Close(impatient); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
		awaitDeath(t, sh.options.Workspace)
	})
}

func TestKillingTheHostKillsTheCommand(t *testing.T) {
	dir := open(t, Options{}).options.Workspace
	host := playing(t, "host", dir, "printf %s ~ >home; "+family(Options{})+"wait")
	expect.NoError(t, host.Start())
	awaitBirth(t, dir)
	expect.NoError(t, host.Process.Kill())
	_ = host.Wait() // it was killed
	awaitDeath(t, dir)
	tooltest.Await(t, "its home is removed", func() bool { return !exists(tooltest.Content(dir, "home")) })
}
