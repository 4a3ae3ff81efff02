package heddle_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/schedule"
	"github.com/heddle/heddle/tool"
)

// formatless is a store written for Heddle 1.0, which does not keep a session's format.
type formatless struct{ journal.Store }

func (s formatless) Head(ctx context.Context, id journal.ID) (journal.Head, error) {
	head, err := s.Store.Head(ctx, id)
	head.Format = 0
	return head, err
}

func (s formatless) Inbox(ctx context.Context, id journal.ID) (journal.Head, []journal.Entry, error) {
	head, entries, err := s.Store.Inbox(ctx, id)
	head.Format = 0
	return head, entries, err
}

func (s formatless) Submit(ctx context.Context, id journal.ID, key string, admit func(journal.Head, []journal.Entry) ([]byte, error)) (journal.Receipt, error) {
	return s.Store.Submit(ctx, id, key, func(head journal.Head, entries []journal.Entry) ([]byte, error) {
		head.Format = 0
		return admit(head, entries)
	})
}

var sessionS = journal.ID{Agent: "default", Session: "s"}

// queue adds an inbox entry as another version of Heddle would.
func (h *harness) queue(entry string) {
	h.t.Helper()
	_, err := h.opts.Store.Submit(h.ctx, sessionS, "", func(journal.Head, []journal.Entry) ([]byte, error) { return []byte(entry), nil })
	expect.NoError(h.t, err)
}

// appendNewer appends a record as a version that writes format 99 would.
func (h *harness) appendNewer(record string) {
	h.t.Helper()
	var lease journal.Writer
	expect.Eventually(h.t, "the session is free", func() bool {
		var err error
		lease, err = h.opts.Store.Acquire(h.ctx, sessionS)
		return err == nil
	})
	head, err := h.opts.Store.Head(h.ctx, sessionS)
	expect.NoError(h.t, err)
	head.Format = 99
	expect.NoError(h.t, lease.Append(h.ctx, journal.Commit{Records: []journal.Record{{Seq: head.Seq + 1, Data: []byte(record)}}, Status: head.Status}))
	expect.NoError(h.t, lease.Release())
}

// stored returns all that the store has of the session.
func (h *harness) stored() string {
	h.t.Helper()
	head, entries, err := h.opts.Store.Inbox(h.ctx, sessionS)
	expect.NoError(h.t, err)
	return toJSON(h.t, head) + toJSON(h.t, entries)
}

func TestASessionFromANewerVersionIsLeftAlone(t *testing.T) {
	stores := map[string]func(*testing.T) journal.Store{
		"memory":     func(*testing.T) journal.Store { return journal.NewMemory() },
		"sqlite":     func(t *testing.T) journal.Store { return openSQLite(t, t.TempDir()) },
		"formatless": func(*testing.T) journal.Store { return formatless{journal.NewMemory()} },
	}
	records := map[string]string{
		"a new kind":        `{"at":"2030-01-01T00:00:00Z","signalled":{"name":"paid"}}`,
		"a changed meaning": `{"at":"2030-01-01T00:00:00Z","format":99,"pushed":{"contributions":[]}}`,
	}
	for storeName, open := range stores {
		for recordName, record := range records {
			t.Run(storeName+" with "+recordName, func(t *testing.T) {
				m := heddletest.Always(say("hello"))
				h := start(t, heddle.Options{Model: m, Store: open(t)})
				h.complete("one")
				h.appendNewer(record)
				h.queue(`{"run":"run_next","prompt":{"parts":[{"kind":"text","text":"two"}]}}`)
				before, sessions := h.stored(), h.agent.Sessions()

				for name, err := range map[string]error{
					"Get":        errorOf(sessions.Get(h.ctx, "s")),
					"Prompt":     errorOf(h.session.Prompt(h.ctx, heddle.Text("three"))),
					"Answer":     errorOf(h.session.Answer(h.ctx, "w_1", tool.Answer{Decision: tool.Approve})),
					"Info":       errorOf(h.session.Info(h.ctx)),
					"Fork":       errorOf(h.session.Fork(h.ctx, heddle.ForkOptions{})),
					"Stop":       h.session.Stop(h.ctx),
					"SetContext": h.session.SetContext(h.ctx, nil),
					"Compact":    h.session.Compact(h.ctx),
					"Work":       h.session.Work(h.ctx),
					"Archive":    sessions.Archive(h.ctx, "s"),
					"Delete":     sessions.Delete(h.ctx, "s"),
				} {
					if !errors.Is(err, heddle.ErrUpgradeRequired) {
						t.Errorf("%s: got %v, want upgrade_required", name, err)
					}
				}
				expect.NoError(t, h.agent.Recover(h.ctx))
				page, err := sessions.List(h.ctx, heddle.ListOptions{})
				expect.NoError(t, err)
				expect.Equal(t, len(page.Items), 1)
				expect.NoError(t, h.agent.Close(h.ctx))
				expect.Equal(t, h.stored(), before)
				expect.Equal(t, len(m.Requests()), 1)
			})
		}
	}
}

func TestDeletingAParentDoesNotEraseANewerChild(t *testing.T) {
	h := start(t, heddle.Options{Store: openSQLite(t, t.TempDir())})
	sessions := h.agent.Sessions()
	expect.NoError(t, sessions.Delete(h.ctx, "s"))
	expect.NoError(t, errorOf(sessions.Open(h.ctx, "parent")))
	expect.NoError(t, errorOf(sessions.Create(h.ctx, heddle.SessionOptions{ID: "s", Parent: heddle.SessionRef{AgentID: "default", SessionID: "parent"}})))
	h.appendNewer(`{"signalled":{}}`)
	before := h.stored()

	expect.Equal(t, errors.Is(sessions.Delete(h.ctx, "parent"), heddle.ErrUpgradeRequired), true)
	expect.NoError(t, sessions.Archive(h.ctx, "parent"))
	removed, err := sessions.CleanArchive(h.ctx)
	expect.NoError(t, err)
	expect.Equal(t, removed, []string{})
	expect.Equal(t, h.stored(), before)
}

func TestAScheduledPromptWaitsForAVersionThatCanDeliverIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := start(t, heddle.Options{Model: heddletest.Always(say("hello"))})
		job, err := h.agent.Schedule().Add(h.ctx, schedule.Spec{SessionID: "s", Text: "remind me", At: time.Now().Add(time.Second)})
		expect.NoError(t, err)
		h.queue(`{"telegram":{"name":"paid"}}`)
		time.Sleep(2 * time.Second)

		lease, err := h.opts.Store.Acquire(h.ctx, sessionS) // a newer version takes its entry
		expect.NoError(t, err)
		head, entries, err := h.opts.Store.Inbox(h.ctx, sessionS)
		expect.NoError(t, err)
		expect.Equal(t, len(entries), 1)
		expect.NoError(t, lease.Append(h.ctx, journal.Commit{Consume: []int64{entries[0].N}, Status: head.Status}))
		expect.NoError(t, lease.Release())
		time.Sleep(5 * time.Minute)

		job, err = h.agent.Schedule().Get(h.ctx, job.ID)
		expect.NoError(t, err)
		expect.Equal(t, job.State, schedule.Succeeded)
		expect.Equal(t, len(h.events(heddle.EventInput)), 1)
	})
}

func errorOf[T any](_ T, err error) error { return err }

func TestAnInboxEntryFromANewerVersionIsNotConsumed(t *testing.T) {
	for _, entry := range []string{`{"telegram":{"name":"paid"}}`, `{"format":99,"compact":true}`, `{"format":99,"stop":"gently"}`} {
		h := start(t, heddle.Options{Model: heddletest.Always(say("hello"))})
		h.queue(entry)
		before := h.stored()
		expect.Equal(t, errors.Is(h.session.Work(h.ctx), heddle.ErrUpgradeRequired), true)
		expect.Equal(t, errors.Is(errorOf(h.session.Prompt(h.ctx, heddle.Text("hi"))), heddle.ErrUpgradeRequired), true)
		expect.Equal(t, h.stored(), before)
	}
}

func TestADamagedInboxEntryIsStillDiscarded(t *testing.T) {
	for _, entry := range []string{`{"prompt":{"par`, `{"prompt":7}`, `{}`} {
		h := start(t, heddle.Options{Model: heddletest.Always(say("hello"))})
		h.queue(entry)
		expect.NoError(t, h.session.Work(h.ctx))
		expect.Equal(t, len(h.events(heddle.EventDiscarded)), 1)
		h.complete("hi")
	}
}

func TestARunKeepsItsResultsAndIsLeftToTheVersionThatSentNewInput(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate()
		m := heddletest.NewModel(reply(call("slow", nil)), say("not by this version"))
		h := start(t, heddle.Options{Model: m, Tools: []tool.Tool{g.tool("slow")}})
		run := h.send(heddle.Text("go"))
		g.reached(t)
		h.queue(`{"run":"` + run.ID() + `","telegram":{"name":"paid"}}`)
		g.open()
		synctest.Wait()

		expect.Equal(t, errors.Is(errorOf(run.Wait(h.ctx)), heddle.ErrUpgradeRequired), true)
		expect.Equal(t, h.results()[0].Text(), "through")
		expect.Equal(t, len(m.Requests()), 1)
		head, entries, err := h.opts.Store.Inbox(h.ctx, sessionS)
		expect.NoError(t, err)
		expect.Equal(t, head.Phase, journal.Active)
		expect.Equal(t, len(entries), 1)
	})
}

func TestASessionRecordsTheOldestFormatThatCanReadIt(t *testing.T) {
	h := start(t, heddle.Options{Model: heddletest.Always(say("hello"))})
	h.complete("hi")
	head, err := h.opts.Store.Head(h.ctx, sessionS)
	expect.NoError(t, err)
	expect.Equal(t, head.Format, 1)

	var export strings.Builder
	expect.NoError(t, h.session.Export(h.ctx, &export))
	expect.Contains(t, export.String(), `"heddle_format":1,`)
	marked := strings.Replace(export.String(), `"run_started":`, `"format":2,"run_started":`, 1)
	copied, err := h.agent.Sessions().Import(h.ctx, strings.NewReader(marked), "copy")
	expect.NoError(t, err)
	h.session = copied
	h.complete("and a later commit does not lower it")
	export.Reset()
	expect.NoError(t, copied.Export(h.ctx, &export))
	expect.Contains(t, export.String(), `"heddle_format":2,`)
}
