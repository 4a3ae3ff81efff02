package baseline

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/testkit/apitest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/schedule"
	"github.com/heddle/heddle/tool"
	"github.com/heddle/heddle/toolkit/goal"
	"github.com/heddle/heddle/toolkit/memory"
	sqliteindex "github.com/heddle/heddle/toolkit/memory/sqlite"
)

// folders returns a backend's fixture in each release.
func folders(t *testing.T, backend string) (paths []string) {
	for _, release := range expect.Value(os.ReadDir(fixtures))(t) {
		paths = append(paths, filepath.Join(fixtures, release.Name(), backend))
	}
	return paths
}

func eachFixture(t *testing.T, test func(t *testing.T, open backend, folder string)) {
	for name, open := range backends {
		for _, folder := range folders(t, name) {
			t.Run(strings.TrimPrefix(filepath.ToSlash(folder), fixtures+"/"), func(t *testing.T) { test(t, open, folder) })
		}
	}
}

func TestStoredDataReadsAsItDidAndContinues(t *testing.T) {
	eachFixture(t, func(t *testing.T, open backend, folder string) {
		storage, _ := open(t, folder)
		s := openShop(t, storage, withoutWorkers)
		expectRecorded(t, s.observe(), readGzip(t, filepath.Join(folder, expectedFile)))
		s.close()

		openShop(t, storage, working).continueAll()
	})
}

// The next release's fixtures will hold what the scenario stores today.
func TestTheScenarioContinues(t *testing.T) {
	storage, _ := openSQLite(t, "")
	fill(t, storage)
	openShop(t, storage, working).continueAll()
}

func (s *shop) continueAll() {
	s.continueJobs()
	s.continueWaitingRuns()
	s.continueInterruptedRuns()
	if slices.Contains(s.sessionIDs(s.agent), "parked") { // 1.0 had no such runs
		s.continueAfterOutages()
	}
	s.continueConversations()
	s.continueWithoutWhatWasRefused()
	s.continuePlugins()
	s.observe() // the steps that mix old messages with new are exact too
}

func (s *shop) continueAfterOutages() {
	s.completes(s.wait(s.session("failed").Resume(s.t.Context())))
	expect.Equal(s.t, s.takeEffects(), "", "what the queued retry did again")
	s.completes(s.wait(s.retry("parked")))
	expect.Equal(s.t, s.takeEffects(), "buy Ulysses", "what the parked run did")
}

func (s *shop) continueJobs() {
	t := s.t
	expect.Eventually(t, "the overdue job", func() bool {
		return expect.Value(s.agent.Schedule().Get(t.Context(), "overdue"))(t).State == schedule.Succeeded
	})
	expect.Equal(t, s.takeEffects(), "restock Dune", "what the jobs did")
}

func (s *shop) continueWaitingRuns() {
	t, ctx := s.t, s.t.Context()
	for _, id := range []string{"approval", "parent"} {
		s.completes(s.wait(s.answer(id, tool.Answer{Decision: tool.Approve})))
		expect.Equal(t, s.takeEffects(), "refund Emma", "what approving did in "+id)
	}
	for _, id := range []string{"question", "external"} {
		s.completes(s.wait(s.answer(id, tool.TextAnswer("It is torn."))))
		s.expectSent("It is torn.")
	}
	s.completes(s.wait(s.session("answered").Resume(ctx)))
	expect.Equal(t, s.takeEffects(), "refund Emma", "what the queued answer did")
	s.expectSent("The customer is at the door.")
	expect.Equal(t, s.wait(s.session("stopped").Resume(ctx)).StopReason, heddle.StopCancelled, "the end of the stopped run")
	expect.Equal(t, s.takeEffects(), "", "what the stopped run did")
}

func (s *shop) continueInterruptedRuns() {
	t, ctx := s.t, s.t.Context()
	s.completes(s.wait(s.session("interrupted").Resume(ctx)))
	expect.Equal(t, s.takeEffects(), "", "what an interrupted call did again")
	unknown := func(e heddle.Event) bool { return e.Call != nil && e.Call.OutcomeUnknown }
	expect.Equal(t, slices.ContainsFunc(all(t, s.session("interrupted").Timeline(ctx, 0)), unknown), true, "whether its outcome is unknown")

	s.completes(s.wait(s.session("repeatable").Resume(ctx)))
	expect.Equal(t, s.takeEffects(), "reserve Emma", "what an idempotent call did again")

	s.completes(s.wait(s.session("queued").Resume(ctx)))
	s.expectSent("Are you open?")
}

func (s *shop) continueConversations() {
	t, ctx := s.t, s.t.Context()
	for _, id := range []string{"chat", "responses", "anthropic", "gemini", "forked"} {
		result := s.completes(s.run(id, heddle.Text("And Emma"), apitest.Calling("buy", `{"book":"Emma"}`)))
		s.expectSent("Dune and 三体, please", "And Emma")
		books := cart.Get(result.State)
		expect.Equal(t, strings.Join([]string{books[0], books[1], books[len(books)-1]}, " "), "Dune 三体 Emma", "the cart of "+id)
	}
	repeated := s.run("gemini", heddle.Prompt{Text: "Dune and 三体, please", IdempotencyKey: "first"})
	expect.Equal(t, repeated.Text, "Both are ordered.", "the answer to a repeated prompt")
	s.completes(s.run("chat", heddle.Text("Return it, as approved for good"), apitest.Calling("refund", `{"book":"Dune"}`)))

	s.completes(s.run("long", heddle.Text("What was on the first list?"), apitest.Calling("context_read", `{"ref":"result:2:0"}`)))
	s.expectSent("The customer browsed.")
	if read := s.lastRequest().Last().Text; !strings.Contains(read, "Frank Herbert") {
		t.Errorf("a compacted result is read back as %q", read)
	}

	if _, err := s.session("archived").Prompt(ctx, heddle.Text("Hello")); !errors.Is(err, heddle.ErrArchived) {
		t.Errorf("prompting an archived session gave %v", err)
	}
	expect.NoError(t, s.agent.Sessions().Unarchive(ctx, "archived"))
	s.completes(s.run("archived", heddle.Text("Hello")))
	s.expectSent("Just looking")
}

func (s *shop) continueWithoutWhatWasRefused() {
	s.completes(s.run("refused", heddle.Text("Hello")))
	s.expectSent("This one, please", "An image is left out", "This is left out", "Never mind")
	if body := s.lastRequest().Body; bytes.Contains(body, []byte("barred")) {
		s.t.Errorf("what the provider refused is sent again: %s", body)
	}
}

func (s *shop) continuePlugins() {
	t, ctx := s.t, s.t.Context()
	s.completes(s.run("plugins", heddle.Text("What is left?")))
	s.expectSent("[ ] Wrap the books")
	for _, text := range []string{"delivery", "北京"} {
		expect.Equal(t, len(expect.Value(s.index.Find(ctx, memories, memory.Query{Text: text}))(t)), 1, "the memories found for "+text)
	}

	control := goal.Of(s.agent.Plugins(), "goal")
	expect.Value(control.Resume(ctx, goal.Limits{MaxRounds: 2}))(t)
	expect.Eventually(t, "the goal's limit", func() bool { return expect.Value(control.Status(ctx))(t).State == goal.LimitReached })
	expect.Equal(t, expect.Value(control.Status(ctx))(t).Rounds, 2, "the goal's rounds")

	children := len(s.sessionIDs(s.clerk))
	expect.NoError(t, s.agent.Sessions().Delete(ctx, "plugins"))
	expect.Equal(t, len(s.sessionIDs(s.clerk)), children-1, "the children left after deleting a parent")
	expect.Equal(t, len(all(t, s.stock().List(ctx, ""))), 1, "the plugin data left after deleting an owner")
}

func (s *shop) lastRequest() *apitest.Request {
	requests := s.server.Requests()
	return requests[len(requests)-1]
}

func (s *shop) expectSent(texts ...string) {
	s.t.Helper()
	for _, text := range texts {
		if body := s.lastRequest().Body; !bytes.Contains(body, []byte(text)) {
			s.t.Errorf("the last request lacks %q: %s", text, body)
		}
	}
}

func TestAnExportImportsAndContinues(t *testing.T) {
	eachFixture(t, func(t *testing.T, _ backend, folder string) {
		index := expect.Value(sqliteindex.OpenInMemory(t.Context()))(t)
		t.Cleanup(func() { index.Close() })
		s := openShop(t, storage{journal.NewMemory(), index}, working)
		session := expect.Value(s.agent.Sessions().Import(t.Context(), bytes.NewReader(readGzip(t, filepath.Join(folder, exportFile))), ""))(t)

		var recorded struct {
			Sessions map[string]map[string]json.RawMessage
		}
		expect.NoError(t, json.Unmarshal(readGzip(t, filepath.Join(folder, expectedFile)), &recorded))
		exported := recorded.Sessions["shop/answered"]
		delete(exported, "Info") // stores keep its times to different precisions
		expectRecorded(t, s.observeSession(session), expect.Value(json.Marshal(exported))(t))

		s.completes(s.wait(session.Resume(t.Context())))
		expect.Equal(t, s.takeEffects(), "refund Emma", "what the queued answer did")
	})
}
