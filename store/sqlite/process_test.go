package sqlite

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"testing"

	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/journal"
)

// roleVariable makes the test binary play a role on the store named by its argument.
const roleVariable = "HEDDLE_SQLITE_TEST_ROLE"

var roles = map[string]func(path string) error{
	"append": appendForever,
	"join": func(path string) error {
		fmt.Println("ready")
		_, _ = io.ReadAll(os.Stdin)
		s, err := Open(context.Background(), path, Options{})
		if err != nil {
			return err
		}
		return errors.Join(s.Create(context.Background(), journal.Head{ID: named(fmt.Sprint(os.Getpid()))}, nil), s.Close())
	},
}

func runRole(role, path string) int {
	fmt.Println(roles[role](path))
	return 0
}

// appendForever prints the number of each record that is acknowledged.
func appendForever(path string) error {
	ctx := context.Background()
	s, err := Open(ctx, path, Options{})
	if err != nil {
		return err
	}
	w, err := s.Acquire(ctx, named("s"))
	if err != nil {
		return err
	}
	head, err := s.Head(ctx, named("s"))
	for seq := head.Seq + 2; err == nil; seq += 2 {
		if err = w.Append(ctx, journal.Commit{Records: []journal.Record{{Seq: seq - 1, Data: large}, {Seq: seq, Data: small}}}); err == nil {
			fmt.Println(seq)
		}
	}
	return err
}

type process struct {
	*exec.Cmd
	input  io.Closer
	output *bufio.Scanner
}

func start(t *testing.T, role, path string) process {
	t.Helper()
	program, err := os.Executable()
	expect.NoError(t, err)
	cmd := exec.CommandContext(t.Context(), program, path)
	cmd.Env, cmd.Stderr = append(os.Environ(), roleVariable+"="+role), os.Stderr
	input, err := cmd.StdinPipe()
	expect.NoError(t, err)
	output, err := cmd.StdoutPipe()
	expect.NoError(t, err)
	expect.NoError(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	return process{cmd, input, bufio.NewScanner(output)}
}

func (p process) line() string {
	p.output.Scan()
	return p.output.Text()
}

func TestProcessesOpenANewFileAtOnce(t *testing.T) {
	path := tempPath(t)
	var all []process
	for range 6 {
		p := start(t, "join", path)
		p.line()
		all = append(all, p)
	}
	for _, p := range all {
		expect.NoError(t, p.input.Close())
	}
	for _, p := range all {
		if result := p.line(); result != "<nil>" {
			t.Error(result)
		}
	}
	heads, _, err := open(t, path).List(t.Context(), journal.Query{Agent: "agent", Limit: 10})
	expect.NoError(t, err)
	if len(heads) != len(all) {
		t.Errorf("%d processes created %d sessions", len(all), len(heads))
	}
}

func TestKilledWriterFreesItsLeaseAndLosesNothing(t *testing.T) {
	path := tempPath(t)
	s := open(t, path)
	id := createSession(t, s, "s")
	for round := range 4 {
		p := start(t, "append", path)
		last := p.line()
		for range 7 * round {
			last = p.line()
		}
		if _, err := s.Acquire(t.Context(), id); !errors.Is(err, journal.ErrLeased) {
			t.Fatalf("Acquire beside a live writer: %v", err)
		}
		expect.NoError(t, p.Process.Kill())
		for p.output.Scan() {
			last = p.output.Text()
		}
		_ = p.Wait()

		expect.NoError(t, acquire(t, s, id).Release())
		acknowledged, err := strconv.ParseInt(last, 10, 64)
		expect.NoError(t, err)
		head, err := s.Head(t.Context(), id)
		expect.NoError(t, err)
		if head.Seq != acknowledged && head.Seq != acknowledged+2 {
			t.Fatalf("%d records were acknowledged and %d are stored", acknowledged, head.Seq)
		}
		wantRecords(t, s, id, int(head.Seq))
	}
}
