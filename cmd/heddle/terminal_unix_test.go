//go:build unix

package main

import (
	"os"
	"reflect"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/charmbracelet/x/ansi"
	"github.com/creack/pty"
	"golang.org/x/term"

	"github.com/heddle/heddle/internal/testkit/apitest"
	"github.com/heddle/heddle/internal/testkit/bintest"
	"github.com/heddle/heddle/internal/testkit/expect"
)

// screen is the binary on a pseudo-terminal.
type screen struct {
	*bintest.Process
	t        *testing.T
	keyboard *os.File
	// tty is the binary's end, and before its settings at the start.
	tty    *os.File
	before *term.State

	mu      sync.Mutex
	written []byte
	// read is how much of the text has been awaited.
	read int
}

func (f fixture) onTerminal(t *testing.T, args ...string) *screen {
	keyboard, tty, err := pty.Open()
	if err != nil {
		t.Skipf("this system has no pseudo-terminal: %v", err)
	}
	s := &screen{t: t, keyboard: keyboard, tty: tty}
	t.Cleanup(func() {
		tty.Close()
		keyboard.Close()
		if t.Failed() {
			t.Log(ansi.Strip(s.raw()))
		}
	})
	if err := pty.Setsize(keyboard, &pty.Winsize{Rows: 24, Cols: 80}); err != nil {
		t.Fatal(err)
	}
	if s.before, err = term.GetState(int(tty.Fd())); err != nil {
		t.Fatal(err)
	}
	cmd := f.Command(args...)
	cmd.Env = append(cmd.Env, "TERM=xterm-256color")
	cmd.Stdin, cmd.Stdout, cmd.Stderr = tty, tty, tty
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	s.Process = f.Launch(cmd)
	go func() {
		for chunk := make([]byte, 4096); ; {
			n, err := keyboard.Read(chunk)
			if err != nil {
				return
			}
			s.mu.Lock()
			s.written = append(s.written, chunk[:n]...)
			s.mu.Unlock()
		}
	}()
	return s
}

func (s *screen) raw() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return string(s.written)
}

// see waits for text that was written after what was last seen.
func (s *screen) see(text string) {
	s.t.Helper()
	expect.Eventually(s.t, text, func() bool {
		at := strings.Index(ansi.Strip(s.raw())[s.read:], text)
		if at >= 0 {
			s.read += at + len(text)
		}
		return at >= 0
	})
}

// enter types keys, and waits for text.
func (s *screen) enter(keys, text string) {
	s.t.Helper()
	if _, err := s.keyboard.WriteString(keys); err != nil {
		s.t.Fatal(err)
	}
	s.see(text)
}

func (s *screen) expectExit(code int) {
	s.t.Helper()
	s.Wait().Expect(code)
	if after, err := term.GetState(int(s.tty.Fd())); err == nil && !reflect.DeepEqual(after, s.before) {
		s.t.Error("the terminal's settings were not restored")
	}
}

const (
	keyUp, keyLeft, keyBackspace = "\x1b[A", "\x1b[D", "\x7f"
	ctrlC, ctrlD                 = "\x03", "\x04"
)

func TestChatEditsPastesAndRemembersLines(t *testing.T) {
	f := newFixture(t, echo(), "")
	s := f.onTerminal(t, "chat", "-s", "s1")
	s.see("session s1")
	s.enter("你好世界"+keyLeft+keyLeft+keyBackspace+"们\r", "echo 你们世界")
	s.enter("\x1b[200~first\r\nsecond\rthird\x1b[201~ line\r", "echo first")
	expect.Equal(t, f.lastRequest().Last().Text, "first\nsecond\nthird line", "the pasted prompt")
	s.enter("/he\t\r", "/compact")
	s.enter(ctrlD, "heddle chat -s s1")
	s.expectExit(0)
	expect.Equal(t, len(f.server.Requests()), 2, "requests")

	s = f.onTerminal(t, "chat", "-s", "s1")
	s.see("echo 你们世界")
	s.enter(strings.Repeat(keyUp, 5)+"!\r", "echo 你们世界!")
	s.Signal(syscall.SIGTERM)
	s.expectExit(130)
}

func TestChatSteersApprovesAndStops(t *testing.T) {
	f := newFixture(t, apitest.New(
		apitest.Calling("effect", `{"name":"slow","gate":"open"}`),
		apitest.Calling("write_file", `{"path":"a.txt","content":"new \u001b]0;title\u0007\n"}`),
		apitest.Reply{Text: "Once upon\na time", Hold: make(chan struct{})},
	), effectTools(t))
	s := f.onTerminal(t, "chat", "-s", "s1")
	s.see("session s1")
	s.enter("start\r", "→ effect")
	s.enter("change course\r", "for the next step")
	f.Write("open", "")
	s.see(`+new \x1b]0;title\x07`)
	expect.Equal(t, f.lastRequest().Last().Text, "change course", "the steering")
	expect.Equal(t, f.Read("a.txt"), "", "the file before the approval")
	s.enter("y\r", "Once upon")
	expect.Equal(t, f.Read("a.txt"), "new \x1b]0;title\a\n", "the file")
	s.enter(ctrlC, "the run was stopped")
	s.enter("/exit\r", "to go on")
	s.expectExit(0)
	expect.Equal(t, strings.Contains(s.raw(), "\x1b]0;title"), false, "the model's escape sequence reached the terminal")
}

func TestCtrlCTwiceLeavesAnIdleChat(t *testing.T) {
	f := newFixture(t, echo(), "")
	s := f.onTerminal(t, "chat")
	s.see("/help")
	if _, err := s.keyboard.WriteString("unsent" + ctrlC + ctrlC + ctrlC); err != nil {
		t.Fatal(err)
	}
	s.expectExit(130)
	expect.Equal(t, len(f.list("list")), 0, "sessions")
}

func TestTrustIsAskedForOnceOnATerminal(t *testing.T) {
	f := newFixture(t, echo(), "")
	f.Run("trust", "--revoke").Expect(0)
	s := f.onTerminal(t, "run", "hi")
	s.see("Trust this folder")
	s.enter("\r", "not a trusted folder")
	s.expectExit(2)

	s = f.onTerminal(t, "run", "hi")
	s.see("Trust this folder")
	s.enter("y\r", "echo hi")
	s.expectExit(0)
	f.Run("run", "hi").Expect(0)
}

func TestStoredBytesAreEscapedOnATerminalOnly(t *testing.T) {
	f := newFixture(t, echo(), "")
	f.Run("run", "-s", "s1", "a\u009b\u202eb").Expect(0)
	for _, args := range [][]string{{"explain", "s1", "0", "--request"}, {"sessions", "export", "s1"}} {
		f.Run(args...).Expect(0, "a\u009b\u202eb")
		s := f.onTerminal(t, args...)
		s.see(`a\u009b\u202eb`)
		s.expectExit(0)
	}
}
