//go:build unix

// Package upgrade_test runs the released 1.0 binary beside this checkout's, on one database.
package upgrade_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/cluster"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/internal/testkit/pgtest"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/schedule"
	"github.com/heddle/heddle/store/postgres"
	"github.com/heddle/heddle/tool"
	"github.com/heddle/heddle/toolkit/goal"
)

// refusal is the reason that the stores give to 1.0.
const refusal = "a newer Heddle has upgraded this store to format 2"

// refused reports whether err is the store's. For most routes, the server sends the reason only to its log.
func refused(err error) bool {
	return err != nil && (strings.Contains(err.Error(), refusal) || strings.Contains(err.Error(), "its log has the cause"))
}

func errorOf[T any](_ T, err error) error { return err }

func TestOldProcessCanChangeNothing(t *testing.T) {
	onEachDatabase(t, func(s *site) {
		ctx, old := s.ctx, s.startOld()
		s.wantDone(old, s.send(old, "idle", "first"))
		asked := s.send(old, "waiting", "ask")
		pending := s.wait(old, asked).Pending[0].ID
		idle, waiting := s.open(old, "idle"), s.open(old, "waiting")
		s.open(old, "archived")
		expect.NoError(s, old.Sessions().Archive(ctx, "archived"))
		expect.NoError(s, errorOf(goal.Of(old.Plugins(), "waiting").Set(ctx, "Keep going.", goal.Limits{})))
		expect.NoError(s, errorOf(goal.Of(old.Plugins(), "waiting").Pause(ctx)))
		job := schedule.Spec{ID: "job", SessionID: "idle", Text: "later", Delay: schedule.Duration(time.Hour)}
		expect.NoError(s, errorOf(old.Schedule().Add(ctx, job)))
		var export strings.Builder
		expect.NoError(s, idle.Export(ctx, &export))

		current := s.startNew()
		job.ID = "another"
		approval := tool.Answer{Decision: tool.Approve}
		for change, err := range map[string]error{
			"create":        errorOf(old.Sessions().Create(ctx, heddle.SessionOptions{})),
			"import":        errorOf(old.Sessions().Import(ctx, strings.NewReader(export.String()), "copy")),
			"fork":          errorOf(idle.Fork(ctx, heddle.ForkOptions{})),
			"prompt":        errorOf(idle.Prompt(ctx, heddle.Text("refused"))),
			"compact":       idle.Compact(ctx),
			"answer":        errorOf(waiting.Answer(ctx, pending, approval)),
			"stop":          waiting.Stop(ctx),
			"archive":       old.Sessions().Archive(ctx, "idle"),
			"unarchive":     old.Sessions().Unarchive(ctx, "archived"),
			"delete":        old.Sessions().Delete(ctx, "idle"),
			"clean archive": errorOf(old.Sessions().CleanArchive(ctx)),
			"set a goal":    errorOf(goal.Of(old.Plugins(), "waiting").Set(ctx, "Give up.", goal.Limits{})),
			"clear a goal":  goal.Of(old.Plugins(), "waiting").Clear(ctx),
			"add a job":     errorOf(old.Schedule().Add(ctx, job)),
			"cancel a job":  errorOf(old.Schedule().Cancel(ctx, "job")),
			"delete a job":  old.Schedule().Delete(ctx, "job"),
		} {
			if !refused(err) {
				s.Errorf("%s on 1.0 gave the error %v, want the store's refusal", change, err)
			}
		}
		if s.Failed() {
			return
		}
		old.Await(refusal)
		for line := range strings.Lines(old.Stderr()) {
			if strings.Contains(line, "a request failed") && !strings.Contains(line, refusal) {
				s.Errorf("1.0 does not say why: %s", line)
			}
		}
		if late := s.serve(s.oldBinary, "old").Wait(); late.Code == 0 || !strings.Contains(late.Stderr, "upgrade Heddle") {
			s.Errorf("a second 1.0 did not refuse the database: %s", late)
		}

		if page, err := current.Sessions().Archived(ctx, heddle.ListOptions{}); err != nil || len(page.Items) != 1 {
			s.Errorf("the archive is %+v, %v", page, err)
		}
		if kept, err := goal.Of(current.Plugins(), "waiting").Status(ctx); err != nil || kept.Objective != "Keep going." {
			s.Errorf("the goal is %+v, %v", kept, err)
		}
		if jobs, err := current.Schedule().List(ctx, schedule.Query{}); err != nil || len(jobs) != 1 || jobs[0].State != schedule.Pending {
			s.Errorf("the jobs are %+v, %v", jobs, err)
		}
		expect.NoError(s, goal.Of(current.Plugins(), "waiting").Clear(ctx))
		expect.NoError(s, errorOf(s.open(current, "waiting").Answer(ctx, pending, approval)))
		s.wantDone(current, asked, s.send(current, "idle", "second"))
		s.wantEffects("first", "ask", "second")
	})
}

func TestNewProcessTakesOverRuns(t *testing.T) {
	onEachDatabase(t, func(s *site) {
		old := s.startOld()
		finishReply := s.holdNextReply("stale")
		inRequest := s.send(old, "a", "fresh")
		expect.Eventually(s, "1.0 to ask the model", func() bool { return s.requestsOfOld() == 1 })
		s.project.Write("hold", "")
		inCall := s.send(old, "b", "slow")
		expect.Eventually(s, "1.0 to start the call", func() bool { return strings.Contains(s.project.Read("effects"), "slow") })
		queued := []receipt{s.send(old, "a", "after fresh"), s.send(old, "b", "after slow")}

		current := s.startNew()
		queued = append(queued, s.send(current, "a", "sent to the new"))
		if s.url != "" {
			// 1.0 cannot renew its leases, so the runs move while its steps are still in flight.
			s.wantDone(current, inRequest, inCall)
		}
		finishReply()
		expect.NoError(s, os.Remove(filepath.Join(s.project.Dir, "hold")))
		s.wantDone(current, append(queued, inRequest, inCall)...)

		old.Signal(os.Interrupt)
		old.Wait()
		s.wantEffects("fresh", "slow", "after fresh", "after slow", "sent to the new")
		if n := s.requestsOfOld(); n != 2 {
			s.Errorf("1.0 asked the model %d times, want only the 2 from before the upgrade", n)
		}
	})
}

func TestUpgradeUnderLoadLosesNothing(t *testing.T) {
	onEachDatabase(t, func(s *site) {
		old := s.startOld()
		var senders sync.WaitGroup
		var sent atomic.Int64
		var upgraded atomic.Bool
		receipts := make([][]receipt, 6)
		for i := range receipts {
			session := s.open(old, fmt.Sprint("s", i))
			senders.Go(func() {
				for late := false; !late; {
					late = upgraded.Load()
					text := fmt.Sprint("prompt ", sent.Add(1))
					run, err := session.Prompt(s.ctx, heddle.Prompt{Text: text, FollowUp: true})
					if err != nil {
						if !refused(err) {
							s.Errorf("%s: %v", text, err)
						}
						return
					}
					receipts[i] = append(receipts[i], receipt{session.ID(), run.ID(), text})
					_, _ = run.Wait(s.ctx) // it only sets the pace, and fails if the upgrade interrupts the run
				}
				s.Error("1.0 acknowledged a prompt after the upgrade")
			})
		}
		s.Cleanup(senders.Wait)
		expect.Eventually(s, "1.0 to be busy", func() bool { return sent.Load() > 20 || s.Failed() })
		current := s.startNew()
		upgraded.Store(true)
		senders.Wait()

		s.wantDone(current, slices.Concat(receipts...)...)
		// A call that the upgrade interrupted may have no effect at all.
		effects := s.effects()
		if len(effects) < int(sent.Load())-2*len(receipts) {
			s.Errorf("only %d of %d prompts had an effect", len(effects), sent.Load())
		}
		for note, times := range effects {
			if times > 1 {
				s.Errorf("%q was recorded %d times", note, times)
			}
		}
	})
}

// newInput is an inbox entry of a kind that 1.0 does not know. It would discard it as damaged.
func newInput(journal.Head, []journal.Entry) ([]byte, error) {
	return []byte(`{"input_of_a_later_version":{}}`), nil
}

func TestOldProcessLeavesNewInputAlone(t *testing.T) {
	onEachDatabase(t, func(s *site) {
		old := s.startOld()
		finishReply := s.holdNextReply("stale")
		s.send(old, "s", "go")
		expect.Eventually(s, "1.0 to ask the model", func() bool { return s.requestsOfOld() == 1 })

		store, id := openStore(s.T, s.project.Dir, s.url), journal.ID{Agent: agentID, Session: "s"}
		before, err := store.Head(s.ctx, id)
		expect.NoError(s, err)
		if before.Format != 1 {
			s.Errorf("a session of 1.0 has format %d", before.Format)
		}
		expect.NoError(s, errorOf(store.Submit(s.ctx, id, "", newInput)))
		finishReply()
		expect.Eventually(s, "1.0 to give up its lease", func() bool {
			writer, err := store.Acquire(s.ctx, id)
			return err == nil && writer.Release() == nil
		})

		after, entries, err := store.Inbox(s.ctx, id)
		expect.NoError(s, err)
		if after.Seq != before.Seq || len(entries) != 1 {
			s.Fatalf("1.0 appended %d records, and left %d of 1 entries", after.Seq-before.Seq, len(entries))
		}
		old.Await(refusal)
		s.wantEffects()
	})
}

func TestOldNodeTakesNoHintAndNoLease(t *testing.T) {
	t.Parallel()
	s := newSite(t, pgtest.Start(t).Database(t))
	old := s.startOld()
	s.open(old, "unattended")
	store := openStore(s.T, s.project.Dir, s.url).(*postgres.Store)
	const leasesTaken = `SELECT count(*) FROM heddle_leases_fence_seq WHERE is_called`
	count := func(query string) (n int) {
		expect.NoError(s, store.Pool().QueryRow(s.ctx, query).Scan(&n))
		return n
	}
	node, err := cluster.New(s.ctx, store, cluster.Options{AgentID: agentID})
	expect.NoError(s, err)
	expect.NoError(s, node.DispatchSession(s.ctx, "marker", time.Time{}))

	// The old node's sweep queues this session after the marker, so by then the node has had its chance at the marker.
	expect.NoError(s, errorOf(store.Submit(s.ctx, journal.ID{Agent: agentID, Session: "unattended"}, "", newInput)))
	expect.Eventually(t, "1.0 to try the session", func() bool {
		return strings.Contains(old.Stderr(), refusal) || count(leasesTaken) != 0
	})
	if count(`SELECT count(*) FROM river_job WHERE args->>'id' = 'marker' AND state = 'available'`) != 1 {
		s.Error("1.0 took the new node's hint")
	}
	if count(leasesTaken) != 0 {
		s.Error("1.0 took a lease")
	}
}
