package assistant_test

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/testkit/apitest"
	"github.com/heddle/heddle/internal/testkit/bintest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/toolkit/todo"
)

func TestMain(m *testing.M) { os.Exit(bintest.Main(m)) }

// install copies the example into a project, with the server in place of its models.
func install(t *testing.T, server *apitest.Server) *bintest.Project {
	project, modelLine := bintest.NewProject(t), regexp.MustCompile(`(?m)^model: openai/(\S+)`)
	for _, name := range []string{"agent.yaml", "explorer.yaml", "context.yaml"} {
		text, err := os.ReadFile(name)
		expect.NoError(t, err)
		project.Write("assistant/"+name, modelLine.ReplaceAllString(string(text), `model: {name: $1, base_url: "`+server.URL+`"}`))
	}
	return project
}

func TestItExploresPlansAndEditsWithApproval(t *testing.T) {
	server := apitest.New(
		apitest.Calling("todo_write", `{"items":[{"text":"Fix the typo","status":"in_progress"}]}`),
		apitest.Calling("explore", `{"task":"Where is helo?"}`),
		apitest.Calling("grep_search", `{"pattern":"helo"}`),
		apitest.Text("It is in README.md, line 1."),
		apitest.Calling("edit_file", `{"path":"README.md","old_text":"helo","new_text":"hello"}`),
		apitest.Calling("exec_command", `{"command":"git push"}`),
		apitest.Calling("todo_write", `{"items":[{"text":"Fix the typo","status":"completed"}]}`),
		apitest.Text("Fixed."),
	)
	defer server.Close()
	project := install(t, server)
	project.Write("repo/README.md", "helo world\n")
	heddleSays := func(code int, args ...string) heddle.Result {
		flags := []string{"-c", "assistant/agent.yaml", "--workspace", "repo", "--json", "-s", "typo"}
		return bintest.JSON[heddle.Result](project.Run(append(args, flags...)...).Expect(code))
	}

	waiting := heddleSays(3, "run", "Fix the typo.")
	if waiting.Pending[0].Tool != "edit_file" || project.Read("repo/README.md") != "helo world\n" {
		t.Fatalf("the edit did not wait: %+v", waiting)
	}
	result := heddleSays(0, "resume", "--approve", waiting.Pending[0].ID)
	if project.Read("repo/README.md") != "hello world\n" || todo.From(result.State).String() != "[x] Fix the typo" {
		t.Fatalf("got %+v", result)
	}

	expect.NoError(t, server.Err())
	requests := server.Requests()
	if explorer := requests[3]; explorer.Model != "gpt-6-luna" || slices.Contains(explorer.Tools, "edit_file") {
		t.Errorf("the explorer is %s, with the tools %v", explorer.Model, explorer.Tools)
	}
	for i, want := range map[int]string{0: "Read AGENTS.md first", 3: "helo world", 4: "README.md, line 1", 6: "denied by policy"} {
		if !strings.Contains(string(requests[i].Body), want) {
			t.Errorf("request %d lacks %q: %s", i, want, requests[i].Body)
		}
	}
}
