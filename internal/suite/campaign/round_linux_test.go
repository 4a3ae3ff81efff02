package campaign

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/schedule"
)

const usersAtOnce = 24

// campaign is what the rounds on one store share.
type campaign struct {
	binary string
	store  backend
	random *rand.Rand
	// longestSilence is how long the model may get no request before the work counts as left lying.
	longestSilence time.Duration
	total          tally
}

// round is a fleet under load and faults, from an empty store to the check of its journals.
type round struct {
	*fleet
	longestSilence time.Duration

	countMu sync.Mutex
	total   tally
}

// playRound strikes a new fleet with about so many faults, lets it finish by itself, and returns what is wrong.
//
// A server that starts takes up all unfinished work, and a prompt wakes its session. Both would hide a
// run that nobody tries again. So the last third of the faults start no server, and users move on to new sessions.
func (c campaign) playRound(t *testing.T, faults int) []string {
	w := newWorld(t, c.binary, c.random)
	defer w.model.Close()
	r := &round{fleet: newFleet(w, c.store, older, older, older), longestSilence: c.longestSilence, total: c.total}
	goal, began := c.total["faults"]+faults, time.Now()

	ctx, giveUp := context.WithCancel(t.Context())
	open, closeDoors := context.WithCancel(ctx)
	var users, lanes sync.WaitGroup
	for range usersAtOnce {
		users.Go(func() {
			for open.Err() == nil {
				r.visit(ctx, r.newUser())
			}
		})
	}
	for _, l := range r.lanes() {
		random := split(c.random)
		lanes.Go(func() {
			if !l.restarts {
				r.drive(l, random, goal)
				return
			}
			r.drive(l, random, goal-faults/3)
			if !slices.ContainsFunc(r.current(), func(n node) bool { return n.version == newer }) {
				r.deploy(0) // the last rollback is undone, since the older version would wait an hour for the newer
			}
		})
	}
	lanes.Wait()
	closeDoors()
	calm := time.Now()
	go func() {
		users.Wait()
		giveUp()
	}()
	r.awaitEnd(ctx)
	giveUp()
	users.Wait()
	t.Logf("the faults took %s, and the work was over %s later", calm.Sub(began).Round(time.Second), time.Since(calm).Round(time.Second))
	return w.verify(r.stop(), c.total)
}

// drive strikes with a lane's faults until the total of all lanes reaches the goal, or work has come to a halt.
func (r *round) drive(l lane, random *rand.Rand, goal int) {
	for i, lastHit := 0, time.Now(); !r.hasReached(goal) && !r.t.Failed(); i++ {
		time.Sleep(upTo(random, l.longestPause))
		if next := l.faults[i%len(l.faults)]; next.strike(random) {
			r.count(next.name)
			lastHit = time.Now()
		} else if time.Since(lastHit) > r.longestSilence {
			r.fail("no work has moved for %s", r.longestSilence)
			return
		}
	}
}

func (r *round) hasReached(goal int) bool {
	r.countMu.Lock()
	defer r.countMu.Unlock()
	return r.total["faults"] >= goal
}

func (r *round) count(fault string) {
	r.countMu.Lock()
	defer r.countMu.Unlock()
	r.total[fault]++
	r.total["faults"]++
}

// awaitEnd returns when ctx ends, or when the model has been left alone for too long.
func (r *round) awaitEnd(ctx context.Context) {
	for {
		select {
		case <-r.nextRequest():
		case <-ctx.Done():
			return
		case <-time.After(r.longestSilence):
			return
		}
	}
}

// visit sends a session a few prompts and perhaps a job, and then only reads and approves until all is done.
// Like any client, it sends a request that was not acknowledged again, with the same key.
func (r *round) visit(ctx context.Context, u *user) {
	until := func(done func(server string) bool) {
		for ctx.Err() == nil && !done(r.anyNode(u.random).url) {
			time.Sleep(upTo(u.random, 500*time.Millisecond))
		}
	}
	prompts := 1 + u.random.IntN(4)
	until(func(server string) bool { return u.act(ctx, server, true) == nil && len(u.prompts) == prompts })

	job := schedule.Spec{ID: "of-" + u.session, Delay: schedule.Duration(1 + upTo(u.random, 500*time.Millisecond))}
	switch u.random.IntN(3) {
	case 0:
		job.SessionID, job.Text = u.session, "a scheduled prompt"
		until(func(server string) bool { return u.addJob(ctx, server, job) == nil })
	case 1:
		job.Plugin, job.Action, job.Payload = "goal", "status", json.RawMessage(fmt.Sprintf(`{"session_id":%q}`, u.session))
		_ = u.addJob(ctx, r.anyNode(u.random).url, job) // the older version refuses it
	}

	until(func(server string) bool {
		jobsEnded := u.jobsHaveEnded(ctx, server)
		return u.act(ctx, server, false) == nil && u.idle && jobsEnded
	})
	if ctx.Err() != nil {
		var info heddle.SessionInfo
		_, err := u.send(r.t.Context(), http.MethodGet, u.at(r.anyNode(u.random).url), nil, &info)
		r.fail("session %s was left %s, parked: %t, with the jobs %v (%v)", u.session, info.Phase, !info.ParkedUntil.IsZero(), u.jobs, err)
	}
}
