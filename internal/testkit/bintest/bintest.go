// Package bintest runs the real heddle binary in tests.
//
//	func TestMain(m *testing.M) { os.Exit(bintest.Main(m)) }
//
//	project := bintest.NewProject(t)
//	project.Write("agent.yaml", "model: ...")
//	out := project.Run("run", "-c", "agent.yaml", "hello").Expect(0)
package bintest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"testing"
)

// folder holds the binary while [Main] runs.
var folder string

// Main runs the tests, and then removes the binary. Call it from TestMain.
func Main(m *testing.M) int {
	var err error
	if folder, err = os.MkdirTemp("", "heddle-bintest-"); err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	defer os.RemoveAll(folder)
	return m.Run()
}

// Path returns the binary, which the first call builds.
func Path(t testing.TB) string {
	t.Helper()
	if folder == "" {
		t.Fatal("TestMain must call bintest.Main")
	}
	path, err := build()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// source is the test's package folder, inside the module, whatever the test later changes to.
var source, _ = os.Getwd()

var build = sync.OnceValues(func() (string, error) {
	path := filepath.Join(folder, "heddle")
	if runtime.GOOS == "windows" {
		path += ".exe"
	}
	// Without debug data the link takes half as long.
	cmd := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", path, "github.com/heddle/heddle/cmd/heddle")
	cmd.Dir = source
	if output, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building heddle: %w\n%s", err, output)
	}
	return path, nil
})
