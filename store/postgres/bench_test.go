package postgres

import (
	"fmt"
	"testing"

	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/internal/testkit/pgtest"
	"github.com/heddle/heddle/journal"
)

func BenchmarkList(b *testing.B) {
	for _, sessions := range []int{1_000, 100_000} {
		s := open(b, pgtest.URL(b))
		addSessions(b, s, sessions)
		b.Run(fmt.Sprint("page/sessions=", sessions), func(b *testing.B) {
			for b.Loop() {
				_, _, err := s.List(b.Context(), journal.Query{Agent: "agent", Limit: 50})
				expect.NoError(b, err)
			}
		})
		b.Run(fmt.Sprint("orphans/sessions=", sessions), func(b *testing.B) {
			for b.Loop() {
				_, err := s.Orphans(b.Context(), "agent", 100)
				expect.NoError(b, err)
			}
		})
	}
}

func BenchmarkAppend(b *testing.B) {
	for _, length := range []int64{1_000, 100_000} {
		s := open(b, pgtest.URL(b))
		id := createSession(b, s, "s")
		w := acquire(b, s, id)
		seq := int64(0)
		add := func(b *testing.B, n int64, size int) {
			var commit journal.Commit
			for range n {
				seq++
				commit.Records = append(commit.Records, journal.Record{Seq: seq, Keys: []string{fmt.Sprint(seq)}, Data: make([]byte, size)})
			}
			expect.NoError(b, w.Append(b.Context(), commit))
		}
		add(b, length, 100)
		b.Run(fmt.Sprint("read/records=", length), func(b *testing.B) {
			for b.Loop() {
				_, err := s.Read(b.Context(), id, length/2, 50)
				expect.NoError(b, err)
			}
		})
		b.Run(fmt.Sprint("append/records=", length), func(b *testing.B) {
			for b.Loop() {
				add(b, 3, 700)
			}
		})
	}
}
