package main

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/client"
	"github.com/heddle/heddle/internal/testkit/apitest"
	"github.com/heddle/heddle/internal/testkit/bintest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/internal/testkit/pgtest"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/schedule"
	"github.com/heddle/heddle/store/sqlite"
)

// spreading is a model that has a prompt remembered and handed to any sub-agent, or never ends its reply.
func spreading() *apitest.Server {
	return apitest.NewFunc(func(r *apitest.Request) apitest.Reply {
		text := r.Last().Text
		switch {
		case r.Last().Role != model.RoleUser:
			return apitest.Text("Noted: " + r.Messages[0].Text)
		case strings.HasPrefix(text, "hang"):
			return apitest.Reply{Text: text, Hold: make(chan struct{})}
		}
		reply := apitest.Calling("memory_remember", `{"text":`+strconv.Quote(text)+`}`)
		if slices.Contains(r.Tools, "helper") {
			reply.Calls = append(reply.Calls, apitest.Call{Name: "helper", Arguments: `{"task":` + strconv.Quote(text) + `}`})
		}
		return reply
	})
}

func TestEraseLeavesNoTextInSQLiteFiles(t *testing.T) {
	f := newFixture(t, spreading(), "")
	eraseLeavesNoText(t, f, "session: {path: data/sessions.db}\n", func() (all []byte) {
		for _, path := range expect.Value(filepath.Glob(filepath.Join(f.Dir, "data", "*.db*")))(t) {
			if !strings.HasSuffix(path, "-shm") && !strings.HasSuffix(path, "-lock") { // which hold no rows, and may be locked
				all = append(all, expect.Value(os.ReadFile(path))(t)...)
			}
		}
		return all
	})
}

func TestEraseLeavesNoTextInAPostgresDump(t *testing.T) {
	f := newFixture(t, spreading(), "")
	server := pgtest.Start(t)
	url := server.Database(t)
	f.Env = append(f.Env, "DATABASE="+url)
	eraseLeavesNoText(t, f, "session: {backend: postgres, url_env: DATABASE}\n", func() []byte { return server.Dump(t, url) })
}

// eraseLeavesNoText erases one of two users while a server works for both. Every id and text of theirs has their name.
func eraseLeavesNoText(t *testing.T, f fixture, session string, stored func() []byte) {
	refusing := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) }))
	t.Cleanup(refusing.Close)
	const memory = "memory: {enabled: true, meta_key: user}\n"
	f.Write("helper.yaml", fmt.Sprintf("model: {name: test, base_url: %q}\n", f.server.URL)+memory)
	f.Env = append(f.Env, "WEBHOOK_SECRET=whsec_"+webhookKey)
	f.configure(session + memory + fmt.Sprintf("subagents: [helper.yaml]\nwebhooks: [{url: %q, secret_env: WEBHOOK_SECRET}]\n", refusing.URL))
	s, ctx := f.serve(t), t.Context()
	agent := expect.Value(client.Dial(ctx, s.HTTP, client.Options{Token: s.Token}))(t)
	defer agent.Close()

	for _, user := range []string{"zebulon", "quentin"} {
		create := func(id string) *client.Session {
			return expect.Value(agent.Sessions().Create(ctx, heddle.SessionOptions{ID: user + id, Meta: map[string]string{"user": user}}))(t)
		}
		chat, busy := create("-chat"), create("-busy")
		expect.Value(expect.Value(chat.Prompt(ctx, heddle.Text(strings.Repeat("I am "+user+". ", 200))))(t).Wait(ctx))(t)
		expect.Value(chat.Fork(ctx, heddle.ForkOptions{ID: user + "-fork"}))(t)
		expect.NoError(t, agent.Sessions().Archive(ctx, user+"-fork"))
		expect.Value(agent.Schedule().Add(ctx, schedule.Spec{ID: user + "-job", SessionID: chat.ID(), Text: user, Cron: "@every 2400h"}))(t)
		for range 2 {
			expect.Value(busy.Prompt(ctx, heddle.Prompt{Text: "hang on, " + user, FollowUp: true}))(t)
		}
		expect.Eventually(t, "the reply that hangs", func() bool { return f.lastRequest().Last().Text == "hang on, "+user })
	}
	holds := func(text string) bool { // a dump has bytea in hex
		all := stored()
		return bytes.Contains(all, []byte(text)) || bytes.Contains(all, hex.AppendEncode(nil, []byte(text)))
	}

	f.Run("erase", "--meta", "user=zebulon", "--dry-run").Expect(0, "would erase", "zebulon-fork", "(of assistant/helper)", "zebulon-job", "memories  2")
	expect.Equal(t, holds("I am zebulon"), true, "the text is there after the dry run")

	erased := bintest.JSON[heddle.Erased](f.Run("erase", "--meta", "user=zebulon", "--json").Expect(0))
	expect.Equal(t, []int{len(erased.Sessions), len(erased.Jobs), erased.Removed["memories"]}, []int{4, 1, 2}, "sessions, jobs and memories")
	expect.Equal(t, []bool{holds("zebulon"), holds("I am quentin")}, []bool{false, true}, "each user's text is there")

	erased = expect.Value(agent.Erase(ctx, heddle.EraseOptions{Meta: map[string]string{"user": "quentin"}}))(t)
	expect.Equal(t, []int{len(erased.Sessions), len(erased.Jobs), erased.Removed["memories"]}, []int{4, 1, 2}, "the same, by the route")
	expect.Equal(t, holds("quentin"), false, "the second user's text is there")
}

func TestServeFinishesAnErasureThatWasKilled(t *testing.T) {
	f := newFixture(t, echo(), "session: {path: sessions.db}\n")
	for _, id := range []string{"held", "first"} {
		f.Run("run", "--session", id, "--meta", "user=u42", "hello").Expect(0)
	}
	store := expect.Value(sqlite.Open(t.Context(), filepath.Join(f.Dir, "sessions.db"), sqlite.Options{}))(t)
	defer store.Close()
	gone := func(id string) func() bool {
		return func() bool {
			_, err := store.Head(t.Context(), journal.ID{Agent: "assistant", Session: id})
			return err != nil
		}
	}
	lease := expect.Value(store.Acquire(t.Context(), journal.ID{Agent: "assistant", Session: "held"}))(t)
	erase := f.Start("erase", "--meta", "user=u42")
	expect.Eventually(t, "the first session to go", gone("first"))
	erase.Kill()
	expect.NoError(t, lease.Release())

	f.serve(t)
	expect.Eventually(t, "the other to go unasked", gone("held"))
}

func TestEraseRefusesWhatIsUnclear(t *testing.T) {
	f := newFixture(t, echo(), "")
	f.Run("run", "--session", "s1", "--meta", "user=u42", "hello").Expect(0)
	f.Run("erase").Expect(2, "--meta user=u42")
	f.Run("erase", "--meta", "user=").Expect(2, "neither empty")
	s := f.serve(t)
	for query, body := range map[string]string{
		"?dry_run=true": `{"meta":{"user":"u42"}}`, "": `{"meta":{"user":"u42"},"dryRun":true}`, "?": `{"meta":{}}`,
	} {
		request := expect.Value(http.NewRequestWithContext(t.Context(), http.MethodPost, s.HTTP+"/v1/erase"+query, strings.NewReader(body)))(t)
		request.Header = http.Header{"Authorization": {"Bearer " + s.Token}, "Content-Type": {"application/json"}}
		response, err := http.DefaultClient.Do(request)
		expect.NoError(t, err)
		expect.Equal(t, response.StatusCode, http.StatusBadRequest, string(expect.Value(io.ReadAll(response.Body))(t)))
		expect.NoError(t, response.Body.Close())
	}
	f.show("s1")
}

func TestRetentionIsAppliedByAServerAndNotByALook(t *testing.T) {
	f := newFixture(t, echo(), "")
	f.Run("run", "--session", "s1", "hello").Expect(0)
	f.configure("retention: {archive_after_days: 2, delete_after_days: 1}\n")
	expect.Contains(t, f.Run("check").String(), "retention.delete_after_days", "cannot be less")
	f.configure("retention: {delete_after_days: 0.00000001}\n")
	for range 2 {
		f.Run("sessions", "list").Expect(0, "s1")
	}
	f.serve(t)
	expect.Eventually(t, "the session to go", func() bool { return strings.Contains(f.Run("sessions", "show", "s1").String(), "does not exist") })
}
