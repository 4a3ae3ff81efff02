package config_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/config"
	"github.com/heddle/heddle/internal/testkit/apitest"
	"github.com/heddle/heddle/internal/testkit/expect"
)

const unusedModel = "model: {name: test, base_url: 'http://127.0.0.1:1'}\n"

// loadPair loads a.yaml and b.yaml, from a folder that it returns.
func loadPair(t *testing.T, files map[string]string, o config.Overrides) (dir string, _ []*config.File, _ error) {
	dir = t.TempDir()
	for name, text := range files {
		write(t, filepath.Join(dir, name), text)
	}
	loaded, err := config.LoadGroup([]string{filepath.Join(dir, "a.yaml"), filepath.Join(dir, "b.yaml")}, o)
	return dir, loaded, err
}

func openGroup(t *testing.T, files []*config.File) config.Group {
	group := expect.Value(config.OpenGroup(t.Context(), files, config.OpenOptions{}))(t)
	t.Cleanup(func() { _ = group.Close(t.Context()) })
	return group
}

func TestWhatTheFilesOfAGroupMustAgreeOn(t *testing.T) {
	const (
		postgres = "session: {backend: postgres, url_env: %s}\n"
		key      = "auth: {keys: [{name: k, token_env: %s, role: reader}]}\n"
		tool     = "tools: {command: [{name: refund, description: Refunds., run: [refund]}]}\n"
	)
	for _, c := range []struct{ a, b, deny, want string }{
		{a: "session: {path: s.db}\n"},
		{a: "session: {path: s.db}\n", b: "session: {path: ./s.db}\n"},
		{a: "session: {path: s.db}\n", b: "session: {path: t.db}\n", want: "b.yaml:3: session.path: differs from that of"},
		{b: "session: {path: s.db}\n", want: "session.path: differs"},
		{b: "session: {backend: none}\n", want: "session.backend: differs"},
		{a: fmt.Sprintf(postgres, "ONE")},
		{a: fmt.Sprintf(postgres, "ONE"), b: fmt.Sprintf(postgres, "ALSO_ONE")},
		{a: fmt.Sprintf(postgres, "ONE"), b: fmt.Sprintf(postgres, "TWO"), want: "session.url_env: differs"},
		{a: fmt.Sprintf(postgres, "ONE"), b: "session: {path: s.db}\n", want: "session.path: differs"},
		{a: fmt.Sprintf(key, "ONE"), b: fmt.Sprintf(key, "ALSO_ONE")},
		{a: fmt.Sprintf(key, "ONE"), b: fmt.Sprintf(key, "TWO"), want: "auth.keys: differs"},
		{a: "auth: {jwt: {secret_env: ONE}}\n", want: "auth.jwt: differs"},
		{b: "auth: {cors: ['https://app.test']}\n", want: "auth.cors: differs"},
		{b: "auth: {users: {streams: 1}}\n", want: "auth.users.streams: differs"},
		{b: "auth: {users: {meta: [plan]}}\n"},
		{b: tool, deny: "refund"},
		{b: tool, deny: "refnud", want: `--deny: "refnud" is not`},
		{b: "schedule: [{id: j, session: s, input: go, cron: '@daily', session_model: quick}]\n", want: "not among the names under models"},
		{b: "models: {quick: small}\n", want: "models.quick: must be provider/name"},
	} {
		_, _, err := loadPair(t, map[string]string{
			"a.yaml": "name: a\n" + unusedModel + c.a, "b.yaml": "name: b\n" + unusedModel + c.b, ".env": "ONE=one\nALSO_ONE=one\nTWO=two\n",
		}, config.Overrides{Deny: strings.Fields(c.deny)})
		if (err == nil) != (c.want == "") || !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%+v gave %v", c, err)
		}
	}
}

func TestNoTwoAgentsOfAGroupHaveOneName(t *testing.T) {
	_, _, err := loadPair(t, map[string]string{"a.yaml": unusedModel, "b.yaml": unusedModel}, config.Overrides{})
	expect.Contains(t, fmt.Sprint(err), "b.yaml:1: name:", `a.yaml already has an agent named "assistant"`)
	_, _, err = loadPair(t, map[string]string{
		"a.yaml": unusedModel + "subagents: [{path: c.yaml, description: Helps.}]\n", "b.yaml": unusedModel + "name: assistant/c\n", "c.yaml": unusedModel,
	}, config.Overrides{})
	expect.Contains(t, fmt.Sprint(err), `"assistant/c"`)
}

func TestAGroupSharesItsStoreUntilTheLastAgentCloses(t *testing.T) {
	server, modelKey := serve(t, apitest.Text("done"))
	_, files, err := loadPair(t, map[string]string{
		"a.yaml": "name: a\n" + modelKey, "b.yaml": "name: b\nmemory: {enabled: true}\n" + modelKey,
	}, config.Overrides{})
	expect.NoError(t, err)
	expect.Equal(t, files[1].StoreLocation(), files[0].StoreLocation())
	group := openGroup(t, files)
	expect.NoError(t, group[0].Close(t.Context()))
	expect.Value(prompt(t, group[1].Agent))(t)
	expect.Equal(t, len(server.Requests()), 1)
	expect.NoError(t, group.Close(t.Context()))
	if _, err := group[1].Agent.Sessions().List(t.Context(), heddle.ListOptions{}); err == nil {
		t.Error("the store is still open")
	}
}

func TestNoAgentOfAGroupReachesAnothersFiles(t *testing.T) {
	server, modelKey := serve(t, writing("a.yaml"), apitest.Calling("read_file", `{"path":"s.db"}`), writing("notes.txt"), apitest.Text("done"))
	_, files, err := loadPair(t, map[string]string{
		"a.yaml": "name: a\nsession: {path: s.db}\n" + modelKey,
		"b.yaml": "name: b\ntools: {builtin: [file.read, file.write]}\npermissions: {writes: allow}\n" + modelKey,
	}, config.Overrides{})
	expect.NoError(t, err)
	expect.Value(prompt(t, openGroup(t, files)[1].Agent))(t)
	for i, want := range []string{"a.yaml is protected", "s.db is off limits", "Created notes.txt"} {
		expect.Contains(t, lastText(server, i+1), want)
	}
}

func TestAJobsNewSessionGetsItsModel(t *testing.T) {
	project(t, nil)
	r := open(t, load(t, unusedModel+"models: {quick: {name: small, base_url: 'http://127.0.0.1:1'}}\n"+
		"schedule: [{id: j, session: s, input: go, cron: '0 0 29 2 *', session_model: quick}]\n", config.Overrides{}), config.OpenOptions{})
	expect.NoError(t, r.DeclareJobs(t.Context()))
	expect.Equal(t, expect.Value(expect.Value(r.Agent.Sessions().Get(t.Context(), "s"))(t).Info(t.Context()))(t).Model, "quick")
}

func TestAgentsThatHandOffToEachOtherCanBeServedTogether(t *testing.T) {
	_, files, err := loadPair(t, map[string]string{
		"a.yaml": "name: a\nhandoffs: [b.yaml]\n" + unusedModel,
		"b.yaml": "name: b\nhandoffs: [a.yaml]\ntools: {command: [{name: refund, description: Refunds., run: [refund]}]}\n" + unusedModel,
	}, config.Overrides{Deny: []string{"refund"}})
	expect.NoError(t, err)
	expect.Equal(t, len(openGroup(t, files).Agents()), 2)
}
