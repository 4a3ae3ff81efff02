package campaign

import (
	"math/rand/v2"
	"net/http"
	"slices"
	"time"

	"github.com/heddle/heddle/internal/testkit/apitest"
)

// fault is one way to spoil the day. Its strike returns when the fault is over, and reports whether it met anything.
type fault struct {
	name   string
	strike func(*rand.Rand) (hit bool)
}

// lane is a series of faults, taken in turn. Those of different lanes overlap.
type lane struct {
	faults []fault
	// longestPause bounds the random pause before each fault.
	longestPause time.Duration
	// restarts is set if the faults start servers, which takes up any work that was left lying.
	restarts bool
}

func (f *fleet) lanes() []lane {
	lanes := []lane{
		{longestPause: 300 * time.Millisecond, faults: []fault{
			f.providerFault("provider outages", apitest.Error(http.StatusServiceUnavailable, "down"), apitest.Error(http.StatusBadGateway, "down"), apitest.Reply{Text: "I wi", Cut: true}),
			f.providerFault("429 storms", rateLimit(nil), rateLimit(nil), rateLimit(http.Header{"Retry-After": {"1"}})),
		}},
		{longestPause: 3 * time.Second, restarts: true, faults: []fault{f.deploys(), f.kills(), f.deploys()}},
	}
	if f.database == nil {
		return append(lanes, lane{longestPause: 200 * time.Millisecond, faults: []fault{f.storeFault("full disks", f.fillDisk)}})
	}
	return append(lanes,
		lane{longestPause: 150 * time.Millisecond, faults: []fault{
			f.storeFault("cut connections", f.cutConnections),
			f.storeFault("cut connections", f.cutConnections),
			f.storeFault("cut connections", f.cutConnections),
			f.storeFault("read-only spells", f.refuseWrites),
		}},
		lane{longestPause: 8 * time.Second, faults: []fault{
			f.storeFault("failovers", func(*rand.Rand) { f.database.FailOver(f.t) }),
			f.storeFault("database restarts", f.restartDatabase),
		}},
	)
}

// span is how long a fault lasts. Most are short, and a few outlast a retry or a lease.
func span(random *rand.Rand) time.Duration {
	if random.IntN(60) == 0 {
		return upTo(random, 3*time.Second)
	}
	return upTo(random, 120*time.Millisecond)
}

// awaitWork returns a moment after the model's next request, when a run is in the middle of a step.
// It reports false if no request comes soon, as when all work is parked or is left to a newer version.
func (f *fleet) awaitWork(random *rand.Rand) bool {
	select {
	case <-f.nextRequest():
		time.Sleep(upTo(random, 10*time.Millisecond)) // less than a call takes
		return true
	case <-time.After(time.Second):
		return false
	}
}

func rateLimit(header http.Header) apitest.Reply {
	reply := apitest.Error(http.StatusTooManyRequests, "slow down")
	reply.Header = header
	return reply
}

// providerFault lasts for a span from the first request that it refuses.
func (f *fleet) providerFault(name string, refusals ...apitest.Reply) fault {
	return fault{name, func(random *rand.Rand) bool {
		f.refuse(new(pick(random, refusals)))
		if f.awaitWork(random) {
			time.Sleep(span(random))
		}
		return f.refuse(nil) > 0
	}}
}

func (f *fleet) storeFault(name string, spoil func(*rand.Rand)) fault {
	return fault{name, func(random *rand.Rand) bool {
		f.storeTurn.Lock()
		defer f.storeTurn.Unlock()
		if !f.awaitWork(random) {
			return false
		}
		spoil(random)
		return true
	}}
}

func (f *fleet) fillDisk(random *rand.Rand) {
	defer f.anyNode(random).FillDisk()()
	time.Sleep(span(random))
}

// cutConnections ends the three connections that were used last.
func (f *fleet) cutConnections(*rand.Rand) {
	f.database.Primary.Exec(f.t, `SELECT pg_terminate_backend(pid) FROM (
		SELECT pid FROM pg_stat_activity WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()
		ORDER BY query_start DESC NULLS LAST LIMIT 3) AS busiest`)
}

// refuseWrites makes the primary read-only under its open connections, as hosted databases do when their disk fills.
func (f *fleet) refuseWrites(random *rand.Rand) {
	f.database.Primary.Exec(f.t, "ALTER SYSTEM SET default_transaction_read_only = on", "SELECT pg_reload_conf()")
	time.Sleep(span(random))
	f.database.Primary.Exec(f.t, "ALTER SYSTEM RESET default_transaction_read_only", "SELECT pg_reload_conf()")
}

func (f *fleet) restartDatabase(random *rand.Rand) {
	primary := f.database.Primary
	pick(random, []func(){primary.Stop, primary.Crash})()
	time.Sleep(span(random))
	primary.Restart(f.t)
}

func (f *fleet) kills() fault {
	return fault{"kills", func(random *rand.Rand) bool {
		hit := f.awaitWork(random)
		f.crash(random.IntN(len(f.current())))
		return hit
	}}
}

// deploys rolls the newer version out, one server at a time, then rolls it back, and so on.
func (f *fleet) deploys() fault {
	return fault{"deploys", func(random *rand.Rand) bool {
		hit := f.awaitWork(random)
		nodes := f.current()
		f.deploy(max(0, slices.IndexFunc(nodes, func(n node) bool { return n.version != nodes[0].version })))
		return hit
	}}
}
