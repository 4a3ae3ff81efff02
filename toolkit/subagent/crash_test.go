package subagent_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/internal/testkit/plugintest"
	"github.com/heddle/heddle/store/sqlite"
	"github.com/heddle/heddle/tool"
)

const folderVariable = "HEDDLE_TEST_VICTIM_FOLDER"

// durableFamily has a child that calls first, second and third. Each notes its
// name in a file, and second then calls during.
func durableFamily(t *testing.T, folder string, during func()) *family {
	store, err := sqlite.Open(t.Context(), filepath.Join(folder, "heddle.db"), sqlite.Options{})
	expect.NoError(t, err)
	t.Cleanup(func() { store.Close() })
	f := newFamily(t, calls("first"), calls("second"), calls("third"))
	f.parentOpts.Store, f.childOpts.Store = store, store
	for _, name := range []string{"first", "second", "third"} {
		f.childOpts.Tools = append(f.childOpts.Tools, tool.New(name, "", func(context.Context, *tool.Call, struct{}) (string, error) {
			err := os.WriteFile(filepath.Join(folder, "effects"), []byte(effects(folder)+name+" "), 0o600)
			if name == "second" {
				during()
			}
			return name + " done", err
		}))
	}
	return f.start()
}

func effects(folder string) string {
	data, _ := os.ReadFile(filepath.Join(folder, "effects")) // there may be none yet
	return string(data)
}

func TestAKillWhileTheChildRunsRepeatsNoCall(t *testing.T) {
	if folder := os.Getenv(folderVariable); folder != "" {
		durableFamily(t, folder, func() {
			fmt.Println("ready")
			_, _ = io.Copy(io.Discard, os.Stdin) // until the kill
		}).run()
		return
	}
	for _, recovers := range []string{"parent", "both"} {
		folder := t.TempDir()
		victim := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		victim.Env = append(os.Environ(), folderVariable+"="+folder)
		_, err := victim.StdinPipe()
		expect.NoError(t, err)
		out, err := victim.StdoutPipe()
		expect.NoError(t, err)
		expect.NoError(t, victim.Start())
		if line, err := bufio.NewReader(out).ReadString('\n'); line != "ready\n" {
			t.Fatalf("the process said %q, %v", line, err)
		}
		expect.NoError(t, victim.Process.Kill())
		_ = victim.Wait() // it reports the kill

		f := durableFamily(t, folder, func() {})
		if recovers == "both" {
			expect.NoError(t, f.child.Recover(t.Context()))
			f.childResult()
		}
		expect.NoError(t, f.parent.Recover(t.Context()))
		plugintest.AwaitIdle(t, f.session)
		f.expect(f.resume(), "third done", 0, 2040)
		if got := effects(folder); got != "first second third " {
			t.Fatalf("when %s recovered, the calls were %q", recovers, got)
		}
	}
}
