package config_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/config"
	"github.com/heddle/heddle/internal/testkit/apitest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/internal/testkit/pgtest"
	"github.com/heddle/heddle/toolkit/shell"
)

const minimal = "model: ollama/m\n"

func TestMain(m *testing.M) {
	shell.Init()
	os.Exit(pgtest.Main(m))
}

// project writes files to a new current folder, and gives the test its own HEDDLE_HOME.
func project(t testing.TB, files map[string]string) string {
	t.Helper()
	t.Setenv("HEDDLE_HOME", filepath.Join(t.TempDir(), "home"))
	dir := filepath.Join(t.TempDir(), "my project 项目")
	expect.NoError(t, os.Mkdir(dir, 0o755))
	t.Chdir(dir)
	for name, text := range files {
		write(t, name, text)
	}
	return dir
}

func write(t testing.TB, name, text string) {
	t.Helper()
	if _, err := os.Stat("helpers_test.go"); err == nil && !filepath.IsAbs(name) {
		t.Fatalf("%s would be written among the source: call project first", name)
	}
	expect.NoError(t, os.MkdirAll(filepath.Dir(name), 0o755))
	expect.NoError(t, os.WriteFile(name, []byte(text), 0o644))
}

// load writes agent.yaml to the current folder and loads it.
func load(t *testing.T, text string, o config.Overrides) *config.File {
	t.Helper()
	write(t, "agent.yaml", text)
	file, err := config.Load("agent.yaml", o)
	expect.NoError(t, err)
	return file
}

func options(t *testing.T, text string) heddle.Options {
	t.Helper()
	options, err := load(t, text, config.Overrides{}).Options()
	expect.NoError(t, err)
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
	expect.NoError(t, err)
	t.Cleanup(func() { expect.NoError(t, runtime.Close(context.Background())) })
	return runtime
}

func toolNames(options heddle.Options) (names []string) {
	for _, tool := range options.Tools {
		names = append(names, tool.Name)
	}
	return names
}

// serve starts a model server, and returns it with the model key that uses it.
func serve(t *testing.T, replies ...apitest.Reply) (server *apitest.Server, modelKey string) {
	server = apitest.New(replies...)
	t.Cleanup(func() {
		server.Close()
		expect.NoError(t, server.Err())
	})
	return server, "model: {name: m, base_url: " + server.URL + "}\n"
}

func prompt(t *testing.T, agent *heddle.Agent) (heddle.Result, error) {
	t.Helper()
	session, err := agent.Sessions().Open(t.Context(), "s1")
	expect.NoError(t, err)
	run, err := session.Prompt(t.Context(), heddle.Text("hi"))
	expect.NoError(t, err)
	return run.Wait(t.Context())
}

// run opens the file and prompts it once.
func run(t *testing.T, text string) heddle.Result {
	t.Helper()
	result, err := prompt(t, open(t, load(t, text, config.Overrides{}), config.OpenOptions{}).Agent)
	expect.NoError(t, err)
	return result
}

// lastText returns the last message of a server's i-th request.
func lastText(server *apitest.Server, i int) string {
	messages := server.Requests()[i].Messages
	return messages[len(messages)-1].Text
}

func writing(path string) apitest.Reply {
	return apitest.Calling("write_file", `{"content":"new","path":`+strconv.Quote(path)+"}")
}

// starterFile returns the agent.yaml that heddle init writes.
func starterFile(t testing.TB) string {
	t.Helper()
	text, err := os.ReadFile("../cmd/heddle/internal/starter/agent.yaml")
	expect.NoError(t, err)
	return string(text)
}
