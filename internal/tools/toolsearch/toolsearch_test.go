package toolsearch

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/heddle/heddle/model"
)

var catalog = []model.Tool{
	{Name: "mcp__github__list_issues", Description: "List the issues of a repository, such as those you create."},
	{Name: "mcp__github__create_issue", Description: "Open a new issue in a repository."},
	{Name: "search_files", Description: "Search for files. Use search to search the web."},
	{Name: "search", Description: "Look something up on the web."},
	{Name: "getHTTPStatus", Description: "Check whether URLs respond."},
	{Name: "run_query", Description: "Execute SQL against PostgreSQL."},
	{Name: "stop-container", Description: "Halt a Docker process."},
	{Name: "forecast", Description: "查询城市的天气预报"},
	{Name: "mail", Description: "发送Email邮件。メールを送信します。"},
	{Name: "agenda", Description: "일정을 추가합니다"},
}

func names(tools []model.Tool) string {
	var list []string
	for _, tool := range tools {
		list = append(list, tool.Name)
	}
	return strings.Join(list, " ")
}

func TestBestMatchComesFirst(t *testing.T) {
	for query, want := range map[string]string{
		"search": "search", " SEARCH ": "search", "search files": "search_files",
		"create_issue": "mcp__github__create_issue", "load `list_issues`, to create a new issue": "mcp__github__list_issues",
		"creating GitHub issues": "mcp__github__create_issue", "issue creation": "mcp__github__create_issue",
		"listing": "mcp__github__list_issues", "repo": "mcp__github__create_issue",
		"http status": "getHTTPStatus", "url": "getHTTPStatus", "statuses": "getHTTPStatus",
		"queries": "run_query", "running": "run_query", "postgres": "run_query",
		"stopped containers": "stop-container", "processes": "stop-container",
		"天气": "forecast", "明天北京天气怎么样": "forecast", "雨 天": "forecast", "email": "mail", "メール": "mail", "일정": "agenda",
	} {
		if got := names(Rank(query, catalog, 1)); got != want {
			t.Errorf("%q finds %q, want %q", query, got, want)
		}
	}
}

func TestNoMatchGivesNothing(t *testing.T) {
	for _, query := range []string{"", " ?! ", "bake bread", "a tool for the oven", "股票", "天空"} {
		if got := Rank(query, catalog, 5); len(got) > 0 {
			t.Errorf("%q finds %s", query, names(got))
		}
	}
}

func TestTiesKeepTheirOrderWithinTheLimit(t *testing.T) {
	tools := []model.Tool{{Name: "z_file"}, {Name: "y_file"}, {Name: "other"}, {Name: "x_file"}}
	for limit, want := range []string{"", "z_file", "z_file y_file", "z_file y_file x_file", "z_file y_file x_file"} {
		if got := names(Rank("file", tools, limit)); got != want {
			t.Errorf("limit %d: got %q, want %q", limit, got, want)
		}
	}
}

func TestAnyToolIsFoundByItsName(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		name := rapid.StringMatching(`[\pL\pN\pP\pM]{1,20}`).Draw(t, "name")
		tools := append([]model.Tool{{Name: name + "_" + name, Description: name}}, model.Tool{Name: name, Description: rapid.String().Draw(t, "text")})
		if got := names(Rank(name, tools, 1)); got != name {
			t.Fatalf("got %q", got)
		}
	})
}
