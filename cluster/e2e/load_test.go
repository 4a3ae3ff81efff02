//go:build unix

package e2e_test

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/client"
	"github.com/heddle/heddle/internal/testkit/apitest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/tool"
)

var seed = flag.Uint64("seed", 0, "picks which nodes are killed, and when; 0 picks a seed")

const promptsEach = 3

func slowlyRecordPrompt(req *apitest.Request) apitest.Reply {
	time.Sleep(rand.N(200 * time.Millisecond))
	return recordPrompt(req)
}

func promptText(session *client.Session, i int) string { return fmt.Sprint(session.ID(), "/", i) }

// load has sessions send their prompts, each once, and follow each run to its
// answer. The function that it returns waits for them and checks what they left.
func (f *fleet) load(count int) (finish func()) {
	agent := f.balanced()
	sessions := make([]*client.Session, count)
	for i := range sessions {
		sessions[i] = f.open(agent, fmt.Sprint("s", i))
	}
	var clients sync.WaitGroup
	for _, session := range sessions {
		clients.Go(func() {
			for i := range promptsEach {
				if err := f.converse(session, promptText(session, i)); err != nil {
					f.t.Errorf("%s: %v", promptText(session, i), err)
					return
				}
			}
		})
	}
	f.t.Cleanup(func() {
		_ = agent.Close()
		clients.Wait()
	})
	return func() {
		clients.Wait()
		effects, unknown := f.effects(), 0
		for _, session := range sessions {
			unknown += f.audit(session, effects)
		}
		f.t.Logf("%d prompts, %d effects, %d calls of unknown outcome", count*promptsEach, len(effects), unknown)
	}
}

// converse streams one run, whose stored events must come with no gap or repeat.
func (f *fleet) converse(session *client.Session, prompt string) error {
	run, err := session.Prompt(f.ctx, heddle.Text(prompt))
	if err != nil {
		return err
	}
	var last heddle.Event
	for event, err := range run.Events(f.ctx) {
		switch {
		case err != nil:
			return err
		case event.Seq == 0:
		case last.Seq != 0 && event.Seq != last.Seq+1:
			return fmt.Errorf("event %d followed %d", event.Seq, last.Seq)
		default:
			last = event
		}
	}
	if last.Result == nil || last.Result.StopReason != heddle.StopCompleted || last.Result.Text != "did "+prompt {
		return fmt.Errorf("the events ended with %s: %+v", last.Type, last.Result)
	}
	return nil
}

// audit compares a journal with the effects, and returns how many of its calls have an unknown outcome.
func (f *fleet) audit(session *client.Session, effects map[string]int) (unknown int) {
	runs, calls := 0, 0
	for event, err := range session.Timeline(f.ctx, 0) {
		expect.NoError(f.t, err)
		if event.Type == heddle.EventRunEnded {
			runs++
		}
		if event.Type != heddle.EventCallEnded {
			continue
		}
		prompt := promptText(session, runs)
		if n := effects[prompt]; n > 1 || n == 0 && !event.Call.OutcomeUnknown {
			f.t.Errorf("%s took effect %d times, and its call ended as %+v", prompt, n, event.Call.Result)
		}
		if calls++; event.Call.OutcomeUnknown {
			unknown++
		}
	}
	if runs != promptsEach || calls != promptsEach {
		f.t.Errorf("%s has %d runs and %d calls, want %d of each", session.ID(), runs, calls, promptsEach)
	}
	return unknown
}

func TestNodesKilledAtRandomLoseAndRepeatNothing(t *testing.T) {
	const sessions, kills = 200, 6
	chosen := cmp.Or(*seed, rand.Uint64())
	t.Logf("-seed %d", chosen)
	random := rand.New(rand.NewPCG(chosen, 0))
	f := newFleet(t, 3, slowlyRecordPrompt)
	finish := f.load(sessions)

	// Each run makes two requests, so every kill comes with work left.
	moments := random.Perm(sessions * promptsEach * 3 / 2)[:kills]
	slices.Sort(moments)
	for _, requests := range moments {
		f.awaitRequests(requests)
		f.replace(f.nodes[random.IntN(len(f.nodes))])
	}
	finish()
	f.awaitRest()

	first, moved := map[string]string{}, map[string]bool{}
	for _, req := range f.model.Requests() {
		prompt := lastPrompt(req)
		if first[prompt] = cmp.Or(first[prompt], asker(req)); first[prompt] != asker(req) {
			moved[prompt] = true
		}
	}
	if t.Logf("%d runs moved to another node", len(moved)); len(moved) == 0 {
		t.Error("no kill met a run")
	}
}

func TestPostgreSQLRestartsUnderLoadAndLosesNothing(t *testing.T) {
	const sessions = 50
	f := newFleet(t, 3, slowlyRecordPrompt)
	approver := f.open(f.balanced(), "approver")
	waiting := f.wait(f.send(approver, "ask first"))
	f.awaitRest() // the wait holds no lease and no job

	finish := f.load(sessions)
	f.awaitRequests(sessions)
	f.database.Restart(t)
	f.awaitRequests(2 * sessions)
	f.database.Crash()
	f.database.Restart(t)
	f.awaitRequests(3 * sessions)
	f.database.Crash()
	time.Sleep(9 * time.Second) // every lease expires
	f.database.Restart(t)
	finish()

	run, err := approver.Answer(f.ctx, waiting.Pending[0].ID, tool.Answer{Decision: tool.Approve})
	expect.NoError(t, err)
	f.expect(run, "did ask first")
	if n := f.effects()["ask first"]; n != 1 {
		t.Errorf("the approved call took effect %d times", n)
	}
	f.awaitRest()
}
