package config_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/config"
	"github.com/heddle/heddle/toolkit/shell"
)

const minimal = "model: ollama/m\n"

func TestMain(m *testing.M) {
	shell.Init()
	os.Exit(m.Run())
}

// project writes files to a new current folder, and gives the test its own HEDDLE_HOME.
func project(t testing.TB, files map[string]string) string {
	t.Helper()
	t.Setenv("HEDDLE_HOME", filepath.Join(t.TempDir(), "home"))
	dir := filepath.Join(t.TempDir(), "my project 项目")
	must(t, os.Mkdir(dir, 0o755))
	t.Chdir(dir)
	for name, text := range files {
		write(t, name, text)
	}
	return dir
}

func write(t testing.TB, name, text string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(name), 0o755))
	must(t, os.WriteFile(name, []byte(text), 0o644))
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// load writes agent.yaml to the current folder and loads it.
func load(t *testing.T, text string, o config.Overrides) *config.File {
	t.Helper()
	write(t, "agent.yaml", text)
	file, err := config.Load("agent.yaml", o)
	must(t, err)
	return file
}

func options(t *testing.T, text string) heddle.Options {
	t.Helper()
	options, err := load(t, text, config.Overrides{}).Options()
	must(t, err)
	return options
}

func problems(t *testing.T, text string, o config.Overrides) *config.Error {
	t.Helper()
	write(t, "agent.yaml", text)
	_, err := config.Load("agent.yaml", o)
	failure, ok := errors.AsType[*config.Error](err)
	if !ok {
		t.Fatalf("Load gave %v, want a *config.Error", err)
	}
	return failure
}

func open(t *testing.T, file *config.File, o config.OpenOptions) *config.Runtime {
	t.Helper()
	runtime, err := file.Open(t.Context(), o)
	must(t, err)
	t.Cleanup(func() { must(t, runtime.Close(context.Background())) })
	return runtime
}
