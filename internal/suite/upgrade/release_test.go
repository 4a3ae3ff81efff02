//go:build unix

package upgrade_test

import (
	"archive/zip"
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/internal/testkit/testenv"
)

const (
	// releaseCommit is version 1.0.0.
	releaseCommit = "4ba4d7eb14f64275956cd6407b12f15db3bdb516"
	repository    = "../../.."
)

// releasedBinary returns the path of the 1.0 binary.
func releasedBinary(t *testing.T) string {
	t.Helper()
	if err := exec.Command(testenv.Program(t, "git"), "-C", repository, "cat-file", "-e", releaseCommit).Run(); err != nil {
		testenv.Missing(t, "the history of this checkout lacks version 1.0, commit %s: %v", releaseCommit, err)
	}
	path, err := buildRelease()
	expect.NoError(t, err)
	return path
}

// buildRelease keeps the binary in the user's cache folder, since its commit never changes.
var buildRelease = sync.OnceValues(func() (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	path := filepath.Join(cache, "heddle-tests", releaseCommit, "heddle")
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return "", err
	}
	source, err := os.MkdirTemp(filepath.Dir(path), "source-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(source)
	if err := extractRelease(source); err != nil {
		return "", fmt.Errorf("extracting version 1.0: %w", err)
	}
	build := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", "heddle", "./cmd/heddle")
	build.Dir, build.Env = source, append(os.Environ(), "GOWORK=off")
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building version 1.0: %w\n%s", err, output)
	}
	// With a rename, tests in another process never see half a binary.
	return path, os.Rename(filepath.Join(source, "heddle"), path)
})

func extractRelease(folder string) error {
	archive, err := exec.Command("git", "-C", repository, "archive", "--format=zip", "-0", releaseCommit).Output()
	if err != nil {
		return err
	}
	files, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
	if err != nil {
		return err
	}
	return os.CopyFS(folder, files)
}
