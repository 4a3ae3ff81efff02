//go:build unix

package campaign

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/heddle/heddle/internal/testkit/apitest"
	"github.com/heddle/heddle/internal/testkit/bintest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/schedule"
	"github.com/heddle/heddle/store/sqlite"
)

const onSQLite = "{backend: sqlite, path: store/journal.db}"

// plainAgentFile has every tool, and waits out no outage.
func plainAgentFile(modelURL string) string {
	return fmt.Sprintf(`
model: {provider: openai, name: test, base_url: "%s"}
session: %s
limits: {max_steps: 10000}`, modelURL, onSQLite) + commonSettings + refundTool
}

// commonSettings ends in a list of tools, which refundTool continues.
const commonSettings = `
name: campaign
compaction: {input_budget_tokens: 4000}
state:
  slots:
    log: {reduce: append, scope: session}
    count: {reduce: sum, scope: session}
tools:
  builtin: []
  command:
    - {name: pay, description: Pay., run: [sh, effect.sh, pay], output: json, permission: allow}
    - {name: look, description: Look., run: [sh, effect.sh, look], output: json, permission: allow, idempotent: true}`

const refundTool = `
    - {name: refund, description: Refund., run: [sh, effect.sh, refund], output: json, permission: confirm}
`

// effectScript records its call outside the journal, and then takes a moment to answer.
const effectScript = `
ulimit -f unlimited # the full disk is the store's alone
read -r input
case $input in *'"nonce":"'*'"state"'*) ;; *) exit 1 ;; esac
key=${input#*'"key":"'} nonce=${input#*'"nonce":"'}
key=${key%%'"'*} nonce=${nonce%%'"'*}
echo "$1 $nonce $key" >>effects
sleep 0.01
printf '{"result": "%s %0900d", "writes": {"log": ["%s"], "count": 1}}' "$nonce" 0 "$nonce"
`

const token = "a-token-for-the-crash-campaign"

// world is everything outside the servers: a model, users and what they were told.
type world struct {
	t       *testing.T
	binary  string
	project *bintest.Project
	model   *apitest.Server

	mu     sync.Mutex
	users  []*user
	random *rand.Rand
	nonces int
	// asked is closed, and replaced, whenever the model gets a request.
	asked chan struct{}
	// shown holds each result as the model first read it, by call id.
	shown map[string]string
	// deliveries is nil unless the agent has a webhook.
	deliveries map[eventName]delivery
	// failures lists what the server did wrong that its next start would hide.
	failures []string
	// crashes lists the times by which a server had been killed.
	crashes []time.Time
	// refusal, while it is set, is the model's answer to everything. It has been given refusals times.
	refusal  *apitest.Reply
	refusals int
}

func newWorld(t *testing.T, binary string, random *rand.Rand) *world {
	w := &world{t: t, binary: binary, project: bintest.NewProject(t), asked: make(chan struct{}), random: split(random), shown: map[string]string{}}
	w.model = apitest.NewFunc(w.reply)
	w.project.Write("effect.sh", effectScript)
	w.project.Env = append(w.project.Env, "HEDDLE_TOKEN="+token)
	return w
}

// split returns a generator for another goroutine.
func split(random *rand.Rand) *rand.Rand { return rand.New(rand.NewPCG(random.Uint64(), 0)) }

func upTo(random *rand.Rand, longest time.Duration) time.Duration {
	return time.Duration(random.Int64N(int64(longest)))
}

func (w *world) newUser() *user {
	w.mu.Lock()
	defer w.mu.Unlock()
	u := &user{session: fmt.Sprint("s", len(w.users)), random: split(w.random), prompts: map[string]string{}, jobs: map[string]schedule.Job{}}
	w.users = append(w.users, u)
	return u
}

func (w *world) fail(format string, args ...any) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.failures = append(w.failures, fmt.Sprintf(format, args...))
}

func (w *world) noteCrash() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.crashes = append(w.crashes, time.Now())
}

func (w *world) nextRequest() <-chan struct{} {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.asked
}

// refuse sets the model's refusal, or ends it with nil. It returns how many requests the last one met.
func (w *world) refuse(refusal *apitest.Reply) (met int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	met, w.refusal, w.refusals = w.refusals, refusal, 0
	return met
}

func (w *world) serve(agentFile string, flags ...string) *bintest.Process {
	command := w.project.Command(append([]string{"serve", "-c", agentFile, "--http", "127.0.0.1:0"}, flags...)...)
	command.Path = w.binary
	return w.project.Launch(command)
}

// bySignal is the exit code of a process that was killed.
const bySignal = -1

var listening = regexp.MustCompile(`(http://127\.0\.0\.1:\d+)[^\d/]`)

// address waits until a server listens, and returns its URL.
func address(t *testing.T, server *bintest.Process) string {
	var found []string
	expect.Eventually(t, "the server listens", func() bool {
		if server.Exited() {
			t.Fatalf("the server did not start: %s", server.Wait())
		}
		found = listening.FindStringSubmatch(server.Stdout() + server.Stderr())
		return found != nil
	})
	return found[1]
}

func (w *world) openSQLite() openStore {
	return expect.Value(sqlite.Open(w.t.Context(), filepath.Join(w.project.Dir, "store", "journal.db"), sqlite.Options{}))(w.t)
}

// reply is the model. It gives every call a nonce of its own, so an effect can be traced to its call.
func (w *world) reply(req *apitest.Request) apitest.Reply {
	w.mu.Lock()
	defer w.mu.Unlock()
	close(w.asked)
	w.asked = make(chan struct{})
	if w.refusal != nil {
		w.refusals++
		return *w.refusal
	}
	if req.MaxTokens > 0 {
		return apitest.Text("Payments were made.")
	}
	for _, message := range req.Messages {
		if _, known := w.shown[message.CallID]; !known && message.CallID != "" {
			w.shown[message.CallID] = message.Text
		}
	}
	if req.Last().Role == model.RoleTool && w.random.IntN(2) == 0 {
		return apitest.Text("Done.")
	}
	names := []string{"pay", "pay", "pay", "look", "look"}
	if slices.Contains(req.Tools, "refund") {
		names = append(names, "refund")
	}
	var reply apitest.Reply
	for range 1 + w.random.IntN(4) {
		w.nonces++
		name := names[w.random.IntN(len(names))]
		reply.Calls = append(reply.Calls, apitest.Call{ID: fmt.Sprint("n", w.nonces), Name: name, Arguments: fmt.Sprintf(`{"nonce":"n%d"}`, w.nonces)})
	}
	return reply
}
