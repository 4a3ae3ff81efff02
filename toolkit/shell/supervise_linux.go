package shell

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

const lifelineFD = 3

// supervise runs the command, then kills all that it started and exits with its
// status. A process group would miss children that leave it, as timeout and
// setsid do; a subreaper inherits every orphan. It returns only an error.
func supervise(scratch string) error {
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("becoming a subreaper: %w", err)
	}
	syscall.CloseOnExec(lifelineFD)
	abandoned := make(chan struct{})
	go func() {
		_, _ = io.Copy(io.Discard, os.NewFile(lifelineFD, "lifeline")) // any end means the same
		close(abandoned)
	}()
	childEnded := make(chan os.Signal, 1)
	signal.Notify(childEnded, syscall.SIGCHLD)

	shell, err := syscall.ForkExec(self, []string{confinerName}, &syscall.ProcAttr{Env: os.Environ(), Files: []uintptr{0, 1, 2}})
	if err != nil {
		return err
	}
	status := awaitShell(shell, childEnded, abandoned)
	killDescendants()
	removeScratch(scratch)
	syscall.Exit(status)
	return nil
}

// awaitShell reaps children until the shell is among them, and returns its status as a shell would.
func awaitShell(shell int, childEnded <-chan os.Signal, abandoned <-chan struct{}) int {
	const signalBase = 128
	for {
		var status syscall.WaitStatus
		pid, _ := syscall.Wait4(-1, &status, syscall.WNOHANG, nil) // it cannot fail while the shell is our child
		switch {
		case pid == shell && status.Signaled():
			return signalBase + int(status.Signal())
		case pid == shell:
			return status.ExitStatus()
		case pid > 0:
			continue
		}
		select {
		case <-childEnded:
		case <-abandoned:
			return signalBase + int(syscall.SIGKILL)
		}
	}
}

// killDescendants kills our children until there are none: each that dies leaves us its own.
func killDescendants() {
	for {
		if _, err := syscall.Wait4(-1, nil, syscall.WNOHANG, nil); errors.Is(err, syscall.ECHILD) {
			return
		}
		doomed := children()
		for _, pid := range doomed {
			_ = syscall.Kill(pid, syscall.SIGKILL) // the id is ours until we reap it
		}
		for _, pid := range doomed {
			_, _ = syscall.Wait4(pid, nil, 0, nil) // if interrupted, the next round has it
		}
	}
}

func children() (pids []int) {
	parent := strconv.Itoa(os.Getpid())
	entries, _ := os.ReadDir("/proc") // we were started through it
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		// The line is "pid (name) state parent …", and the name may hold anything.
		stat, _ := os.ReadFile("/proc/" + entry.Name() + "/stat")
		if fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:]); len(fields) > 1 && string(fields[1]) == parent {
			pids = append(pids, pid)
		}
	}
	return pids
}
