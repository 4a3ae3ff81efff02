package mcp_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/internal/wire"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/toolkit/mcp"
)

func TestServersOfEitherAgeAreReached(t *testing.T) {
	servers := []mcp.Server{{Name: "modern-http", URL: serve(t, rawServer{quirk: "modern"})}}
	for _, quirk := range []string{"exit", "silent", "wedged", "modern"} {
		servers = append(servers, child(quirk, quirk))
	}
	reply := func(status int, mediaType, body string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", mediaType)
			w.WriteHeader(status)
			fmt.Fprint(w, body)
		}
	}
	for name, oddly := range map[string]http.HandlerFunc{
		"hangs":    func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
		"drops":    func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		"accepts":  reply(http.StatusAccepted, "", ""),
		"page":     reply(http.StatusOK, "text/html", "<html>"),
		"no-id":    reply(http.StatusOK, "application/json", `{"jsonrpc":"2.0","id":null,"error":{"code":-32600,"message":"no"}}`),
		"no-event": reply(http.StatusOK, "text/event-stream", ""),
		"fails":    reply(http.StatusInternalServerError, "text/plain", "oops"),
	} {
		servers = append(servers, mcp.Server{Name: name, URL: serve(t, rawServer{intercept: func(w http.ResponseWriter, r *http.Request, method string) bool {
			if method == "server/discover" {
				oddly(w, r)
			}
			return method == "server/discover"
		}})})
	}
	agent := newAgent(t, allowing(servers...), heddle.Options{})
	for _, server := range servers {
		agent.Want("mcp__"+server.Name+"__t", `{}`, "ran t")
	}
}

func returning(result string) string { return fmt.Sprintf(`{"result":%q}`, result) }

// png has enough of the format to be taken, and bytes that the two base64 alphabets spell differently.
var png = "\x89PNG\r\n\x1a\n" + strings.Repeat("\xff\xfe", 101) + "IEND"

func TestABadPartCostsNoOther(t *testing.T) {
	image := func(data string) string { return `{"type":"image","mimeType":"image/png","data":"` + data + `"}` }
	plain := base64.StdEncoding.EncodeToString([]byte(png))
	agent := newAgent(t, allowing(child("stdio", "raw"),
		mcp.Server{Name: "json", URL: serve(t, rawServer{})}, mcp.Server{Name: "events", URL: serve(t, rawServer{events: true})},
	), heddle.Options{})
	for _, name := range []string{"mcp__stdio__t", "mcp__json__t", "mcp__events__t"} {
		call := func(part string) *model.ToolResult {
			return agent.Want(name, returning(`{"content":[{"type":"text","text":"sound"},`+part+`]}`), "sound")
		}
		for _, part := range []string{
			image("data:image/png;base64," + plain), image(base64.RawURLEncoding.EncodeToString([]byte(png))),
			`{"type":"image","annotations":{"priority":"high"},"data":"` + plain + `"}`,
			`{"type":"resource","resource":{"uri":"a:b","blob":"` + strings.TrimRight(plain, "=") + `"}}`,
		} {
			if got := call(part).Content; len(got) != 2 || got[1].Image == nil || string(got[1].Image.Data) != png {
				t.Errorf("%s: %.60s gave %+v", name, part, got)
			}
		}
		for part, want := range map[string]string{
			image("/tmp/shot.png"):           `"image" is left out: its data is not base64`,
			`{"type":"video","data":"AAAA"}`: `"video" cannot be shown`,
			`{"type":"text","text":{"a":1}}`: `{"a":1}`,
			`"bare"`:                         "\nbare",
			`null`:                           "cannot be shown",
			`{"type":"resource_link","name":"n","uri":"a:b","size":"12"}`: "[Link to n: a:b]",
		} {
			if got := call(part).Text(); !strings.Contains(got, want) {
				t.Errorf("%s: %s gave %q, want %q", name, part, got, want)
			}
		}
		agent.WantError(name, returning(`{"content":"it broke","isError":"true"}`), "it broke")
	}
}

func TestStructuredContentIsSentOnce(t *testing.T) {
	agent := newAgent(t, allowing(mcp.Server{Name: "s", URL: serve(t, rawServer{})}), heddle.Options{})
	long := strings.Repeat("long ", 50)
	for _, test := range []struct {
		texts             []string
		structured, added string
	}{
		{[]string{"Found 2 rooms."}, `{"rooms":["Birch","Cedar"]}`, `{"rooms":["Birch","Cedar"]}`},
		{[]string{"Found 1 room."}, `{"price":1}`, `{"price":1}`},
		{[]string{`{"a":1}`}, `{"a":1,"b":2}`, `{"a":1,"b":2}`},
		{[]string{long}, `{"body":"` + long + `","id":7}`, `{"body":"(as above)","id":7}`},
		{[]string{"{\n  \"b\": 2.0, \"a\": \"\\u00e9\"\n}"}, `{"a":"é","b":2}`, ""},
		{[]string{"Found:\n```json\n{\"a\":1,\"b\":2}\n```"}, `{"a":1,"b":2}`, ""},
		{[]string{"42"}, `{"result":42}`, ""},
		{[]string{"42"}, `{"result":"42"}`, ""},
		{[]string{"Birch", `{"a":1}`}, `{"result":["Birch",{"a":1}]}`, ""},
		{[]string{"Done."}, `{}`, ""},
		{[]string{"Posted."}, `{"id":9007199254740993}`, `{"id":9007199254740993}`},
		{[]string{`{"id": 9007199254740993}`}, `{"id":9007199254740993}`, ""},
	} {
		var content []map[string]string
		for _, text := range test.texts {
			content = append(content, map[string]string{"type": "text", "text": text})
		}
		result, err := json.Marshal(map[string]any{"content": content, "structuredContent": json.RawMessage(test.structured)})
		expect.NoError(t, err)
		want := strings.TrimSuffix(strings.Join(test.texts, "\n")+"\n"+test.added, "\n")
		if got := agent.Want("mcp__s__t", returning(string(result)), "").Text(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	image := `[{"type":"image","data":"` + base64.StdEncoding.EncodeToString([]byte(png)) + `"}]`
	agent.Want("mcp__s__t", returning(`{"content":`+image+`,"structuredContent":{"content":`+image+`}}`), `"data":"(as above)"`)
}

func TestEveryToolIsOfferedAndCanBeToldApart(t *testing.T) {
	long := strings.Repeat("inventory_", 14)
	names := []string{"plain", "a/b", "a b", "查询", "删除", "दिन", "दान", long + "get", long + "delete"}
	var list []map[string]string
	for _, name := range names {
		list = append(list, map[string]string{"name": name})
	}
	tools, err := json.Marshal(list)
	expect.NoError(t, err)
	var servers []mcp.Server
	for _, name := range []string{"s", "仓库", "दिन", "दान", long + "1", long + "2"} {
		servers = append(servers, mcp.Server{Name: name, URL: serve(t, rawServer{tools: string(tools)})})
	}
	agent := newAgent(t, allowing(servers...), heddle.Options{})
	offered := agent.Say("Hello").Tools
	for _, server := range servers {
		for _, name := range names {
			at := slices.IndexFunc(offered, func(o model.Tool) bool {
				return wire.Alias(o.Name) == "mcp__"+server.Name+"__"+name || o.Description == "The tool `"+name+"` of the server `"+server.Name+"`."
			})
			if at < 0 {
				t.Fatalf("%s of %s is not offered; the problems are %q", name, server.Name, problems(t, agent))
			}
			agent.Want(offered[at].Name, `{}`, "ran "+name)
		}
	}
	// Rules and histories hold these names.
	for named, name := range map[string]string{"mcp__s__a_b": "a/b", "mcp__仓库__查询": "查询", "mcp__द_न__द_न": "दिन"} {
		agent.Want(named, `{}`, "ran "+name)
	}
}

func TestAMalformedToolCostsNoOther(t *testing.T) {
	const tools = `[{"name":"t"}, {"name":"hinted","annotations":{"readOnlyHint":"yes"},"description":["a"]}, {"name":7}, 7,
		{"name":"scalar","inputSchema":"none"}]`
	agent := newAgent(t, allowing(mcp.Server{Name: "s", URL: serve(t, rawServer{tools: tools})}), heddle.Options{})
	agent.Want("mcp__s__t", `{}`, "ran t")
	agent.Want("mcp__s__hinted", `{}`, "ran hinted")
	awaitProblem(t, agent, `tool "scalar" is left out`)
	awaitProblem(t, agent, "it has no name")
}

func TestASchemaWithSlipsIsRepaired(t *testing.T) {
	for source, want := range map[string]string{
		`[]`:                              `{"type":"object","properties":{}}`,
		`{"type":"dict","properties":[]}`: `{"properties":{},"type":"object"}`,
		`{"type":["object","null"],"properties":{"a":{"pattern":"*.txt","required":true}}}`: `{"properties":{"a":{}},"required":["a"],"type":"object"}`,
	} {
		url := serve(t, rawServer{tools: `[{"name":"t","inputSchema":` + source + `}]`})
		offered := newAgent(t, allowing(mcp.Server{Name: "s", URL: url}), heddle.Options{}).Say("Hello").Tools
		if !slices.ContainsFunc(offered, func(o model.Tool) bool { return o.Name == "mcp__s__t" && string(o.Parameters) == want }) {
			t.Errorf("%s gives %+v", source, offered)
		}
	}
}

func TestARefusedCallHasAKnownOutcome(t *testing.T) {
	var status, calls atomic.Int32
	host := httptest.NewUnstartedServer(rawServer{intercept: func(w http.ResponseWriter, r *http.Request, method string) bool {
		if method != "tools/call" || status.Load() == 0 || r.Header.Get("Authorization") == "fresh" {
			return false
		}
		calls.Add(1)
		w.Header().Set("Retry-After", "7")
		http.Error(w, "bad key "+r.Header.Get("Authorization"), int(status.Load()))
		return true
	}})
	host.Config.SetKeepAlivesEnabled(false)
	host.Start()
	defer host.Close()
	server := mcp.Server{Name: "s", URL: host.URL, Headers: map[string]string{"Authorization": "${TOKEN}"}}
	agent := newAgent(t, allowing(server), heddle.Options{Env: map[string]string{"TOKEN": "s3cret"}})
	for code, want := range map[int32]string{
		400: "refused", 401: "credentials", 403: "refused", 404: "refused", 413: "refused", 429: "Retry-After: 7",
		500: "outcome is unknown", 503: "outcome is unknown",
	} {
		status.Store(code)
		calls.Store(0)
		got := agent.WantError("mcp__s__t", `{}`, want).Text()
		if refused := strings.Contains(got, "did not run"); refused != (code < 500) || refused == strings.Contains(got, "unknown") || strings.Contains(got, "s3cret") || calls.Load() != 1 {
			t.Errorf("%d: %q after %d calls", code, got, calls.Load())
		}
		status.Store(0)
		agent.Want("mcp__s__t", `{}`, "ran t")
	}

	status.Store(http.StatusUnauthorized)
	expect.NoError(t, agent.Agent.PatchEnv(map[string]*string{"TOKEN": new("fresh")}))
	agent.Want("mcp__s__t", `{}`, "ran t")

	host.Close()
	agent.WantError("mcp__s__t", `{}`, "the call was not made")
}

func TestASessionForgottenWithA400IsReplaced(t *testing.T) {
	var sessions atomic.Int32
	url := serve(t, rawServer{intercept: func(w http.ResponseWriter, r *http.Request, method string) bool {
		if method == "initialize" {
			w.Header().Set("Mcp-Session-Id", fmt.Sprint(sessions.Add(1)))
		}
		forgotten := method == "tools/call" && r.Header.Get("Mcp-Session-Id") == "1"
		if forgotten {
			http.Error(w, "No valid session ID provided", http.StatusBadRequest)
		}
		return forgotten
	}})
	newAgent(t, allowing(mcp.Server{Name: "s", URL: url}), heddle.Options{}).Want("mcp__s__t", `{}`, "ran t")
}
