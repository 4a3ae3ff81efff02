package postgres

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/heddle/heddle/journal"
)

// nodeVariable makes the test binary act as a node on the database that it names.
const nodeVariable = "HEDDLE_POSTGRES_TEST_NODE"

// runNode takes the lease on one session, stops for a line of input in the
// middle of a submit to it, and then tries to append.
func runNode(url string) error {
	ctx, id := context.Background(), journal.ID{Agent: "agent", Session: "s"}
	s, err := Open(ctx, url, Options{LeaseTTL: time.Second})
	if err != nil {
		return err
	}
	w, err := s.Acquire(ctx, id)
	if err != nil {
		return err
	}
	wait := sync.OnceFunc(func() {
		fmt.Println("in the transaction")
		bufio.NewScanner(os.Stdin).Scan()
	})
	_, err = s.Submit(ctx, id, "", func(journal.Head, []journal.Entry) ([]byte, error) {
		wait()
		return []byte("frozen"), nil
	})
	if err != nil {
		return err
	}
	return w.Append(ctx, recordAt(1))
}
