package sqlite

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/journal"
)

var small, large = bytes.Repeat([]byte("s"), 200), bytes.Repeat([]byte("l"), 2100)

// stepper appends what one step of a run with one tool call does.
type stepper struct {
	journal.Writer
	seq int64
}

func newStepper(t testing.TB, s *Store, session string) *stepper {
	return &stepper{Writer: acquire(t, s, createSession(t, s, session))}
}

func (w *stepper) step(t testing.TB) error {
	status := journal.Status{Phase: journal.Active, Run: "run_0123456789", Title: "Find the bug in the parser", UpdatedAt: time.Now()}
	for _, records := range [][]journal.Record{
		{{Data: small}, {Data: small, Keys: []string{fmt.Sprint("step:", w.seq)}}, {Data: small}},
		{{Data: large, Keys: []string{fmt.Sprint("ref:", w.seq)}}, {Data: small}},
	} {
		for i := range records {
			w.seq++
			records[i].Seq = w.seq
		}
		if err := w.Append(t.Context(), journal.Commit{Records: records, Status: status}); err != nil {
			return err
		}
	}
	return nil
}

func BenchmarkStep(b *testing.B) {
	for _, sessions := range []int{1, 100} {
		b.Run(fmt.Sprint("sessions=", sessions), func(b *testing.B) {
			s := open(b, tempPath(b))
			var steppers []*stepper
			for i := range sessions {
				steppers = append(steppers, newStepper(b, s, fmt.Sprint(i)))
			}
			var steps atomic.Int64
			var all sync.WaitGroup
			b.ResetTimer()
			defer reportCPU(b)()
			for _, w := range steppers {
				all.Go(func() {
					for steps.Add(1) <= int64(b.N) {
						if err := w.step(b); err != nil {
							b.Error(err)
						}
					}
				})
			}
			all.Wait()
		})
	}
}

// addSessions adds n sessions, each with the same records, far faster than n syncs would.
func addSessions(t testing.TB, s *Store, n int, records ...journal.Record) {
	expect.NoError(t, s.write(t.Context(), func(c *conn) error {
		for i := range n {
			head := journal.Head{ID: named(fmt.Sprint("bulk", i)), CreatedAt: time.Now(), Status: journal.Status{Phase: journal.Idle, Title: "A title"}}
			if err := c.create(head, records); err != nil {
				return err
			}
		}
		return nil
	}))
}

func BenchmarkList(b *testing.B) {
	for _, sessions := range []int{1_000, 100_000} {
		s := open(b, tempPath(b))
		addSessions(b, s, sessions)
		_, middle, err := s.List(b.Context(), journal.Query{Agent: "agent", Limit: sessions / 2})
		expect.NoError(b, err)
		for _, page := range []struct {
			name  string
			query journal.Query
		}{{"first", journal.Query{}}, {"middle", journal.Query{Cursor: middle}}, {"unfinished", journal.Query{Unfinished: true}}} {
			b.Run(fmt.Sprintf("%s/sessions=%d", page.name, sessions), func(b *testing.B) {
				page.query.Agent, page.query.Limit = "agent", 50
				defer reportCPU(b)()
				for range b.N {
					_, _, err := s.List(b.Context(), page.query)
					expect.NoError(b, err)
				}
			})
		}
	}
}

// BenchmarkLookups is a Head, a Find, a Snapshot and a Read of the last 50 records.
func BenchmarkLookups(b *testing.B) {
	for _, length := range []int64{1_000, 100_000} {
		s := open(b, tempPath(b))
		id := createSession(b, s, "s")
		commit := journal.Commit{Snapshot: large}
		for seq := range length {
			commit.Records = append(commit.Records, journal.Record{Seq: seq + 1, Data: small, Keys: []string{fmt.Sprint(seq)}})
		}
		expect.NoError(b, acquire(b, s, id).Append(b.Context(), commit))
		b.Run(fmt.Sprint("records=", length), func(b *testing.B) {
			defer reportCPU(b)()
			for range b.N {
				_, err := s.Head(b.Context(), id)
				expect.NoError(b, err)
				_, err = s.Find(b.Context(), id, "500")
				expect.NoError(b, err)
				_, err = s.Snapshot(b.Context(), id)
				expect.NoError(b, err)
				_, err = s.Read(b.Context(), id, length-50, 50)
				expect.NoError(b, err)
			}
		})
	}
}

func BenchmarkDelete(b *testing.B) {
	for _, megabytes := range []int{1, 100} {
		s := open(b, tempPath(b))
		addSessions(b, s, megabytes*25, slices.Repeat([]journal.Record{{Data: small}, {Data: small}, {Data: large}}, 10)...)
		b.Run(fmt.Sprint("megabytes=", megabytes), func(b *testing.B) {
			defer reportCPU(b)()
			for range b.N {
				expect.NoError(b, s.Delete(b.Context(), createSession(b, s, "s"), false))
			}
		})
	}
}

// BenchmarkStepFloor writes and syncs a step's bytes in a plain file.
func BenchmarkStepFloor(b *testing.B) {
	file, err := os.Create(tempPath(b))
	expect.NoError(b, err)
	defer file.Close()
	commits := [][]byte{slices.Concat(small, small, small), slices.Concat(large, small)}
	defer reportCPU(b)()
	for range b.N {
		for _, commit := range commits {
			_, err := file.Write(commit)
			expect.NoError(b, errors.Join(err, file.Sync()))
		}
	}
}

func BenchmarkStepBesideSnapshot(b *testing.B) {
	w := newStepper(b, open(b, tempPath(b)), "s")
	expect.NoError(b, w.Append(b.Context(), journal.Commit{Snapshot: make([]byte, 1<<20)}))
	b.ResetTimer()
	defer reportCPU(b)()
	for range b.N {
		expect.NoError(b, w.step(b))
	}
}
