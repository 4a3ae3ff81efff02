// Package tooltest helps to test tools without an agent.
package tooltest

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/tool"
)

// Args are the arguments of a call.
type Args map[string]any

// Call returns a call that has the arguments.
func (a Args) Call() *tool.Call {
	arguments, err := json.Marshal(a)
	if err != nil {
		panic(err)
	}
	return &tool.Call{Arguments: arguments}
}

// Text joins the text of a result.
func Text(result tool.Result) string { return (&model.Message{Parts: result.Content}).Text() }

// Run returns the text of a call that must succeed.
func Run(t testing.TB, under tool.Tool, call *tool.Call) string {
	t.Helper()
	result, err := under.Run(t.Context(), call)
	if err != nil || result.IsError {
		t.Fatalf("%s %s: %v %s", under.Name, call.Arguments, err, Text(result))
	}
	return Text(result)
}

// Fails checks that a call gives an error that contains want.
func Fails(t testing.TB, under tool.Tool, call *tool.Call, want string) {
	t.Helper()
	if result, err := under.Run(t.Context(), call); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("%s %s: got %.200q, %v; want an error with %q", under.Name, call.Arguments, Text(result), err, want)
	}
}

// Folder makes a temporary folder that holds the files, and returns its real path.
func Folder(t testing.TB, files map[string]string) string {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	expect.NoError(t, err)
	for name, content := range files {
		path := filepath.Join(dir, name)
		expect.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
		expect.NoError(t, os.WriteFile(path, []byte(content), 0o644))
	}
	return dir
}

// Content returns what a file holds, or "" if it cannot be read.
func Content(elem ...string) string {
	data, _ := os.ReadFile(filepath.Join(elem...))
	return string(data)
}

// Await waits until a condition holds.
func Await(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// Ended reports whether the process is gone or a zombie. It needs Linux's /proc.
func Ended(pid string) bool {
	stat := Content("/proc", strings.TrimSpace(pid), "stat")
	return stat == "" || strings.Contains(stat, ") Z ")
}
