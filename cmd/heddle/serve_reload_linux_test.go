package main

import (
	"syscall"
	"testing"

	"github.com/creack/pty"

	"github.com/heddle/heddle/internal/testkit/expect"
)

func TestServeStopsWhenItsTerminalCloses(t *testing.T) {
	f := newFixture(t, echo(), "")
	keyboard, tty, err := pty.Open()
	if err != nil {
		t.Skipf("this system has no pseudo-terminal: %v", err)
	}
	defer tty.Close()
	cmd := f.Command("serve", "--http", "0", "--reload-on-sighup")
	cmd.Stdin, cmd.Stderr = tty, tty
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	server := f.Launch(cmd)
	server.Await("HTTP:")
	expect.NoError(t, keyboard.Close())
	server.Wait().Expect(0)
}
