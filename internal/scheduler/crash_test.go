package scheduler_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/heddle/heddle/internal/scheduler"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/schedule"
	"github.com/heddle/heddle/store/sqlite"
)

const childStore = "HEDDLE_SCHEDULE_TEST_STORE"

// runChild adds two jobs, and hangs in the first after it has printed the key.
func runChild(path string) {
	ctx := context.Background()
	store, err := sqlite.Open(ctx, path, sqlite.Options{})
	if err != nil {
		log.Fatal(err)
	}
	s := scheduler.New(scheduler.Config{Store: store, Lease: time.Second, Run: func(_ context.Context, _ schedule.Spec, key string) error {
		fmt.Println(key)
		select {}
	}})
	for _, spec := range []schedule.Spec{after("later", 24*time.Hour), after("now", time.Millisecond)} {
		if _, err := s.Add(ctx, spec); err != nil {
			log.Fatal(err)
		}
	}
	_, _ = io.Copy(io.Discard, os.Stdin) // ends if the test dies first
	os.Exit(1)
}

func TestJobsSurviveAKilledProcess(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	path := filepath.Join(t.TempDir(), "heddle.db")
	child := exec.CommandContext(ctx, os.Args[0])
	child.Env, child.Stderr = append(os.Environ(), childStore+"="+path), os.Stderr
	_, err := child.StdinPipe()
	expect.NoError(t, err)
	out, err := child.StdoutPipe()
	expect.NoError(t, err)
	expect.NoError(t, child.Start())
	key, err := bufio.NewReader(out).ReadString('\n')
	expect.NoError(t, err)
	expect.NoError(t, child.Process.Kill())
	_ = child.Wait() // it reports the kill

	store, err := sqlite.Open(ctx, path, sqlite.Options{})
	expect.NoError(t, err)
	defer store.Close()
	keys := make(chan string, 10)
	s := open(t, scheduler.Config{Store: store, Run: func(_ context.Context, _ schedule.Spec, key string) error {
		keys <- key
		return nil
	}})
	select {
	case again := <-keys:
		expect.Equal(t, again, strings.TrimSpace(key))
	case <-ctx.Done():
		t.Fatal("the firing was not tried again")
	}
	expect.NoError(t, s.Close(ctx))
	expect.Equal(t, []schedule.State{get(t, s, "now").State, get(t, s, "later").State}, []schedule.State{schedule.Succeeded, schedule.Pending})
	expect.Equal(t, len(keys), 0)
}
