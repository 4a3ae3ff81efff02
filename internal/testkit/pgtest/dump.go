package pgtest

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/heddle/heddle/internal/testkit/expect"
)

// Dump returns what pg_dump writes of one of the server's databases.
func (s *Server) Dump(t testing.TB, url string) []byte {
	t.Helper()
	return expect.Value(exec.Command(filepath.Join(s.programs, "pg_dump"), url).Output())(t)
}
