package campaign

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"sync"
	"syscall"
	"testing"

	"github.com/heddle/heddle/internal/testkit/bintest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/internal/testkit/pgtest"
	"github.com/heddle/heddle/store/postgres"
)

// backend names a kind of store.
type backend string

const (
	sqliteBackend   backend = "sqlite"
	postgresBackend backend = "postgres"
)

// onEachStore runs a test on both stores at once.
func onEachStore(t *testing.T, test func(*testing.T, backend)) {
	for _, store := range []backend{sqliteBackend, postgresBackend} {
		t.Run(string(store), func(t *testing.T) {
			t.Parallel()
			test(t, store)
		})
	}
}

// The application's versions. The older lacks the tool refund, and the plugin goal with its actions.
const older, newer = "1.9", "1.10"

const patientSettings = `
model: {provider: openai, name: test, base_url: "%s", max_retries: 2, retry_delay_seconds: 0.03}
session: %s
limits: {max_steps: 10000, outage_wait_seconds: 3600, hand_off_wait_seconds: 3600}`

// fleet is the servers on one store: one on SQLite, or several on PostgreSQL.
type fleet struct {
	*world
	// launch starts a server of a version.
	launch func(version string) *bintest.Process
	// database is nil with SQLite.
	database *pgtest.Pair
	// storeTurn is held during a fault of the store and while a server starts, since one that cannot open its store exits.
	storeTurn sync.Mutex

	nodesMu sync.Mutex
	nodes   []node
}

type node struct {
	*bintest.Process
	version, url string
}

// newFleet starts a server of each version, or with SQLite only the first.
func newFleet(w *world, store backend, versions ...string) *fleet {
	f, session := &fleet{world: w}, onSQLite
	f.launch = func(version string) *bintest.Process { return w.serve(version+".yaml", "--app-version", version) }
	if store == postgresBackend {
		f.database, session = pgtest.StartPair(w.t), "{backend: postgres, url_env: DATABASE_URL, lease_seconds: 2}"
		w.project.Env = append(w.project.Env, "DATABASE_URL="+f.database.URL)
	} else {
		versions = versions[:1]
	}
	settings := w.receiveWebhooks() + fmt.Sprintf(patientSettings, w.model.URL, session) + commonSettings
	w.project.Write(older+".yaml", settings)
	w.project.Write(newer+".yaml", settings+refundTool+"goal: {enabled: true}\n")
	for _, version := range versions {
		f.nodes = append(f.nodes, f.start(version))
	}
	return f
}

func (f *fleet) start(version string) node {
	f.storeTurn.Lock()
	defer f.storeTurn.Unlock()
	server := f.launch(version)
	return node{server, version, address(f.t, server)}
}

func (f *fleet) current() []node {
	f.nodesMu.Lock()
	defer f.nodesMu.Unlock()
	return slices.Clone(f.nodes)
}

// anyNode stands for a load balancer.
func (f *fleet) anyNode(random *rand.Rand) node { return pick(random, f.current()) }

func pick[T any](random *rand.Rand, among []T) T { return among[random.IntN(len(among))] }

func (f *fleet) replace(i int, version string) {
	fresh := f.start(version)
	f.nodesMu.Lock()
	defer f.nodesMu.Unlock()
	f.nodes[i] = fresh
}

// crash kills a server and starts it again, as a supervisor would.
func (f *fleet) crash(i int) {
	old := f.current()[i]
	old.Kill()
	f.noteCrash()
	f.expectExit(old, bySignal)
	f.replace(i, old.version)
}

// deploy replaces a server with one of the other version. In a cluster, the new one starts before the old one drains.
func (f *fleet) deploy(i int) {
	old := f.current()[i]
	version := map[string]string{older: newer, newer: older}[old.version]
	if f.database != nil {
		f.replace(i, version)
	} else {
		defer f.replace(i, version)
	}
	old.Signal(syscall.SIGTERM)
	f.expectExit(old, 0)
}

var panicked = regexp.MustCompile(`(?s)(panic|fatal error).*`)

func (f *fleet) expectExit(n node, code int) {
	if end := n.Wait(); end.Code != code || panicked.MatchString(end.Stderr) {
		f.fail("a server ended with code %d, not %d, or panicked: %.2000s\n%s", end.Code, code, panicked.FindString(end.Stderr), end.Stderr[max(0, len(end.Stderr)-1000):])
	}
}

// stop kills the servers, and returns their store.
func (f *fleet) stop() openStore {
	for _, n := range f.current() {
		n.Kill()
		f.expectExit(n, bySignal)
	}
	if f.database == nil {
		return f.openSQLite()
	}
	return expect.Value(postgres.Open(f.t.Context(), f.database.URL, postgres.Options{}))(f.t)
}
