//go:build unix

package campaign

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"regexp"
	"sync"
	"testing"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/testkit/apitest"
	"github.com/heddle/heddle/internal/testkit/bintest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/model"
)

const agentFile = `
name: campaign
model: {provider: openai, name: test, base_url: "%s"}
session: {backend: sqlite, path: store/journal.db}
compaction: {input_budget_tokens: 4000}
limits: {max_steps: 10000}
state:
  slots:
    log: {reduce: append, scope: session}
    count: {reduce: sum, scope: session}
tools:
  builtin: []
  command:
    - {name: pay, description: Pay., run: [sh, effect.sh, pay], output: json, permission: allow}
    - {name: look, description: Look., run: [sh, effect.sh, look], output: json, permission: allow, idempotent: true}
    - {name: refund, description: Refund., run: [sh, effect.sh, refund], output: json, permission: confirm}
`

// effectScript records its call outside the journal, and then takes a moment to answer.
const effectScript = `
input=$(cat)
case $input in *'"nonce":"'*'"state"'*) ;; *) exit 1 ;; esac
key=${input#*'"key":"'} nonce=${input#*'"nonce":"'}
key=${key%%'"'*} nonce=${nonce%%'"'*}
echo "$1 $nonce $key" >>effects
sleep 0.01
printf '{"result": "%s %0900d", "writes": {"log": ["%s"], "count": 1}}' "$nonce" 0 "$nonce"
`

const token = "a-token-for-the-crash-campaign"

// world is everything outside the process that is killed: a model, users and what they were told.
type world struct {
	t       *testing.T
	binary  string
	project *bintest.Project
	model   *apitest.Server
	users   []*user

	mu     sync.Mutex
	random *rand.Rand
	nonces int
	// shown holds each result as the model first read it, by call id.
	shown map[string]string
	// failures lists what the server did wrong that its next start would hide.
	failures []string
}

// user drives one session, and remembers what was acknowledged.
type user struct {
	session string
	random  *rand.Rand
	created bool
	// prompts gives the run of each acknowledged text. The next is sent again until it is acknowledged.
	prompts  map[string]string
	approved []string
	// seq is the highest sequence number seen, and regressed reports that a lower one came later.
	seq       int64
	regressed bool
	// faults lists the requests that a live server failed.
	faults []string
}

// crash kills the binary so many times over one store, lets it finish, and returns what is wrong.
func crash(t *testing.T, binary string, random *rand.Rand, kills int, total tally) []string {
	child := func() *rand.Rand { return rand.New(rand.NewPCG(random.Uint64(), 0)) }
	w := &world{t: t, binary: binary, project: bintest.NewProject(t), random: child(), shown: map[string]string{}}
	w.model = apitest.NewFunc(w.reply)
	defer w.model.Close()
	w.project.Write("agent.yaml", fmt.Sprintf(agentFile, w.model.URL))
	w.project.Write("effect.sh", effectScript)
	w.project.Env = append(w.project.Env, "HEDDLE_TOKEN="+token)
	for i := range 3 {
		w.users = append(w.users, &user{session: fmt.Sprint("s", i), random: child(), prompts: map[string]string{}})
	}
	for range kills {
		w.live(random.IntN(10) == 0, time.Duration(random.Int64N(int64(200*time.Millisecond))))
		total["kills"]++
	}
	w.finish()
	return w.verify(total)
}

// live runs the server until its death, which comes a span after it starts or after it listens.
func (w *world) live(diesStarting bool, span time.Duration) {
	server := w.serve()
	ctx, cancel := context.WithCancel(w.t.Context())
	var users sync.WaitGroup
	if diesStarting {
		span /= 4
	} else {
		url := w.address(server)
		for _, u := range w.users {
			users.Go(func() {
				for u.act(ctx, url, u.random.IntN(4) == 0) == nil {
					time.Sleep(time.Duration(u.random.IntN(20)) * time.Millisecond)
				}
			})
		}
	}
	time.Sleep(span)
	w.kill(server)
	cancel()
	users.Wait()
}

// kill ends a server, which must have lived until now without a panic or a logged error.
func (w *world) kill(server *bintest.Process) {
	server.Kill()
	const bySignal = -1
	if end := server.Wait(); end.Code != bySignal || complaint.MatchString(end.Stderr) {
		w.failures = append(w.failures, fmt.Sprintf("the server failed before it was killed, with code %d: %.500s", end.Code, end.Stderr))
	}
}

var complaint = regexp.MustCompile(`level=ERROR|panic|fatal error`)

// finish approves whatever is left, until no session has work.
func (w *world) finish() {
	server := w.serve()
	defer w.kill(server)
	url := w.address(server)
	for _, u := range w.users {
		expect.Eventually(w.t, u.session+" has no work left", func() bool {
			expect.NoError(w.t, u.act(w.t.Context(), url, false))
			status, _ := u.send(w.t.Context(), http.MethodPost, url+"/"+u.session+"/archive", struct{}{}, &struct{}{})
			return status/100 == 2
		})
	}
}

func (w *world) serve() *bintest.Process {
	command := w.project.Command("serve", "-c", "agent.yaml", "--http", "127.0.0.1:0")
	command.Path = w.binary
	return w.project.Launch(command)
}

var listening = regexp.MustCompile(`(http://127\.0\.0\.1:\d+)\D`)

func (w *world) address(server *bintest.Process) string {
	var found []string
	expect.Eventually(w.t, "the server listens", func() bool {
		found = listening.FindStringSubmatch(server.Stdout() + server.Stderr())
		return found != nil
	})
	return found[1] + "/v1/sessions"
}

// act approves what waits, and perhaps prompts. An error means that the server is gone.
func (u *user) act(ctx context.Context, url string, prompts bool) error {
	if !u.created {
		status, err := u.send(ctx, http.MethodPost, url, map[string]string{"id": u.session}, &struct{}{})
		if u.created = status/100 == 2 || status == http.StatusConflict; !u.created {
			return fmt.Errorf("creating a session: HTTP %d: %w", status, err)
		}
	}
	url += "/" + u.session
	var info heddle.SessionInfo
	if _, err := u.send(ctx, http.MethodGet, url, nil, &info); err != nil {
		return err
	}
	u.seq, u.regressed = max(u.seq, info.Seq), u.regressed || info.Seq < u.seq
	for _, pending := range info.Pending {
		status, err := u.send(ctx, http.MethodPost, url+"/answers/"+pending.ID, map[string]string{"decision": "approve"}, &struct{}{})
		if status/100 == 2 {
			u.approved = append(u.approved, pending.ID)
		} else if status == 0 {
			return err
		}
	}
	if !prompts {
		return nil
	}
	text := fmt.Sprint("prompt ", len(u.prompts))
	var receipt heddle.Result
	_, err := u.send(ctx, http.MethodPost, url+"/prompt", struct {
		Input    string `json:"input"`
		Key      string `json:"idempotency_key"`
		FollowUp bool   `json:"follow_up"`
	}{text, text, u.random.IntN(5) == 0}, &receipt)
	if err == nil {
		u.prompts[text] = receipt.RunID
	}
	return err
}

// send returns the status, which is 0 if there was no answer, and an error unless it is a success.
func (u *user) send(ctx context.Context, method, url string, in, out any) (int, error) {
	var body bytes.Buffer
	if in != nil {
		_ = json.NewEncoder(&body).Encode(in) // it is plain data
	}
	req, err := http.NewRequestWithContext(ctx, method, url, &body)
	if err != nil {
		return 0, err
	}
	req.Header = http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {"application/json"}}
	response, err := http.DefaultClient.Do(req)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		err := fmt.Errorf("%s %s: HTTP %d", method, url, response.StatusCode)
		if response.StatusCode >= http.StatusInternalServerError {
			u.faults = append(u.faults, err.Error())
		}
		return response.StatusCode, err
	}
	return response.StatusCode, json.NewDecoder(response.Body).Decode(out)
}

// reply is the model. It gives every call a nonce of its own, so an effect can be traced to its call.
func (w *world) reply(req *apitest.Request) apitest.Reply {
	w.mu.Lock()
	defer w.mu.Unlock()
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
	var reply apitest.Reply
	for range 1 + w.random.IntN(4) {
		w.nonces++
		name := []string{"pay", "pay", "pay", "look", "look", "refund"}[w.random.IntN(6)]
		reply.Calls = append(reply.Calls, apitest.Call{ID: fmt.Sprint("n", w.nonces), Name: name, Arguments: fmt.Sprintf(`{"nonce":"n%d"}`, w.nonces)})
	}
	return reply
}
