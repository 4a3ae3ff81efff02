package triage_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/testkit/apitest"
	"github.com/heddle/heddle/internal/testkit/bintest"
	"github.com/heddle/heddle/internal/testkit/expect"
)

func TestMain(m *testing.M) { os.Exit(bintest.Main(m)) }

// install copies the example into a project, with the server in place of its models.
func install(t *testing.T, replies ...apitest.Reply) (*bintest.Project, *apitest.Server) {
	server := apitest.New(replies...)
	t.Cleanup(server.Close)
	project, modelLine := bintest.NewProject(t), regexp.MustCompile(`(?m)^model: openai/(\S+)`)
	for _, name := range []string{"agent.yaml", "billing.yaml", "books/invoices.csv"} {
		text := string(expect.Value(os.ReadFile(name))(t))
		project.Write("shop/"+name, modelLine.ReplaceAllString(text, `model: {name: $1, base_url: "`+server.URL+`"}`))
	}
	return project, server
}

func TestBillingRefundsWithApprovalAndHandsBack(t *testing.T) {
	project, server := install(t,
		apitest.Calling("transfer_to_billing", `{"reason":"charged twice"}`),
		apitest.Calling("read_file", `{"path":"invoices.csv"}`),
		apitest.Calling("write_file", `{"path":"refunds/1043.txt","content":"18.50, charged twice"}`),
		apitest.Text("I have refunded 18.50."),
		apitest.Calling("transfer_to_triage", `{}`),
		apitest.Text("From 9 to 6."),
	)
	run := func(code int, args ...string) bintest.Output {
		return project.Run(append(args, "-c", "shop/agent.yaml")...).Expect(code)
	}
	waiting := bintest.JSON[heddle.Result](run(3, "run", "-s", "s", "--json", "I paid twice for Dune."))
	expect.Equal(t, []string{waiting.Agent, waiting.Pending[0].Tool}, []string{"billing", "write_file"})
	run(0, "resume", "-s", "s", "--approve", waiting.Pending[0].ID)
	expect.Equal(t, project.Read("shop/books/refunds/1043.txt"), "18.50, charged twice")
	run(0, "run", "-s", "s", "When are you open?").Expect(0, "handed from billing to triage")

	expect.NoError(t, server.Err())
	requests := server.Requests()
	expect.Equal(t, strings.Join(requests[0].Tools, " "), "context_read context_search transfer_to_billing")
	expect.Equal(t, requests[5].Tools, requests[0].Tools)
	expect.Contains(t, string(requests[2].Body), "billing desk", "I paid twice", "1043,2026-03-09", "transfer_to_triage")
	explained := bintest.JSON[heddle.Explanation](run(0, "explain", "s", "2", "--json"))
	expect.Equal(t, []string{explained.Agent, explained.Body}, []string{"billing", string(requests[2].Body)})
}

func TestTheOperatorHandsOff(t *testing.T) {
	project, server := install(t, apitest.Text("Hello."), apitest.Text("Billing here."), apitest.Text("Triage again."))
	run := func(args ...string) bintest.Output { return project.Run(append(args, "-c", "shop/agent.yaml")...) }
	run("run", "-s", "s", "Hi").Expect(0)
	run("sessions", "handoff", "s", "sales").Expect(2, `there is no agent "sales": the agents are triage, billing`)
	run("sessions", "handoff", "s", "billing", "--reason", "a known debtor").Expect(0)
	expect.Contains(t, run("sessions", "show", "s").Expect(0).Stdout, "handed from triage to billing: a known debtor")
	project.Pipe("/handoff\nWho is it?\n/handoff triage\nAnd now?\n", "chat", "-s", "s", "-c", "shop/agent.yaml").
		Expect(0, "billing is active. The agents are triage, billing.", "handed from billing to triage")
	expect.Contains(t, string(server.Requests()[1].Body), "billing desk")
	expect.Contains(t, string(server.Requests()[2].Body), "front desk")
}
