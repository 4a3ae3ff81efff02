package config_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/config"
	"github.com/heddle/heddle/internal/testkit/apitest"
	"github.com/heddle/heddle/internal/testkit/expect"
)

func openTeam(t *testing.T, files map[string]string, o config.Overrides) *config.Runtime {
	t.Helper()
	project(t, files)
	return open(t, load(t, files["agent.yaml"], o), config.OpenOptions{})
}

func skillFile(name string) string {
	return "---\nname: " + name + "\ndescription: About " + name + ".\n---\nThe text of " + name + ".\n"
}

var toBilling = apitest.Calling("transfer_to_billing", `{}`)

func TestEachAgentOfATeamHasItsOwnPluginsAndPermissions(t *testing.T) {
	server, modelKey := serve(t, toBilling, writing("a.txt"), apitest.Calling("skill_load", `{"name":"vat"}`), apitest.Calling("audit", `{"task":"t"}`),
		writing("b.txt"), apitest.Text("audited"), apitest.Calling("transfer_to_legal", `{}`), apitest.Calling("transfer_to_assistant", `{}`), writing("c.txt"), apitest.Text("done"))
	writer := modelKey + "\ntools: {builtin: [file.write]}\ncontext_policy: {enabled: false}\n"
	r := openTeam(t, map[string]string{
		"agent.yaml":            writer + "session: none\nhandoffs: [desks/billing.yaml]\npermissions: {writes: deny}\nskills: true\n",
		"desks/billing.yaml":    writer + "handoffs: [legal.yaml]\npermissions: {writes: allow}\nskills: true\ntodo: true\nsubagents: [audit.yaml]\n",
		"desks/legal.yaml":      modelKey + "\ntools: {builtin: []}\ntodo: true\nhandoffs: [../agent.yaml, billing.yaml]\n",
		"desks/audit.yaml":      writer,
		"skills/greet/SKILL.md": skillFile("greet"), "desks/skills/vat/SKILL.md": skillFile("vat"),
	}, config.Overrides{})
	expect.Equal(t, expect.Value(prompt(t, r.Agent))(t).Agent, "assistant")
	offered := func(i int) string { return strings.Join(server.Requests()[i].Tools, " ") }
	expect.Equal(t, []string{offered(0), offered(1), offered(7)}, []string{
		"skill_load transfer_to_billing write_file", "audit skill_load todo_write transfer_to_legal write_file", "todo_write transfer_to_assistant transfer_to_billing",
	})
	expect.Equal(t, strings.Contains(string(server.Requests()[1].Body), "About greet"), false)
	for i, want := range map[int]string{2: "a.txt", 3: "The text of vat", 5: "b.txt", 9: "denied by policy"} {
		expect.Contains(t, lastText(server, i), want)
	}
}

func TestADenyFlagAndATenantBindAfterAHandOff(t *testing.T) {
	server, modelKey := serve(t, toBilling, writing("a.txt"), apitest.Calling("read_file", `{"path":"ledger"}`), apitest.Text("done"))
	r := openTeam(t, map[string]string{
		"agent.yaml":        modelKey + "\nsession: none\nhandoffs: [billing.yaml]\ntools: {builtin: [file.grep]}\ntenants: {path: tenants, default: acme}\n",
		"billing.yaml":      modelKey + "\ntools: {builtin: [file.read, file.list, file.write]}\npermissions: {writes: allow}\nskills: true\n",
		"tenants/acme.yaml": "permissions: {workspace: ../acme}\ntools: {without: [file.list]}\nplugins: {without: [skills]}\n",
		"ledger":            "the operator's", "acme/ledger": "of Acme", "skills/vat/SKILL.md": skillFile("vat"),
	}, config.Overrides{Deny: []string{"writes"}})
	expect.Value(prompt(t, r.Agent))(t)
	expect.Equal(t, server.Requests()[1].Tools, []string{"context_read", "context_search", "read_file", "transfer_to_assistant", "write_file"})
	expect.Contains(t, lastText(server, 2), "denied by policy")
	expect.Contains(t, lastText(server, 3), "of Acme")
}

func TestASpecialistCannotRewriteATenantsProgram(t *testing.T) {
	server, modelKey := serve(t, toBilling, writing("ship.sh"), apitest.Text("done"))
	r := openTeam(t, map[string]string{
		"agent.yaml":        modelKey + "\nsession: none\nhandoffs: [billing.yaml]\ntenants: {path: tenants, default: acme}\n",
		"billing.yaml":      modelKey + "\ntools: {builtin: [file.write]}\npermissions: {writes: allow}\n",
		"tenants/acme.yaml": "permissions: {workspace: ../acme}\ntools: {command: [{name: ship, run: [sh, ../acme/ship.sh]}]}\n", "acme/ship.sh": "true",
	}, config.Overrides{})
	_, _ = prompt(t, r.Agent) // the write is refused, or waits for approval
	expect.Equal(t, slices.Contains(server.Requests()[1].Tools, "ship"), true)
	expect.Equal(t, string(expect.Value(os.ReadFile("acme/ship.sh"))(t)), "true")
}

func TestTheReasonOfAHandOffIsRedacted(t *testing.T) {
	const card = "4242 4242 4242 4242"
	_, modelKey := serve(t, apitest.Calling("transfer_to_billing", `{"reason":"paid with `+card+`"}`), apitest.Text("done"))
	r := openTeam(t, map[string]string{"agent.yaml": modelKey + "\nsession: none\nhandoffs: [billing.yaml]\nredact: {cards: true}\n", "billing.yaml": modelKey}, config.Overrides{})
	session := expect.Value(r.Agent.Sessions().Get(t.Context(), expect.Value(prompt(t, r.Agent))(t).SessionID))(t)
	expect.NoError(t, session.HandOff(t.Context(), "assistant", "refunded to "+card))
	var export strings.Builder
	expect.NoError(t, session.Export(t.Context(), &export))
	expect.Contains(t, export.String(), `"reason":"paid with [card]"`, `"reason":"refunded to [card]"`)
	expect.Equal(t, strings.Contains(export.String(), card), false)
}

func TestAReloadAddsAndChangesSpecialists(t *testing.T) {
	server, modelKey := serve(t, toBilling, apitest.Text("one"), apitest.Text("two"))
	first := modelKey + "\nsession: none\ntodo: true\n"
	r := openTeam(t, map[string]string{"agent.yaml": first, "billing.yaml": modelKey + "\nsystem: Be brief.\n"}, config.Overrides{})
	session := expect.Value(r.Agent.Sessions().Open(t.Context(), "s"))(t)
	reloadAndAsk := func(name, text string) {
		write(t, name, text)
		expect.Value(r.Reload(t.Context()))(t)
		expect.Value(expect.Value(session.Prompt(t.Context(), heddle.Text("go")))(t).Wait(t.Context()))(t)
	}
	reloadAndAsk("agent.yaml", first+"handoffs: [billing.yaml]\n")
	reloadAndAsk("billing.yaml", modelKey+"\nsystem: Be kind.\ntodo: true\n")
	requests := server.Requests()
	expect.Contains(t, string(requests[2].Body), "Be kind.")
	expect.Equal(t, []bool{slices.Contains(requests[1].Tools, "todo_write"), slices.Contains(requests[2].Tools, "todo_write")}, []bool{false, true})
}

func TestProblemsOfATeamAreReported(t *testing.T) {
	const model = "model: openai/m\n"
	for want, files := range map[string][2]string{
		"gone.yaml: there is no such file":           {"handoffs: [gone.yaml]", ""},
		"cannot hand off to itself":                  {"handoffs: [agent.yaml]", ""},
		"billing.yaml is listed twice":               {"handoffs: [billing.yaml, ./billing.yaml]", ""},
		`agent.yaml has the name "assistant" too`:    {"handoffs: [billing.yaml]", "name: assistant"},
		"redact: must be the same in agent.yaml":     {"handoffs: [billing.yaml]", "redact: {cards: true}"},
		"memory: must be the same as in agent.yaml":  {"handoffs: [billing.yaml]\nmemory: true", "memory: {enabled: true, meta_key: user}"},
		"state.slots.n: must be the same":            {"handoffs: [billing.yaml]\nstate: {slots: {n: sum}}", "state: {slots: {n: append}}"},
		`already has a tool named "transfer_to_bill`: {"handoffs: [billing.yaml]\ntools: {external: [{name: transfer_to_billing}]}", ""},
		"cannot be its own sub-agent":                {"handoffs: [billing.yaml]", "subagents: [agent.yaml]"},
		"billing.yaml:2":                             {"handoffs: [billing.yaml]", "sistem: x"},
	} {
		project(t, map[string]string{"billing.yaml": model + files[1]})
		expect.Contains(t, problems(t, model+files[0], config.Overrides{}).Error(), want)
	}
	write(t, "billing.yaml", model+"limits: {max_steps: 3}\nredact: {cards: true}")
	file := load(t, model+"handoffs: [billing.yaml]\nredact: {cards: true}", config.Overrides{})
	expect.Contains(t, strings.Join(file.Warnings(), "\n"), "Hand-off agent billing: limits has no effect after a hand-off: that of agent.yaml holds.")
}

func TestASpecialistHandsBackUnlessItsFileListsOthers(t *testing.T) {
	for keys, want := range map[string]string{"": "assistant", "handoffs: []": "billing", "handoffs: [legal.yaml]": "billing"} {
		t.Run(keys, func(t *testing.T) {
			_, modelKey := serve(t, toBilling, apitest.Calling("transfer_to_assistant", `{}`), apitest.Text("done"))
			project(t, map[string]string{"billing.yaml": modelKey + keys, "legal.yaml": modelKey})
			expect.Equal(t, run(t, modelKey+"session: none\nhandoffs: [billing.yaml]").Agent, want)
		})
	}
}

func TestAnEnvFileThatASpecialistDoesNotGetIsReported(t *testing.T) {
	project(t, map[string]string{".env": "KEY=first", "legal.yaml": minimal, "desk/billing.yaml": minimal, "desk/.env": "KEY=own"})
	expect.Equal(t, load(t, minimal+"handoffs: [legal.yaml, desk/billing.yaml]", config.Overrides{}).Warnings(), []string{
		"Hand-off agent billing: " + filepath.Join("desk", ".env") + " is not read after a hand-off: keys and other variables are those of agent.yaml.",
	})
}

func TestTheFirstAgentsRuleForATenantsToolOutlastsAHandOff(t *testing.T) {
	for keys, denied := range map[string]bool{"": true, "permissions: {rules: {tools: {ship: allow}}}": false} {
		t.Run(keys, func(t *testing.T) {
			_, modelKey := serve(t, toBilling, apitest.Calling("ship", `{}`), apitest.Text("done"))
			project(t, map[string]string{"billing.yaml": modelKey + keys, "tenants/acme.yaml": "tools: {external: [{name: ship, permission: allow}]}"})
			result := run(t, modelKey+"session: none\nhandoffs: [billing.yaml]\ntenants: {path: tenants, default: acme}\npermissions: {rules: {tools: {ship: deny}}}")
			expect.Equal(t, result.Phase != heddle.PhaseWaiting, denied, "the call has ended")
		})
	}
}

func TestTenantsAreCheckedAgainstSpecialists(t *testing.T) {
	project(t, map[string]string{
		"billing.yaml": minimal + "mcp: crm.json\ntools: {builtin: [file.write]}\npermissions: {workspace: books}",
		"crm.json":     `{"mcpServers": {"crm": {"url": "http://127.0.0.1:1"}}}`, "books/ledger": "", "bare/ledger": "",
		"tenants/plain.yaml": "{}", "tenants/twice.yaml": "mcp: ../crm.json", "tenants/bare.yaml": "permissions: {workspace: ../bare}",
	})
	file := load(t, minimal+"handoffs: [billing.yaml]\ntools: {builtin: []}\ntenants: tenants", config.Overrides{})
	expect.Contains(t, strings.Join(file.Warnings(), "\n"),
		"Tenant plain: Other tenants can read", `the agent has a server "crm" too`, "The runs of tenant bare will fail", filepath.Join("bare", "books"))
}

func TestOnlyASpecialistHasItsMCPServer(t *testing.T) {
	address := shopServer(t)
	for tenant, want := range map[string]string{"{}": "pong", "plugins: {without: [mcp]}": "mcp__shop__ping", "tools: {without: [mcp__shop__*]}": "mcp__shop__ping"} {
		t.Run(tenant, func(t *testing.T) {
			server, modelKey := serve(t, toBilling, apitest.Calling("mcp__shop__ping", "{}"), apitest.Calling("transfer_to_assistant", "{}"), apitest.Text("done"))
			project(t, map[string]string{
				"billing.yaml": modelKey + "mcp: {path: mcp.json, ready_timeout_seconds: 120}\npermissions: {rules: {tools: {mcp__shop__*: allow}}}",
				"mcp.json":     `{"mcpServers": {"shop": {"url": "` + address + `"}}}`, "tenants/acme.yaml": tenant,
			})
			run(t, modelKey+"session: none\nhandoffs: [billing.yaml]\ntenants: {path: tenants, default: acme}")
			expect.Contains(t, lastText(server, 2), want)
			for i, r := range server.Requests() {
				expect.Equal(t, slices.Contains(r.Tools, "mcp__shop__ping"), want == "pong" && (i == 1 || i == 2), "the tool is offered")
			}
		})
	}
}

func TestARuleThatDoesNotReachASpecialistsToolIsReported(t *testing.T) {
	project(t, map[string]string{"billing.yaml": minimal + `tools: {builtin: [file.read], external: [{name: refund}, {name: void}]}
permissions: {rules: {tools: {void: deny}}}`})
	file := load(t, minimal+"handoffs: [billing.yaml]\npermissions: {rules: {tools: {refund: confirm, void: deny, read_file: deny}}}", config.Overrides{})
	expect.Equal(t, file.Warnings(), []string{`The rule for "refund" does not judge the calls of hand-off agent billing: put it in billing.yaml.`})
}
