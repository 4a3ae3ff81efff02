//go:build linux

package process

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/internal/testkit/tooltest"
)

// parentVariable tells a copy of the test binary that it is the parent under test.
const parentVariable = "PROCESS_TEST_PARENT"

// parent returns a copy of the test binary that runs this test alone, in dir.
func parent(t *testing.T, dir string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Dir, cmd.Env = dir, append(os.Environ(), parentVariable+"=1")
	return cmd
}

func TestGroupDiesWithItsParent(t *testing.T) {
	if os.Getenv(parentVariable) != "" {
		options := Options{Stdout: io.Discard, KeepBackground: true}
		expect.NoError(t, Run(t.Context(), exec.Command("sh", "-c", "sleep 60 >/dev/null 2>&1 & echo $! >finished"), options))
		// Reading much input keeps the child busy until it is tethered.
		cmd := exec.Command("sh", "-c", "trap '' TERM HUP IO; cat; sleep 60 & echo $! >grandchild; echo $$ >child; wait")
		cmd.Stdin = strings.NewReader(strings.Repeat("x", 1<<20))
		expect.NoError(t, Run(t.Context(), cmd, options))
		return
	}
	dir := t.TempDir()
	cmd := parent(t, dir)
	expect.NoError(t, cmd.Start())
	tooltest.Await(t, "the child starts", func() bool { return tooltest.Content(dir, "child") != "" })
	expect.NoError(t, cmd.Process.Kill())
	_ = cmd.Wait() // it reports the kill
	for _, name := range []string{"child", "grandchild"} {
		tooltest.Await(t, "the "+name+" ends", func() bool { return tooltest.Ended(tooltest.Content(dir, name)) })
	}
	kept := strings.TrimSpace(tooltest.Content(dir, "finished"))
	expect.Equal(t, tooltest.Ended(kept), false, "the background child of a finished program has ended")
	expect.NoError(t, exec.Command("sh", "-c", "kill "+kept).Run())
}

func TestStartWaitsForDescriptors(t *testing.T) {
	if os.Getenv(parentVariable) == "" {
		if output, err := parent(t, t.TempDir()).CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, output)
		}
		return
	}
	expect.NoError(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 40, Max: 40}))
	var held []*os.File
	for file, err := os.Open(os.DevNull); err == nil; file, err = os.Open(os.DevNull) {
		held = append(held, file)
	}
	go func() { // One at a time, so that the start fails at each of its steps.
		for _, file := range held {
			time.Sleep(30 * time.Millisecond)
			file.Close()
		}
	}()
	cmd, output := exec.Command("cat"), &Output{Head: 100}
	cmd.Stdin = strings.NewReader("once")
	expect.NoError(t, Run(t.Context(), cmd, Options{Stdout: output, Stderr: io.Discard}))
	expect.Equal(t, output.String(), "once")
}

func TestTheWaitForDescriptorsEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		exhausted, began := func() error { return syscall.EMFILE }, time.Now()
		expect.Equal(t, errors.Is(awaitDescriptors(t.Context(), exhausted), syscall.EMFILE), true)
		expect.Equal(t, time.Since(began).Truncate(2*time.Second), descriptorWait)

		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		expect.Equal(t, errors.Is(awaitDescriptors(ctx, exhausted), context.DeadlineExceeded), true)
	})
}
