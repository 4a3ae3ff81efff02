package main

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/heddle/heddle/internal/testkit/apitest"
	"github.com/heddle/heddle/internal/testkit/bintest"
	"github.com/heddle/heddle/internal/testkit/expect"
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
	expect.Equal(t, exists(filepath.Join(f.Home, "stores")), false, "a store was made")

	f.Write("agent.yaml", fmt.Sprintf("model: {name: test, base_url: %q, response_format: json_object}", f.server.URL))
	expect.Equal(t, liveStatuses(f.Run("check", "--live", "--json").Expect(1)), "text ok, call ok, image warning, schema failed, cache warning", "with a schema")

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
	expect.Equal(t, len(f.server.Requests()), 0, "requests without the secrets")

	f.Write(".env", "TEAM=blue-team\nMY_KEY="+key)
	out := f.Run("check", "--live", "--json").Expect(1, "model.api_key_env")
	expect.Equal(t, liveStatuses(out), "text failed, call skipped, image skipped, schema skipped, cache skipped", "the findings")
	expect.Equal(t, f.lastRequest().Header.Get("Authorization"), "Bearer "+key, "the key that was sent")
	expect.Equal(t, strings.Contains(out.String(), key), false, "the key is shown")
	expect.Equal(t, len(fallback.Requests()), 0, "requests to the fallback")
}
