package config_test

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/config"
	"github.com/heddle/heddle/internal/testkit/apitest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/internal/testkit/pgtest"
	"github.com/heddle/heddle/toolkit/memory"
)

func TestTemplateLoadsWithAndWithoutItsComments(t *testing.T) {
	starter := starterFile(t) // Its path is relative, and project changes the folder.
	project(t, map[string]string{"mcp.json": `{"mcpServers": {}}`, "reviewer.yaml": minimal, "skills/.keep": ""})
	expect.Equal(t, open(t, load(t, starter, config.Overrides{}), config.OpenOptions{}).Agent.ID(), "assistant", "id")

	setting := regexp.MustCompile(`(?m)^( *)# ( *(?:- )?[a-z_]+:(?: |$))`)
	text := setting.ReplaceAllString(strings.Replace(starter, "model: openai/gpt-6.2-sol", "", 1), "$1$2")
	expect.Equal(t, load(t, text, config.Overrides{}).ModelName(), "openai/my-model", "model")
}

func TestDefaultNeedsOnlyAModel(t *testing.T) {
	project(t, map[string]string{"a.txt": "alpha"})
	server, _ := serve(t, apitest.Calling("read_file", `{"path":"a.txt"}`), apitest.Text("done"))
	file, err := config.Default(".", config.Overrides{Model: "llamacpp/m", BaseURL: server.URL})
	expect.NoError(t, err)
	_, err = prompt(t, open(t, file, config.OpenOptions{}).Agent)
	expect.NoError(t, err)
	if got := lastText(server, 1); !strings.Contains(got, "alpha") {
		t.Errorf("read_file gave %q", got)
	}
	expect.Equal(t, load(t, minimal, config.Overrides{}).StoreLocation(), file.StoreLocation(), "store of a later agent.yaml")
	if _, err := config.Default(".", config.Overrides{}); err == nil {
		t.Error("no model gave no error")
	}
}

func TestAnIgnoredDotEnvIsNeverRead(t *testing.T) {
	project(t, map[string]string{".env": "malformed", "team/.env": "malformed", "team/child.yaml": minimal})
	open(t, load(t, minimal+"subagents: [team/child.yaml]", config.Overrides{IgnoreDotEnv: true}), config.OpenOptions{})

	write(t, ".env", "ABSENT_KEY=planted")
	if load(t, "model: {name: m, api_key_env: ABSENT_KEY}", config.Overrides{IgnoreDotEnv: true}).CheckModel() == nil {
		t.Error("the key in .env was used")
	}
}

func TestEachFileHasItsOwnPrivateStore(t *testing.T) {
	dir := project(t, map[string]string{"other.yaml": minimal})
	file := load(t, minimal, config.Overrides{})
	location := func(path string) string {
		file, err := config.Load(path, config.Overrides{})
		expect.NoError(t, err)
		return file.StoreLocation()
	}
	if got := file.StoreLocation(); !strings.HasPrefix(got, os.Getenv("HEDDLE_HOME")) || got == location("other.yaml") {
		t.Errorf("the store is at %s", got)
	}
	if link := filepath.Join(t.TempDir(), "link"); os.Symlink(dir, link) == nil {
		expect.Equal(t, location(filepath.Join(link, "agent.yaml")), file.StoreLocation(), "through a link")
	}
	open(t, file, config.OpenOptions{})
	for _, path := range []string{file.StoreLocation(), filepath.Dir(file.StoreLocation())} {
		info, err := os.Stat(path)
		expect.NoError(t, err)
		if runtime.GOOS != "windows" && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
	}
}

func TestHome(t *testing.T) {
	state := t.TempDir()
	t.Setenv("HEDDLE_HOME", "")
	t.Setenv("XDG_STATE_HOME", state)
	home, err := config.Home()
	expect.NoError(t, err)
	expect.Equal(t, home, filepath.Join(state, "heddle"), "home")
}

func TestStoreLocationHasNoPassword(t *testing.T) {
	project(t, nil)
	for url, want := range map[string]string{
		"postgres://me:SECRET@db.example:6543/shop?password=SECRET": "postgres://db.example:6543/shop",
		"host=db.example port=6543 password=SECRET dbname=shop":     "postgres://db.example:6543/shop",
		"SECRET": "$DB",
	} {
		t.Setenv("DB", url)
		expect.Equal(t, load(t, minimal+"session: {backend: postgres, url_env: DB}", config.Overrides{}).StoreLocation(), want, url)
	}
}

func TestSessionsAndMemoriesLastAsTheBackendDoes(t *testing.T) {
	for backend, want := range map[string]int{"none": 0, "sqlite": 1, "{backend: postgres, url_env: DB, lease_seconds: 30}": 1} {
		t.Run(backend, func(t *testing.T) {
			project(t, nil)
			if strings.Contains(backend, "postgres") {
				write(t, ".env", "DB='"+pgtest.URL(t)+"'")
			}
			_, model := serve(t, apitest.Calling("memory_remember", `{"text":"Ships on Fridays."}`), apitest.Text("done"))
			file := load(t, model+"memory: {enabled: true, namespace: team}\nsession: "+backend, config.Overrides{})
			first := open(t, file, config.OpenOptions{})
			_, err := prompt(t, first.Agent)
			expect.NoError(t, errors.Join(err, first.Close(t.Context())))

			second := open(t, file, config.OpenOptions{ReadOnly: true})
			_, err = second.Agent.Sessions().Get(t.Context(), "s1")
			expect.Equal(t, err == nil, want == 1, "session found")
			space, err := second.Memory.Space(file.Name(), nil)
			expect.NoError(t, err)
			items, err := second.Memory.Index.Find(t.Context(), space, memory.Query{Text: "friday"})
			expect.NoError(t, err)
			expect.Equal(t, len(items), want, "memories in "+space.Namespace)
		})
	}
}

func TestPluginsAreOfferedUnlessReadOnly(t *testing.T) {
	project(t, map[string]string{"skills/pdf/SKILL.md": "---\nname: pdf\ndescription: Reads forms.\n---\nSteps.", "helper.yaml": minimal})
	server, model := serve(t, apitest.Text("a"), apitest.Text("b"))
	file := load(t, model+"tools: {builtin: []}\ncontext_policy: {enabled: false}\nmemory: true\ntodo: true\ngoal: true\nskills: true\nsubagents: [helper.yaml]", config.Overrides{})
	_, err := prompt(t, open(t, file, config.OpenOptions{}).Agent)
	expect.NoError(t, err)
	options, err := file.Options()
	expect.NoError(t, err)
	plain, err := heddle.New(options)
	expect.NoError(t, err)
	_, err = prompt(t, plain)
	expect.NoError(t, errors.Join(err, plain.Close(t.Context())))
	for _, request := range server.Requests() {
		expect.Equal(t, slices.Sorted(slices.Values(request.Tools)), []string{
			"goal_report", "helper", "memory_fetch", "memory_forget", "memory_remember", "memory_search", "memory_update", "skill_load", "todo_write",
		}, "tools")

		expect.Equal(t, strings.Contains(request.System, "Reads forms."), true, "the skill is listed")
	}

	open(t, file, config.OpenOptions{ReadOnly: true, Customize: func(o *heddle.Options) error {
		expect.Equal(t, []any{len(o.Plugins), o.Dispatcher != nil, o.Store != nil}, []any{0, true, true}, "plugins, dispatcher and store")
		return nil
	}})
	refusal := errors.New("no")
	if _, err := file.Open(t.Context(), config.OpenOptions{Customize: func(*heddle.Options) error { return refusal }}); !errors.Is(err, refusal) {
		t.Errorf("Open gave %v", err)
	}
}

func TestClosingLeavesNothingRunning(t *testing.T) {
	project(t, map[string]string{"helper.yaml": minimal + "goal: true"})
	file := load(t, minimal+"memory: true\nsubagents: [helper.yaml]", config.Overrides{})
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())

	expect.NoError(t, open(t, file, config.OpenOptions{}).Close(t.Context()))
	if _, err := file.Open(t.Context(), config.OpenOptions{Customize: func(o *heddle.Options) error { o.Limits.Steps = -1; return nil }}); err == nil {
		t.Error("bad options opened")
	}
	options, err := file.Options()
	expect.NoError(t, err)
	plain, err := heddle.New(options)
	expect.NoError(t, err)
	expect.NoError(t, plain.Close(t.Context()))
}
