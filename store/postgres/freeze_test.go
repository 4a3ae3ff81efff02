//go:build unix

package postgres

import (
	"bufio"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/internal/testkit/pgtest"
	"github.com/heddle/heddle/journal"
)

func TestFrozenNodeBlocksNobodyAndAppendsNothing(t *testing.T) {
	ctx, url := t.Context(), pgtest.URL(t)
	s := open(t, url)
	id := createSession(t, s, "s")

	program, err := os.Executable()
	expect.NoError(t, err)
	node := exec.CommandContext(ctx, program)
	node.Env = append(os.Environ(), nodeVariable+"="+url)
	input, err := node.StdinPipe()
	expect.NoError(t, err)
	pipe, err := node.StdoutPipe()
	expect.NoError(t, err)
	expect.NoError(t, node.Start())
	t.Cleanup(func() { _ = node.Wait() })
	output := bufio.NewScanner(pipe)
	if output.Scan(); output.Text() != "in the transaction" {
		t.Fatal(output.Text())
	}
	expect.NoError(t, node.Process.Signal(syscall.SIGSTOP))

	// The node froze with the session's row locked.
	_, err = s.Submit(ctx, id, "", admitAll)
	expect.NoError(t, err)
	expect.Eventually(t, "the lease to expire", func() bool {
		orphans, err := s.Orphans(ctx, "agent", 1)
		expect.NoError(t, err)
		return len(orphans) == 1
	})

	expect.NoError(t, node.Process.Signal(syscall.SIGCONT))
	expect.NoError(t, input.Close())
	if output.Scan(); output.Text() != journal.ErrFenced.Error() {
		t.Errorf("the node's append gave %s", output.Text())
	}
	head, entries, err := s.Inbox(ctx, id)
	expect.NoError(t, err)
	if head.Seq != 0 || len(entries) != 2 || string(entries[1].Data) != "frozen" {
		t.Errorf("got %d records and entries %+v, want no record, and the node's entry once and last", head.Seq, entries)
	}
}
