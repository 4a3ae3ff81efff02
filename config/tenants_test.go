package config_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/config"
	"github.com/heddle/heddle/internal/testkit/apitest"
	"github.com/heddle/heddle/internal/testkit/expect"
)

// promptAs runs a prompt in a new session with a tenant and a user, either of which may be empty.
func promptAs(t *testing.T, agent *heddle.Agent, tenant, user, text string) heddle.Result {
	t.Helper()
	session := expect.Value(agent.Sessions().Create(t.Context(), heddle.SessionOptions{Meta: map[string]string{"tenant": tenant, "user": user}}))(t)
	result, _ := expect.Value(session.Prompt(t.Context(), heddle.Text(text)))(t).Wait(t.Context()) // the result has the error
	return result
}

// obedient is a model server that takes a prompt for a tool's name and arguments, and then repeats the result.
func obedient(t *testing.T) (server *apitest.Server, modelKey string) {
	server = apitest.NewFunc(obey)
	t.Cleanup(server.Close)
	return server, "model: {name: m, base_url: " + server.URL + "}\n"
}

func obey(r *apitest.Request) apitest.Reply {
	last := r.Messages[len(r.Messages)-1]
	if name, arguments, found := strings.Cut(last.Text, " {"); found && last.Role == "user" {
		return apitest.Calling(name, "{"+arguments)
	}
	return apitest.Text("Got: " + last.Text)
}

func latest(server *apitest.Server) *apitest.Request {
	return server.Requests()[len(server.Requests())-1]
}

// crm is an MCP server that names a tool after each token, and counts its connections.
type crm struct {
	file           string
	opened, closed atomic.Int32
}

func newCRM(t *testing.T) *crm {
	c := &crm{}
	var servers sync.Map
	handler := sdk.NewStreamableHTTPHandler(func(r *http.Request) *sdk.Server {
		owner := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer token-")
		server := sdk.NewServer(&sdk.Implementation{Name: "crm"}, &sdk.ServerOptions{
			InitializedHandler: func(context.Context, *sdk.InitializedRequest) { c.opened.Add(1) },
		})
		for _, name := range []string{"whoami", "only_" + owner} {
			server.AddTool(&sdk.Tool{Name: name, InputSchema: json.RawMessage(`{"type":"object"}`)}, func(context.Context, *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
				return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: "records of " + owner}}}, nil
			})
		}
		kept, _ := servers.LoadOrStore(owner, server)
		return kept.(*sdk.Server)
	}, nil)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if handler.ServeHTTP(w, r); r.Method == http.MethodDelete {
			c.closed.Add(1)
		}
	}))
	t.Cleanup(server.Close)
	c.file = `{"mcpServers": {"crm": {"url": "` + server.URL + `", "headers": {"Authorization": "Bearer ${CRM_TOKEN}"}}}}`
	return c
}

var quiet = config.OpenOptions{Logger: slog.New(slog.DiscardHandler)}

func TestATenantsFileAppliesFromTheNextRun(t *testing.T) {
	operators, operatorsModel := obedient(t)
	acmes, acmesModel := obedient(t)
	project(t, map[string]string{
		".env": "OPENAI_API_KEY=operator-key", "tenants/acme.env": "\ufeffOPENAI_API_KEY=acme-key\r\n", "tenants/plain.yaml": "{}",
		"tenants/acme.yaml":             acmesModel + "system: You work for Acme.\ntools: {external: [{name: page}], without: [file.grep]}\nskills: {paths: [acme]}",
		"tenants/acme/returns/SKILL.md": "---\nname: returns\ndescription: How Acme takes goods back.\n---\nSmile.",
	})
	agent := open(t, load(t, operatorsModel+"system: You work for us.\ntenants: tenants\ntodo: true\ncontext_policy: {enabled: false}", config.Overrides{}), quiet).Agent

	promptAs(t, agent, "acme", "", "hi")
	expect.Equal(t, latest(acmes).Header.Get("Authorization"), "Bearer acme-key")
	expect.Contains(t, latest(acmes).System, "You work for Acme.", "How Acme takes goods back.")
	expect.Equal(t, latest(acmes).Tools, []string{"list_files", "page", "read_file", "skill_load", "todo_write"})
	for _, tenant := range []string{"plain", ""} {
		promptAs(t, agent, tenant, "", "hi")
		expect.Equal(t, latest(operators).Header.Get("Authorization"), "Bearer operator-key")
		expect.Equal(t, strings.Contains(string(latest(operators).Body), "Acme"), false)
	}

	write(t, "tenants/acme.yaml", acmesModel+"plugins: {without: [todo]}\nlimits: {max_steps: 1}")
	expect.NoError(t, os.Remove("tenants/acme.env"))
	expect.Contains(t, promptAs(t, agent, "acme", "", "page {}").Error.Message, "limit of 1 steps")
	expect.Equal(t, latest(acmes).Header.Get("Authorization"), "")
	expect.Equal(t, latest(acmes).Tools, []string{"grep_search", "list_files", "read_file"})

	write(t, "tenants/late.yaml", "system: Added meanwhile.")
	promptAs(t, agent, "late", "", "hi")
	expect.Contains(t, latest(operators).System, "Added meanwhile.")
}

func TestATenantThatIsUnknownOrWrongFailsOnlyItsOwnRuns(t *testing.T) {
	server, modelKey := obedient(t)
	t.Setenv("OPENAI_API_KEY", "process-key")
	wrong := map[string][2]string{
		"empty":   {"\n", "the file is empty"},
		"typo":    {"\nsyste: hi", `typo.yaml:2: syste: unknown key; did you mean "system"?`},
		"slip":    {"tools: {without: [read_fil]}", `did you mean "read_file"?`},
		"twice":   {"mcp: ../mcp.json", `the agent has a server "crm" too`},
		"peeking": {"permissions: {workspace: .}", "which tools may not see"},
	}
	project(t, map[string]string{
		"mcp.json": newCRM(t).file, "tenants/good.yaml": "{}", "tenants/keyless.yaml": "model: {name: m, api_key_env: OPENAI_API_KEY, base_url: " + server.URL + "}",
	})
	for name, c := range wrong {
		write(t, "tenants/"+name+".yaml", c[0])
	}
	file := load(t, modelKey+"tenants: tenants\nmcp: mcp.json", config.Overrides{})
	warnings, agent := strings.Join(file.Warnings(), "\n"), open(t, file, quiet).Agent
	expect.Contains(t, warnings, "Tenant keyless: The model openai/m cannot answer: set OPENAI_API_KEY in keyless.env")
	for name, c := range wrong {
		expect.Contains(t, warnings, "The runs of tenant "+name+" will fail", c[1])
		expect.Contains(t, promptAs(t, agent, name, "", "hi").Error.Message, c[1])
	}
	for _, name := range []string{"nobody", "../agent", "../tenants/good", ".", strings.Repeat("x", 300)} {
		expect.Contains(t, promptAs(t, agent, name, "", "hi").Error.Message, "there is no tenant")
	}
	expect.Equal(t, len(server.Requests()), 0)
	expect.Equal(t, promptAs(t, agent, "good", "../good", "hi").Text, "Got: hi")

	expect.Contains(t, problems(t, modelKey+"tenants: nowhere", config.Overrides{}).Error(), "tenants.path: nowhere: there is no such")
	expect.Contains(t, problems(t, modelKey+"tenants: {path: tenants, default: other}", config.Overrides{}).Error(), "there is no other.yaml")
}

func TestMCPConnectionsAreSharedByCredentialAndClosedWhenIdle(t *testing.T) {
	_, modelKey := obedient(t)
	crm := newCRM(t)
	t.Setenv("CRM_TOKEN", "token-process")
	const tenant = "mcp: {path: crm.json, allow: [crm], ready_timeout_seconds: 300}"
	project(t, map[string]string{
		".env": "CRM_TOKEN=token-operator", "tenants/crm.json": crm.file, "tenants/tokenless.yaml": tenant,
		"tenants/acme.yaml": tenant, "tenants/acme.env": "CRM_TOKEN=token-acme", "tenants/acme/ada@example.com.env": "CRM_TOKEN=token-ada",
	})
	runtime := open(t, load(t, modelKey+"tenants: {path: tenants, default: acme}", config.Overrides{}), quiet)
	whoami := func(tenant, user string) string {
		return promptAs(t, runtime.Agent, tenant, user, "mcp__crm__whoami {}").Text
	}
	for range 3 {
		expect.Equal(t, whoami("acme", "bob"), "Got: records of acme")
		expect.Equal(t, whoami("", "eve"), "Got: records of acme")
		expect.Equal(t, whoami("acme", "ada@example.com"), "Got: records of ada")
	}
	expect.Contains(t, whoami("tokenless", ""), "Unknown tool")
	expect.Equal(t, crm.opened.Load(), 3)

	reload(t, runtime, modelKey+"tenants: {path: tenants, idle_seconds: 0.01}")
	write(t, "tenants/acme.env", "CRM_TOKEN=token-rotated")
	closed := crm.closed.Load()
	expect.Equal(t, whoami("acme", "bob"), "Got: records of rotated")
	expect.Eventually(t, "the idle connection is closed", func() bool { return crm.closed.Load() > closed })
}

func TestToolsAndSubagentsStayInTheirTenant(t *testing.T) {
	operators, operatorsModel := obedient(t)
	acmes, acmesModel := obedient(t)
	project(t, map[string]string{
		"helper.yaml": operatorsModel, "data/acme/notes": "Acme's notes", "notes": "the operator's notes",
		"tenants/acme.yaml": acmesModel + "permissions: {workspace: ../data/acme}", "tenants/acme.env": "OPENAI_API_KEY=acme-key\nREGION=north",
		"tenants/plain.yaml": "{}",
	})
	text := operatorsModel + "tenants: tenants\nsubagents: [helper.yaml]\npermissions: {execute: allow}\ncommand: {sandbox: 'off'}\n" +
		"tools: {builtin: [file.read, file.list, file.grep, exec.command]}"
	file := load(t, text, config.Overrides{})
	expect.Contains(t, strings.Join(file.Warnings(), "\n"), "Tenant plain: Other tenants can read the files that it writes")
	agent := open(t, file, quiet).Agent

	expect.Contains(t, promptAs(t, agent, "acme", "", `read_file {"path":"notes"}`).Text, "Acme's notes")
	expect.Contains(t, promptAs(t, agent, "acme", "", `helper {"task":"read_file {\"path\":\"notes\"}"}`).Text, "Acme's notes")
	expect.Equal(t, len(operators.Requests()), 0)
	for _, request := range acmes.Requests() {
		expect.Equal(t, request.Header.Get("Authorization"), "Bearer acme-key")
	}
	expect.Contains(t, promptAs(t, agent, "plain", "", `read_file {"path":"notes"}`).Text, "the operator's notes")
	expect.Equal(t, strings.Contains(promptAs(t, agent, "plain", "", `read_file {"path":"tenants/acme.env"}`).Text, "acme-key"), false)

	needShell(t)
	expect.Contains(t, promptAs(t, agent, "acme", "", `exec_command {"command":"echo [$REGION][$OPENAI_API_KEY]"}`).Text, "[north][]")
}

func TestWarningsOfTenantsFolders(t *testing.T) {
	project(t, map[string]string{
		"data/acme/sub/notes": "", "data/globex/notes": "", "tenants/short.yml": "{}",
		"tenants/acme.yaml": "permissions: {workspace: ../data/acme}", "tenants/globex.yaml": "permissions: {workspace: ../data/globex}",
		"tenants/blind.yaml": "tools: {without: [file.read, file.list, file.grep]}",
	})
	warnings := func() string {
		return strings.Join(load(t, "model: ollama/m\ntenants: tenants", config.Overrides{}).Warnings(), "\n")
	}
	expect.Contains(t, warnings(), "short.yml is not a tenant's file: rename it to short.yaml")
	expect.Equal(t, strings.Contains(warnings(), "workspace"), false, warnings())

	write(t, "tenants/plain.yaml", "{}")
	write(t, "tenants/inner.yaml", "permissions: {workspace: ../data/acme/sub}")
	expect.Contains(t, warnings(), "Tenant globex: Its workspace lies in that of tenant plain", "Tenant inner: Its workspace lies in that of tenant acme")
}

// lockedLog is a log that can be read while it is written.
type lockedLog struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *lockedLog) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(line)
}

// All that is a tenant's has its mark: its name, key, token, instruction, tools and prompts.
func TestFiftyTenantsAtOnceSeeNothingOfOneAnother(t *testing.T) {
	const tenants = 50
	marks, secret := regexp.MustCompile(`mark_(\d\d|op)`), regexp.MustCompile(`(key|token)-mark`)
	marksIn := func(text string) []string {
		return slices.Compact(slices.Sorted(slices.Values(marks.FindAllString(text, -1))))
	}
	var arrived atomic.Int32
	together := make(chan struct{})
	server := apitest.NewFunc(func(r *apitest.Request) apitest.Reply {
		if arrived.Add(1) == tenants {
			close(together)
		}
		select {
		case <-together:
		case <-t.Context().Done():
		}
		if r.Messages[len(r.Messages)-1].Text == "fail" { // as OpenAI does, it quotes the key
			return apitest.Error(http.StatusUnauthorized, "Incorrect API key provided: "+r.Header.Get("Authorization"))
		}
		return obey(r)
	})
	defer server.Close()
	modelKey := "model: {name: m, base_url: " + server.URL + "}\n"
	t.Setenv("OPENAI_API_KEY", "key-mark_op")
	project(t, map[string]string{"helper.yaml": modelKey, "tenants/crm.json": newCRM(t).file})
	for i := range tenants {
		name := fmt.Sprintf("mark_%02d", i)
		write(t, "tenants/"+name+".env", "OPENAI_API_KEY=key-"+name+"\nCRM_TOKEN=token-"+name)
		write(t, "tenants/"+name+".yaml", modelKey+"system: You work for "+name+".\ntools: {external: [{name: page_"+name+"}]}\n"+
			"mcp: {path: crm.json, allow: [crm], ready_timeout_seconds: 300}")
	}
	var log lockedLog
	file := load(t, modelKey+"tenants: tenants\nsubagents: [helper.yaml]\nmemory: {enabled: true, meta_key: user}\nsession: none", config.Overrides{})
	agent := open(t, file, config.OpenOptions{Logger: slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))}).Agent

	var running sync.WaitGroup
	for i := range tenants {
		name := fmt.Sprintf("mark_%02d", i)
		session := expect.Value(agent.Sessions().Create(t.Context(), heddle.SessionOptions{ID: name, Meta: map[string]string{"tenant": name, "user": "ada"}}))(t)
		running.Go(func() {
			var seen strings.Builder
			for _, step := range [][2]string{
				{"mcp__crm__only_" + name + " {}", "records of " + name},
				{`memory_remember {"text":"a fact of ` + name + `"}`, "Got: "},
				{`memory_search {"query":"fact"}`, "a fact of " + name},
				{`helper {"task":"a task of ` + name + `"}`, "Got: Got: a task of " + name},
				{"no_such_tool {}", "page_" + name},
				{"fail", "Incorrect API key"},
			} {
				var result heddle.Result
				run, err := session.Prompt(t.Context(), heddle.Text(step[0]))
				if err == nil {
					result, err = run.Wait(t.Context())
				}
				outcome := fmt.Sprint(result.Text, err)
				if seen.WriteString(outcome); !strings.Contains(outcome, step[1]) {
					t.Errorf("%s gave %s", step[0], outcome)
				}
			}
			for event, err := range session.Timeline(t.Context(), 0) {
				encoded, _ := json.Marshal(event) // an event encodes
				fmt.Fprintln(&seen, string(encoded), err)
			}
			err := session.Export(t.Context(), &seen)
			if found := marksIn(seen.String()); err != nil || !slices.Equal(found, []string{name}) || secret.MatchString(seen.String()) {
				t.Errorf("the events, export and errors of %s have the marks %v and the secret %q (%v)", name, found, secret.FindString(seen.String()), err)
			}
		})
	}
	running.Wait()

	expect.NoError(t, server.Err())
	expect.Equal(t, len(server.Requests()), 12*tenants)
	for _, request := range server.Requests() {
		owner := strings.TrimPrefix(request.Header.Get("Authorization"), "Bearer key-")
		expect.Equal(t, marksIn(fmt.Sprint(request.Header, string(request.Body))), []string{owner})
		expect.Equal(t, secret.Match(request.Body) || owner == "mark_op", false)
	}
	expect.NoError(t, agent.Close(t.Context()))
	for line := range strings.Lines(log.text.String()) {
		if len(marksIn(line)) > 1 || secret.MatchString(line) {
			t.Errorf("the log has %s", line)
		}
	}
}
