package sqlite

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/journal"
)

// files returns the content of the store's database and log.
func files(t *testing.T, path string) []byte {
	var all []byte
	for _, name := range []string{path, path + "-wal"} {
		data, err := os.ReadFile(name)
		if !os.IsNotExist(err) {
			expect.NoError(t, err)
		}
		all = append(all, data...)
	}
	return all
}

// Rows of many sizes, written in turn, make SQLite move them between pages.
func TestDeleteLeavesNoText(t *testing.T) {
	t.Run("plain", func(t *testing.T) { deleteLeavesNoText(t, "", 40) })
	t.Run("auto_vacuum", func(t *testing.T) { deleteLeavesNoText(t, "PRAGMA auto_vacuum = FULL; VACUUM", 3) })
}

func deleteLeavesNoText(t *testing.T, setup string, sessions int) {
	ctx, path, random := t.Context(), tempPath(t), rand.New(rand.NewPCG(1, 2))
	s := open(t, path)
	execute(t, s, "PRAGMA synchronous = OFF;"+setup)
	secret := func(i int) string { return fmt.Sprintf("secret%03d", i) }
	text := func(i, most int) string { return strings.Repeat(secret(i), 1+random.IntN(most)) }
	var writers []journal.Writer
	for i := range sessions {
		expect.NoError(t, s.Create(ctx, journal.Head{ID: named(secret(i)), Meta: map[string]string{"m": text(i, 5)}}, nil))
		writers = append(writers, acquire(t, s, named(secret(i))))
	}
	seqs := make([]int64, sessions)
	for round := range 15 * sessions {
		i := random.IntN(sessions)
		receipt, err := s.Submit(ctx, named(secret(i)), "", func(journal.Head, []journal.Entry) ([]byte, error) { return []byte(text(i, 50)), nil })
		expect.NoError(t, err)
		seqs[i]++
		expect.NoError(t, writers[i].Append(ctx, journal.Commit{
			Records:  []journal.Record{{Seq: seqs[i], Data: []byte(text(i, 1<<random.IntN(10))), Keys: []string{text(i, 20)}}},
			Status:   journal.Status{Title: text(i, 20), Run: secret(i)},
			Consume:  []int64{receipt.Entry.N},
			Snapshot: []byte(text(i, 1<<random.IntN(11))),
		}))
		_, err = s.PutItem(ctx, journal.Item{Agent: "agent", Owner: secret(i), Key: fmt.Sprint(random.Int(), round, text(i, 9)), Value: []byte(text(i, 50))})
		expect.NoError(t, err)
	}
	for _, i := range random.Perm(sessions) {
		if !bytes.Contains(files(t, path), []byte(secret(i))) {
			t.Fatalf("%s is not in the files before its deletion", secret(i))
		}
		expect.NoError(t, s.Delete(ctx, named(secret(i)), false))
		if n := bytes.Count(files(t, path), []byte(secret(i))); n > 0 {
			t.Errorf("%s is in the files %d times after its deletion", secret(i), n)
		}
	}
	checkIntegrity(t, s)
}

func TestDeleteSparesConcurrentWriters(t *testing.T) {
	path := tempPath(t)
	stores := []*Store{open(t, path), open(t, path)}
	var all sync.WaitGroup
	for i := range 8 {
		s := stores[i%2]
		kept := newStepper(t, s, fmt.Sprint("kept", i))
		all.Go(func() {
			for range 5 {
				doomed := journal.Head{ID: named(fmt.Sprint("doomed", i))}
				err := errors.Join(s.Create(t.Context(), doomed, []journal.Record{{Seq: 1, Data: large}}), kept.step(t))
				if err = errors.Join(err, s.Delete(t.Context(), doomed.ID, false)); err != nil {
					t.Error(err)
				}
			}
		})
	}
	all.Wait()
	checkIntegrity(t, stores[0])
	for i := range 8 {
		wantRecords(t, stores[0], named(fmt.Sprint("kept", i)), 25)
	}
	if bytes.Contains(files(t, path), []byte("doomed")) {
		t.Error("a deleted session's id is in the files")
	}
}
