package config_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/heddle/heddle/config"
	"github.com/heddle/heddle/internal/testkit/apitest"
	"github.com/heddle/heddle/internal/testkit/expect"
)

const webhookSecret = "whsec_dGhlLXNlY3JldC1vZi10aGVzZS10ZXN0cy1vbmx5"

func TestMistakesInWebhooksAreNamed(t *testing.T) {
	t.Chdir(t.TempDir())
	const good = `{url: "http://127.0.0.1:1", secret_env: S`
	for entries, want := range map[string]string{
		`{secret_env: S}`:                         "webhooks[0].url",
		`{url: "http://127.0.0.1:1"}`:             "webhooks[0].secret_env",
		`{url: 127.0.0.1/hook, secret_env: S}`:    "webhooks[0].url: the URL must be http",
		good + `, events: [run.end]}`:             "run.ended",
		good + `, events: []}`:                    "webhooks[0].events: is empty",
		good + `, name: my app}`:                  "webhooks[0].name",
		good + `}, ` + good + `}`:                 "webhooks[1]: cannot be told from webhooks[0]",
		good + `, timeout_seconds: 0}`:            "webhooks[0].timeout_seconds",
		good[:len(good)-1] + webhookSecret + `=}`: "webhooks[0].secret_env",
	} {
		err := problems(t, "model: openai/test\nwebhooks: ["+entries+"]", config.Overrides{})
		if len(err.Problems) != 1 || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), webhookSecret) {
			t.Errorf("%s gives %v, want only %q", entries, err, want)
		}
	}
}

func TestAWebhookWithoutItsSecretKeepsTheAgentFromStarting(t *testing.T) {
	t.Chdir(t.TempDir())
	for value, want := range map[string]string{"": "HOOK_SECRET is not set", "not base64!": "HOOK_SECRET cannot be used"} {
		t.Setenv("HOOK_SECRET", value)
		file := load(t, "model: openai/test\nsession: none\nwebhooks: [{url: 'http://127.0.0.1:1', secret_env: HOOK_SECRET}]", config.Overrides{})
		expect.Contains(t, strings.Join(file.Warnings(), "\n"), want)
		_, err := file.Open(t.Context(), config.OpenOptions{})
		expect.Contains(t, fmt.Sprint(err), "webhooks[0].secret_env", want)
		open(t, file, config.OpenOptions{ReadOnly: true})
	}
}

func TestANamedWebhooksBacklogFollowsAReloadToItsNewURL(t *testing.T) {
	t.Chdir(t.TempDir())
	var mu sync.Mutex
	ids := map[string]string{}
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		if ids[r.URL.Path] = r.Header.Get("webhook-id"); r.URL.Path == "/wrong" {
			http.NotFound(w, r)
		}
	}))
	defer receiver.Close()
	idAt := func(path string) string {
		mu.Lock()
		defer mu.Unlock()
		return ids[path]
	}
	_, model := serve(t, apitest.Text("done"))
	text := func(path string) string {
		return fmt.Sprintf("%s\nsession: none\nwebhooks: [{name: app, url: %q, secret_env: HOOK_SECRET}]", model, receiver.URL+path)
	}
	write(t, ".env", "HOOK_SECRET="+webhookSecret+"\r\n")
	runtime := open(t, load(t, text("/wrong"), config.Overrides{}), config.OpenOptions{})
	expect.Value(prompt(t, runtime.Agent))(t)
	expect.Eventually(t, "an attempt at the wrong URL", func() bool { return idAt("/wrong") != "" })

	started := expect.Value(runtime.Agent.Plugins().Status("webhook-app"))(t).RegisteredAt
	expect.Value(runtime.Reload(t.Context()))(t)
	expect.Equal(t, expect.Value(runtime.Agent.Plugins().Status("webhook-app"))(t).RegisteredAt, started, "the start of a webhook that has not changed")

	write(t, "agent.yaml", text("/right"))
	expect.Value(runtime.Reload(t.Context()))(t)
	expect.Eventually(t, "the same webhook at the right URL", func() bool { return idAt("/right") == idAt("/wrong") })
}
