// Package footprint measures the resident memory that large results and sessions take.
package footprint

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strings"
	"testing"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/internal/testkit/pgtest"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/store/postgres"
	"github.com/heddle/heddle/store/sqlite"
	"github.com/heddle/heddle/tool"
	"github.com/heddle/heddle/toolkit/command"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

func openStore(b *testing.B, kind string) journal.Store {
	switch kind {
	case "sqlite":
		store := expect.Value(sqlite.Open(b.Context(), filepath.Join(b.TempDir(), "db"), sqlite.Options{}))(b)
		b.Cleanup(func() { store.Close() })
		return store
	case "postgres":
		store := expect.Value(postgres.Open(b.Context(), pgtest.URL(b), postgres.Options{}))(b)
		b.Cleanup(func() { store.Close() })
		return store
	}
	return journal.NewMemory()
}

// printing returns an agent, and a function that has it call a shell script as a tool, in the session "s".
func printing(b *testing.B, store, script string, calls int) (agent *heddle.Agent, run func()) {
	printer := expect.Value(command.New(command.Options{Name: "print", Run: []string{"sh", "-c", script}}))(b)
	var turns []heddletest.Turn
	for i := range calls {
		turns = append(turns, heddletest.Reply(heddletest.Call("print", map[string]int{"n": i})))
	}
	agent = expect.Value(heddle.New(heddle.Options{
		Model: heddletest.NewModel(append(turns, heddletest.Say("done"))...), Tools: []tool.Tool{printer}, Store: openStore(b, store),
	}))(b)
	b.Cleanup(func() { _ = agent.Close(b.Context()) }) // the context has ended
	session := expect.Value(agent.Sessions().Open(b.Context(), "s"))(b)
	return agent, func() {
		result := expect.Value(expect.Value(session.Prompt(b.Context(), heddle.Text("go")))(b).Wait(b.Context()))(b)
		expect.Equal(b, result.Text, "done")
	}
}

// growth returns by how many MiB the resident memory rises, at most, during work.
func growth(b *testing.B, work func()) float64 {
	peak := func() (kibibytes float64) {
		_, rest, _ := strings.Cut(string(expect.Value(os.ReadFile("/proc/self/status"))(b)), "VmHWM:")
		expect.Value(fmt.Sscan(rest, &kibibytes))(b)
		return kibibytes / 1024
	}
	runtime.GC() // a second collection empties the pools
	debug.FreeOSMemory()
	expect.NoError(b, os.WriteFile("/proc/self/clear_refs", []byte("5"), 0)) // which resets the peak
	before := peak()
	work()
	return peak() - before
}

// BenchmarkResult reports memory as a multiple of the limit on a result, 64 MiB. It fails above 4.
func BenchmarkResult(b *testing.B) {
	for _, store := range []string{"memory", "sqlite", "postgres"} {
		for _, source := range [][2]string{{"text", "yes 'a line of log output'"}, {"nul", "cat /dev/zero"}} {
			b.Run(store+"/"+source[0], func(b *testing.B) {
				for b.Loop() {
					_, run := printing(b, store, source[1]+" | head -c 70000000", 1)
					times := growth(b, run) / 64
					b.ReportMetric(times, "x-limit")
					if times > 4 {
						b.Errorf("the result took %.1f times the limit", times)
					}
				}
			})
		}
	}
}

// BenchmarkTransfer pipes the export of a session of 200 MB into an import.
func BenchmarkTransfer(b *testing.B) {
	for _, store := range []string{"sqlite", "postgres"} {
		b.Run(store, func(b *testing.B) {
			agent, run := printing(b, store, "yes 'a line of log output' | head -c 4000000", 50)
			run()
			session := expect.Value(agent.Sessions().Get(b.Context(), "s"))(b)
			for i := 0; b.Loop(); i++ {
				b.ReportMetric(growth(b, func() {
					from, to := io.Pipe()
					go func() { to.CloseWithError(session.Export(b.Context(), to)) }()
					expect.Value(agent.Sessions().Import(b.Context(), from, fmt.Sprint("copy", i)))(b)
				}), "MiB")
			}
		})
	}
}
