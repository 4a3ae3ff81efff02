package main

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/testkit/apitest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/internal/testkit/testenv"
	"github.com/heddle/heddle/plugin"
	"github.com/heddle/heddle/tool"
)

const webhookKey = "dGhlLXNlY3JldC1vZi10aGVzZS10ZXN0cy1vbmx5"

// withWebhook gives the agent a webhook, and the external tool look_up.
func (f fixture) withWebhook(t *testing.T, receiver http.HandlerFunc) {
	server := httptest.NewServer(receiver)
	t.Cleanup(server.Close)
	f.Env = append(f.Env, "WEBHOOK_SECRET=whsec_"+webhookKey)
	f.configure(fmt.Sprintf("tools: {external: [{name: look_up}]}\nwebhooks: [{url: %q, secret_env: WEBHOOK_SECRET}]\n", server.URL))
}

func TestRunSendsItsWebhookBeforeItExitsAndCheckSendsNone(t *testing.T) {
	f := newFixture(t, echo(), "")
	var received atomic.Int64
	f.withWebhook(t, func(http.ResponseWriter, *http.Request) { received.Add(1) })
	f.Run("check").Expect(0)
	expect.Equal(t, received.Load(), 0, "webhooks after check")
	f.Run("run", "hello").Expect(0, "echo hello")
	expect.Equal(t, received.Load(), 1, "webhooks after run")
}

func TestAWebhookSurvivesAKillAndPassesThePythonLibrarysCheck(t *testing.T) {
	python := testenv.Variable(t, "HEDDLE_TEST_PYTHON", "a Python that has standardwebhooks")
	f := newFixture(t, apitest.New(apitest.Calling("look_up", `{"q":"<织机> & \"loom\""}`), apitest.Text("Found: 织机")), "")
	var refusedID atomic.Pointer[string]
	var up atomic.Pointer[httputil.ReverseProxy]
	f.withWebhook(t, func(w http.ResponseWriter, r *http.Request) {
		if proxy := up.Load(); proxy != nil {
			proxy.ServeHTTP(w, r)
			return
		}
		refusedID.Store(new(r.Header.Get("webhook-id")))
		w.WriteHeader(http.StatusServiceUnavailable)
	})
	cmd := exec.Command(python, "../../examples/python/webhook_receiver.py", "0")
	cmd.Env = f.Env
	receiver := f.Launch(cmd)
	receiver.Await("/\n")
	address := expect.Value(url.Parse(regexp.MustCompile(`http://127\.0\.0\.1:\d+`).FindString(receiver.Stderr())))(t)
	if address.Host == "" {
		t.Fatalf("the receiver said %q", receiver.Stderr())
	}
	received := func(n int) plugin.Notice {
		expect.Eventually(t, "a webhook whose signature is right", func() bool { return strings.Count(receiver.Stdout(), "\n") > n })
		var body struct{ Data plugin.Notice }
		expect.NoError(t, json.Unmarshal([]byte(strings.Split(receiver.Stdout(), "\n")[n]), &body))
		return body.Data
	}

	first := f.serve(t)
	ctx, session := remoteSession(t, first.HTTP, first.Token)
	expect.Value(session.Prompt(ctx, heddle.Text("find it")))(t)
	first.Await("notice will be tried again")
	first.Kill()

	up.Store(httputil.NewSingleHostReverseProxy(address))
	second := f.serve(t)
	wait := received(0)
	expect.Equal(t, wait.ID, *refusedID.Load(), "the id after the kill")
	ctx, session = remoteSession(t, second.HTTP, second.Token)
	expect.Value(session.Answer(ctx, wait.Pending.ID, tool.TextAnswer("a loom")))(t)
	expect.Equal(t, received(1).Result.Text, "Found: 织机")

	second.Kill()
	written := first.Stderr() + second.Stderr()
	expect.NoError(t, filepath.WalkDir(f.Home, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			written += string(expect.Value(os.ReadFile(path))(t))
		}
		return err
	}))
	expect.Equal(t, strings.Contains(written, "find it"), true, "the store is among what was read")
	expect.Equal(t, strings.Contains(written, webhookKey), false, "the secret is in the store or the log")
}
