package main

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/heddle/heddle/internal/testkit/apitest"
	"github.com/heddle/heddle/internal/testkit/bintest"
)

// toolsOnly calls tools, and ignores images, schemas and the cache.
func toolsOnly() *apitest.Server {
	return apitest.NewFunc(func(r *apitest.Request) apitest.Reply {
		if len(r.Tools) > 0 && r.Step() == 0 {
			return apitest.Calling(r.Tools[0], `{"city":"Paris"}`)
		}
		return apitest.Text("Hello.")
	})
}

func liveStatuses(out bintest.Output) string {
	var statuses []string
	for _, finding := range bintest.JSON[checkReport](out).Live {
		statuses = append(statuses, finding.Probe+" "+string(finding.Status))
	}
	return strings.Join(statuses, ", ")
}

func TestLiveCheckFailsOnlyForWhatTheAgentNeeds(t *testing.T) {
	f := newFixture(t, toolsOnly(), "")
	f.Run("check", "--live").Expect(0, "valid", `text    ok       "Hello."`, "image   warning", "--mmproj")
	equal(t, "a store was made", exists(filepath.Join(f.Home, "stores")), false)

	f.Write("agent.yaml", fmt.Sprintf("model: {name: test, base_url: %q, response_format: json_object}", f.server.URL))
	equal(t, "with a schema", liveStatuses(f.Run("check", "--live", "--json").Expect(1)),
		"text ok, call ok, image warning, schema failed, cache warning")
}

func TestLiveCheckNeedsCallsOnlyOfAnAgentWithTools(t *testing.T) {
	f := newFixture(t, echo(), "")
	f.Run("check", "--live").Expect(1, "call    failed")
	f.configure("tools: {builtin: []}\ncontext_policy: {enabled: false}")
	f.Run("check", "--live").Expect(0, "call    warning")
}

func TestLiveCheckUsesTheKeyAndNoFallback(t *testing.T) {
	const key = "sk-a-key-from-dotenv"
	f := newFixture(t, apitest.NewFunc(func(r *apitest.Request) apitest.Reply {
		return apitest.Error(401, "Incorrect key: "+r.Header.Get("Authorization"))
	}), "")
	fallback := toolsOnly()
	defer fallback.Close()
	f.Write("agent.yaml", fmt.Sprintf("model: {name: test, base_url: %q, api_key_env: MY_KEY, headers_env: {X-Team: TEAM}, fallbacks: [{name: other, base_url: %q}]}",
		f.server.URL, fallback.URL))
	f.Run("check", "--live").Expect(2, "TEAM")
	equal(t, "requests without the secrets", len(f.server.Requests()), 0)

	f.Write(".env", "TEAM=blue-team\nMY_KEY="+key)
	out := f.Run("check", "--live", "--json").Expect(1, "model.api_key_env")
	equal(t, "the findings", liveStatuses(out), "text failed, call skipped, image skipped, schema skipped, cache skipped")
	equal(t, "the key that was sent", f.lastRequest().Header.Get("Authorization"), "Bearer "+key)
	equal(t, "the key is shown", strings.Contains(out.String(), key), false)
	equal(t, "requests to the fallback", len(fallback.Requests()), 0)
}
