//go:build unix

package shell

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/internal/testkit/testenv"
	"github.com/heddle/heddle/internal/testkit/tooltest"
	"github.com/heddle/heddle/tool"
)

// roles are what the test binary does in place of testing, when ROLE names one.
var roles = map[string]func(args []string) error{
	"host without Init": func([]string) error {
		sh, err := New(Options{Policy: tool.Always(tool.Allow)})
		if err != nil {
			return err
		}
		ctx, call := context.Background(), calling("echo ran$ROLE")
		permission, _ := sh.Tool().Policy(ctx, call)
		result, err := sh.Tool().Run(ctx, call)
		fmt.Print(permission, "\n", sh.Tool().Preview(ctx, call), "\n", tooltest.Text(result), sh.Status())
		return err
	},
}

func TestMain(m *testing.M) {
	name := os.Getenv("ROLE")
	if name != "host without Init" {
		Init()
	}
	if name == "" {
		os.Exit(m.Run())
	}
	if err := roles[name](os.Args[1:]); err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
}

func testBinary(t *testing.T) string {
	t.Helper()
	path, err := os.Executable()
	expect.NoError(t, err)
	return path
}

func playing(t *testing.T, role string, args ...string) *exec.Cmd {
	t.Helper()
	cmd := exec.Command(testBinary(t), args...)
	cmd.Env = append(os.Environ(), "ROLE="+role)
	return cmd
}

func calling(command string) *tool.Call { return tooltest.Args{"command": command}.Call() }

// open returns a shell, in a new workspace unless the options name one.
func open(t *testing.T, options Options) *Shell {
	t.Helper()
	if options.Workspace == "" {
		options.Workspace = t.TempDir()
	}
	sh, err := New(options)
	expect.NoError(t, err)
	if !options.DisableSandbox && sh.unconfined != nil {
		if strings.Contains(sh.unconfined.Error(), "trial") {
			t.Fatal(sh.unconfined)
		}
		testenv.Missing(t, "there is no sandbox, because %v", sh.unconfined)
	}
	return sh
}

func eitherWay(t *testing.T, test func(*testing.T, Options)) {
	t.Run("sandbox", func(t *testing.T) { test(t, Options{}) })
	t.Run("no sandbox", func(t *testing.T) { test(t, Options{DisableSandbox: true}) })
}

func wantOutput(t *testing.T, sh *Shell, command, want string) {
	t.Helper()
	if got := tooltest.Run(t, sh.Tool(), calling(command)); got != want {
		t.Errorf("%s: got %q, want %q", command, got, want)
	}
}

func TestResults(t *testing.T) {
	eitherWay(t, func(t *testing.T, options Options) {
		sh := open(t, options)
		wantOutput(t, sh, "pwd", sh.options.Workspace+"\n")
		wantOutput(t, sh, "echo a; printf b >/dev/stderr; exit 3", "a\nb\n[exit status 3]")
		wantOutput(t, sh, "cat; test -c /dev/stdin", "[No output.]")
		tooltest.Fails(t, sh.Tool(), calling(" "), "empty")
		options.MaxOutputBytes = 8
		wantOutput(t, open(t, options), "seq 100000", "1\n2\n\n[Output cut: 588887 bytes are left out here. The limit is 8 bytes.]\n000\n")
	})
}

func TestACommandSeesTheAgentsEnvironmentAndNotTheHosts(t *testing.T) {
	for _, name := range []string{"HOST_ONLY", "PASSED", "BOTH", "KEY", "LC_SECRET"} {
		t.Setenv(name, "host")
	}
	eitherWay(t, func(t *testing.T, options Options) {
		options.PassEnv, options.HideEnv = []string{"PASSED", "BOTH", "KEY"}, []string{"KEY"}
		call := calling(`echo "$AGENT,$PASSED,$BOTH,$HOST_ONLY$KEY$LC_SECRET,$PATH"`)
		call.Env = map[string]string{"AGENT": "a\n$b\xff", "BOTH": "agent", "KEY": "agent"}
		if got := tooltest.Run(t, open(t, options).Tool(), call); got != "a\n$b\xff,host,agent,,"+os.Getenv("PATH")+"\n" {
			t.Errorf("got %q", got)
		}
	})
}

func TestHomeAndTempArePrivateAndRemoved(t *testing.T) {
	eitherWay(t, func(t *testing.T, options Options) {
		got := tooltest.Run(t, open(t, options).Tool(), calling(`mkdir ~/d && touch ~/d/f "$TMPDIR/f" && chmod 500 ~/d && echo ~ $TMPDIR`))
		folders := strings.Fields(got)
		if len(folders) != 2 || exists(folders[0]) || exists(folders[1]) {
			t.Errorf("got %q, want two folders that are gone", got)
		}
	})
}

func TestPolicy(t *testing.T) {
	eitherWay(t, func(t *testing.T, options Options) {
		for want, policy := range map[tool.Permission]tool.Policy{tool.Confirm: nil, tool.Allow: tool.Always(tool.Allow)} {
			options.Policy = policy
			made := open(t, options).Tool()
			if got, err := made.Policy(t.Context(), calling("ls")); got != want || err != nil {
				t.Errorf("got %s, %v; want %s", got, err, want)
			}
			if got := made.Preview(t.Context(), calling("ls -l")); !strings.HasSuffix(got, "ls -l") {
				t.Errorf("preview: %q", got)
			}
		}
	})
}

func TestWithNoSandboxAvailableItAsksFirst(t *testing.T) {
	got, err := playing(t, "host without Init").Output()
	const want = "confirm\n# This runs without a sandbox.\necho ran$ROLE\nran\n{false [Commands have no sandbox, because "
	if err != nil || !strings.HasPrefix(string(got), want) {
		t.Errorf("got %q, %v", got, err)
	}
}
