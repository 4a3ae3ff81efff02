package shell

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/internal/testkit/testenv"
	"github.com/heddle/heddle/internal/testkit/tooltest"
)

func init() {
	roles["client"] = func(args []string) error {
		var dialer net.Dialer
		network, multipath := strings.CutPrefix(args[0], "mp")
		dialer.SetMultipathTCP(multipath)
		conn, err := dialer.DialContext(context.Background(), network, args[1])
		if err == nil {
			_, err = conn.Write([]byte("hello"))
		}
		return err
	}
	roles["socket pair"] = func(args []string) error {
		kinds := map[string]int{"stream": syscall.SOCK_STREAM, "datagram": syscall.SOCK_DGRAM}
		_, err := syscall.Socketpair(syscall.AF_UNIX, kinds[args[0]]|syscall.SOCK_CLOEXEC, 0)
		return err
	}
}

func refused(t *testing.T, sh *Shell, commands ...string) {
	t.Helper()
	for _, command := range commands {
		got := strings.ToLower(tooltest.Run(t, sh.Tool(), calling("export LC_ALL=C; "+command)))
		denied := strings.Contains(got, "permission denied") || strings.Contains(got, "not permitted") || strings.Contains(got, "cross-device")
		if !denied || !strings.Contains(got, "[exit status") {
			t.Errorf("%s was not refused: %.300q", command, got)
		}
	}
}

func TestOnlyTheWorkspaceIsOpen(t *testing.T) {
	top := tooltest.Folder(t, map[string]string{"ws/a": "a", "out/f": "secret", "tools/f": "tool", "cache/f": "cached"})
	t.Setenv("HOME", top)
	sh := open(t, Options{Workspace: top + "/ws", ReadPaths: []string{"~/tools"}, WritePaths: []string{top + "/cache"}})
	wantOutput(t, sh, "mkdir d && mv a d && ln d/a b && cat b ../tools/f >../cache/f && rm -r d && cat ../cache/f", "atool")
	refused(t, sh, "cat ../out/f", "ls ../out", "echo >../out/new", "echo >../out/f", "truncate -s0 ../out/f", "rm ../out/f", "mv ../out/f .",
		"mkdir ../new", "ln ../out/f hard", "ln -s ../out/f soft; echo >soft", "echo >../tools/f", "mknod device c 1 3")
	if got := tooltest.Content(top, "out/f"); got != "secret" {
		t.Errorf("the outside file holds %q", got)
	}
}

func TestAnOpenPathCannotBeRedirected(t *testing.T) {
	top := tooltest.Folder(t, map[string]string{"ws/cache/f": "", "out/f": "secret"})
	sh := open(t, Options{Workspace: top + "/ws", WritePaths: []string{top + "/ws/cache"}})
	wantOutput(t, sh, "rm -r cache && ln -s ../out cache", "[No output.]")
	refused(t, sh, "cat cache/f")
}

func TestTheStoreStaysClosed(t *testing.T) {
	top := tooltest.Folder(t, map[string]string{"ws/f": "", "state/store/db": "secret", "state/other/f": "open", "s.db": "secret", "s.db-wal": "secret"})
	expect.NoError(t, os.Symlink("state/store", top+"/link"))
	t.Setenv("HOME", top)
	t.Setenv("TMPDIR", top)
	for name, options := range map[string]Options{
		"in the home and temporary folder": {Workspace: top + "/ws"},
		"in a readable folder":             {Workspace: top + "/ws", ReadPaths: []string{"~", "~/state/store"}},
		"in a writable folder":             {Workspace: top + "/ws", WritePaths: []string{"~"}},
		"in the workspace":                 {Workspace: top},
	} {
		t.Run(name, func(t *testing.T) {
			options.Hidden = []string{top + "/state/store", top + "/s.db"}
			sh := open(t, options)
			for _, command := range []string{
				"cat state/store/db", "cat link/db", "cat s.db", "cat s.db-wal", "echo >s.db", "echo >s.db-shm", "rm state/store/db",
				"mv state ws/moved", "ln s.db ws/hard", fmt.Sprintf("cat /proc/%d/root$PWD/s.db", os.Getpid()),
			} {
				refused(t, sh, "cd "+top+"; "+command)
			}
			if name != "in the home and temporary folder" {
				wantOutput(t, sh, "cd "+top+"; ls >ws/listing && cat state/other/f", "open")
			}
		})
	}
}

func TestSocketsNeedTheNetworkOption(t *testing.T) {
	dir, binary := t.TempDir(), testBinary(t)
	closed := open(t, Options{ReadPaths: []string{binary}})
	opened := open(t, Options{ReadPaths: []string{binary}, Network: true})
	client := func(network string, to net.Addr) string {
		return fmt.Sprintf("ROLE=client %s %s %s", binary, network, to)
	}
	for network, address := range map[string]string{"tcp": "127.0.0.1:0", "mptcp": "127.0.0.1:0", "unix": dir + "/s"} {
		listener, err := net.Listen(strings.TrimPrefix(network, "mp"), address)
		expect.NoError(t, err)
		defer listener.Close()
		refused(t, closed, client(network, listener.Addr()))
		wantOutput(t, opened, client(network, listener.Addr()), "[No output.]")
	}
	packets, err := net.ListenPacket("udp", "127.0.0.1:0")
	expect.NoError(t, err)
	defer packets.Close()
	refused(t, closed, client("udp", packets.LocalAddr()))
	wantOutput(t, opened, client("udp", packets.LocalAddr()), "[No output.]")

	abstract, err := net.Listen("unix", "@"+dir)
	expect.NoError(t, err)
	defer abstract.Close()
	refused(t, closed, client("unix", abstract.Addr()))
	if kernelWarnings() == nil {
		refused(t, opened, client("unix", abstract.Addr()))
	}
	wantOutput(t, closed, "ROLE='socket pair' "+binary+" stream", "[No output.]")
	refused(t, closed, "ROLE='socket pair' "+binary+" datagram")
}

func TestTheHostProcessIsOutOfReach(t *testing.T) {
	sh, host := open(t, Options{}), os.Getpid()
	refused(t, sh, fmt.Sprintf("wc -c /proc/%d/environ", host), fmt.Sprintf(": </proc/%d/mem", host), "wc -c /proc/$PPID/environ")
	if kernelWarnings() == nil {
		refused(t, sh, fmt.Sprintf("kill -0 %d", host), "kill -0 $PPID")
	}
	inherited, err := syscall.Open(tooltest.Folder(t, map[string]string{"f": "secret"})+"/f", syscall.O_RDONLY, 0)
	expect.NoError(t, err)
	defer syscall.Close(inherited)
	wantOutput(t, sh, fmt.Sprintf("test -e /proc/$$/fd/%d", inherited), "[exit status 1]")
}

// The manual lists these. If the sandbox comes to stop one, say so there.
func TestWhatTheSandboxDoesNotStop(t *testing.T) {
	top := tooltest.Folder(t, map[string]string{"ws/.env": "KEY=1", "ws/agent.yaml": "", "ws/.git/config": "", "out": "four", "mcp.json": ""})
	sh := open(t, Options{Workspace: top + "/ws", Protected: []string{top + "/ws/agent.yaml", top + "/mcp.json"}, ReadPaths: []string{top + "/missing"}})
	wantOutput(t, sh, "echo >agent.yaml && echo >.git/config && cat .env", "KEY=1")
	wantOutput(t, sh, "chmod 600 ../out && touch -c -d @1 ../out && stat -c '%a %Y %s' ../out", "600 1 4\n")
	wantOutput(t, sh, fmt.Sprintf("head -c %d /proc/%d/cmdline", len(os.Args[0]), os.Getpid()), os.Args[0])

	status := sh.Status()
	warnings := strings.Join(status.Warnings, "\n")
	for _, want := range []string{"read " + top + "/ws/.env", "change " + top + "/ws/agent.yaml", "ws/.git", "missing does not exist", "change the mode"} {
		if !status.Sandboxed || strings.Count(warnings, want) != 1 || strings.Contains(warnings, "mcp.json") {
			t.Errorf("want %q once in %+v", want, status)
		}
	}
}

func TestAClosedFolderOnThePathIsReported(t *testing.T) {
	top := tooltest.Folder(t, map[string]string{"ws/bin/own": "", "shims/greet": "#!/bin/sh\necho hello"})
	expect.NoError(t, os.Chmod(top+"/shims/greet", 0o700))
	t.Setenv("PATH", fmt.Sprintf("%s/shims:%[1]s/ws/bin:%[1]s/missing:/usr/bin:/bin", top))
	warnings := func(sh *Shell) string { return strings.Join(sh.Status().Warnings, "\n") }

	closed := open(t, Options{Workspace: top + "/ws"})
	refused(t, closed, "greet")
	if got := warnings(closed); !strings.Contains(got, "on PATH: "+top+"/shims. ") {
		t.Errorf("the warnings are %q", got)
	}
	opened := open(t, Options{Workspace: top + "/ws", ReadPaths: []string{top + "/shims"}})
	wantOutput(t, opened, "greet", "hello\n")
	if got := warnings(opened); strings.Contains(got, "PATH") {
		t.Errorf("the warnings are %q", got)
	}
}

func TestGitWorks(t *testing.T) {
	sh := open(t, Options{ReadPaths: []string{filepath.Dir(filepath.Dir(testenv.Program(t, "git")))}})
	wantOutput(t, sh, "git init -q -b main && touch a b && git add a && git -c user.name=a -c user.email=a@example.com commit -qm a && git status -s", "?? b\n")
}

func TestGoBuildWorks(t *testing.T) {
	if testing.Short() {
		t.Skip("compiles Go's runtime")
	}
	t.Parallel()
	goroot, err := exec.Command(testenv.Program(t, "go"), "env", "GOROOT").Output()
	expect.NoError(t, err)
	toolchain := strings.TrimSpace(string(goroot))
	dir := tooltest.Folder(t, map[string]string{"go.mod": "module hello\n", "main.go": `package main; func main() { println("hello") }`})
	sh := open(t, Options{Workspace: dir, ReadPaths: []string{toolchain}, Timeout: 8 * time.Minute})
	wantOutput(t, sh, toolchain+"/bin/go build && ./hello", "hello\n")
}

// Root passes checks that others fail, and the reverse, so root runs every test again as nobody.
func TestAsAnOrdinaryUser(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("this is an ordinary user already")
	}
	t.Parallel()
	const nobody = 65534
	home, err := os.MkdirTemp("", "nobody")
	expect.NoError(t, err)
	defer os.RemoveAll(home)
	expect.NoError(t, os.Chown(home, nobody, nobody))
	syscall.ForkLock.Lock() // a child forked meanwhile would keep the file busy
	err = os.WriteFile(home+"/test", []byte(tooltest.Content(testBinary(t))), 0o755)
	syscall.ForkLock.Unlock()
	expect.NoError(t, err)

	cmd := exec.Command(home+"/test", "-test.v", fmt.Sprint("-test.short=", testing.Short()))
	cmd.Dir, cmd.Env = home, append(os.Environ(), "HOME="+home)
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	output, err := cmd.CombinedOutput()
	t.Logf("%s", output)
	expect.NoError(t, err)
}
