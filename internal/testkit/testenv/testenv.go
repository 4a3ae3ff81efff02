// Package testenv finds what some tests need from the machine. A test skips
// with the reason when its need is not met, or fails if HEDDLE_TEST_ALL is set.
package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// Missing ends a test that cannot run here.
func Missing(t testing.TB, format string, args ...any) {
	t.Helper()
	if os.Getenv("HEDDLE_TEST_ALL") != "" {
		t.Fatalf("HEDDLE_TEST_ALL is set, but "+format, args...)
	}
	t.Skipf(format, args...)
}

// Variable returns an environment variable that should hold what.
func Variable(t testing.TB, name, what string) string {
	t.Helper()
	value := os.Getenv(name)
	if value == "" {
		Missing(t, "%s does not name %s", name, what)
	}
	return value
}

// Data returns a path under the folder of recorded streams and transcripts.
func Data(t testing.TB, elem ...string) string {
	t.Helper()
	root := Variable(t, "HEDDLE_TESTDATA", "the folder of recorded streams and transcripts")
	return filepath.Join(append([]string{root}, elem...)...)
}

// Program returns the path of a program on PATH.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(t, "%s is not on PATH", name)
	}
	return path
}
