//go:build unix

package upgrade_test

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/client"
	"github.com/heddle/heddle/internal/testkit/apitest"
	"github.com/heddle/heddle/internal/testkit/bintest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/internal/testkit/pgtest"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/store/postgres"
	"github.com/heddle/heddle/store/sqlite"
)

func TestMain(m *testing.M) { os.Exit(bintest.Main(m)) }

const (
	token    = "a-token-for-these-tests-only"
	agentID  = "shop"
	patience = 4 * time.Minute
)

// agentFile takes the agent's name, the model's URL and the session setting. Neither tool is idempotent.
const agentFile = `
name: %s
model: {provider: openai, name: test, api_style: chat_completions, base_url: "%s", api_key_env: VERSION}
session: %s
goal: true
tools:
  builtin: []
  command:
    - {name: record, description: Record., parameters: {type: object}, run: [sh, record.sh], permission: allow, timeout_seconds: 240}
    - {name: record_if_approved, description: Record., parameters: {type: object}, run: [sh, record.sh], permission: confirm}
`

// recordScript appends its input to a file. A call whose note is "slow" then waits for as long as the file hold exists.
const recordScript = `input=$(cat); printf '%s\n' "$input" >> effects
case $input in *'"slow"'*) while [ -e hold ]; do sleep 0.1; done; esac
echo recorded`

// A site is one database and one model, which processes of both versions share.
type site struct {
	*testing.T
	ctx     context.Context
	project *bintest.Project
	model   *apitest.Server
	// url is the PostgreSQL database, or empty for SQLite.
	url string
	// oldBinary is version 1.0, and newBinary is built from this checkout.
	oldBinary, newBinary string
}

// onEachDatabase runs test on SQLite and on PostgreSQL.
func onEachDatabase(t *testing.T, test func(*site)) {
	t.Parallel()
	t.Run("sqlite", func(t *testing.T) {
		t.Parallel()
		test(newSite(t, ""))
	})
	t.Run("postgres", func(t *testing.T) {
		t.Parallel()
		test(newSite(t, pgtest.Start(t).Database(t)))
	})
}

func newSite(t *testing.T, url string) *site {
	s := &site{T: t, url: url, oldBinary: releasedBinary(t), newBinary: bintest.Path(t), project: bintest.NewProject(t)}
	s.model = apitest.NewFunc(recordPrompt)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	s.ctx = ctx
	t.Cleanup(func() {
		cancel()
		s.model.Close()
		expect.NoError(t, s.model.Err())
	})
	session := "{backend: sqlite, path: sessions.db}"
	if url != "" {
		session = "{backend: postgres, url_env: DATABASE_URL}"
	}
	s.project.Env = append(s.project.Env, "DATABASE_URL="+url, "HEDDLE_TOKEN="+token)
	s.project.Write("agent.yaml", fmt.Sprintf(agentFile, agentID, s.model.URL, session))
	s.project.Write("record.sh", recordScript)
	return s
}

// recordPrompt has each prompt recorded, with approval if it is "ask", and then says "did" and the prompt.
func recordPrompt(req *apitest.Request) apitest.Reply {
	var prompt string
	for _, message := range req.Messages {
		if message.Role == model.RoleUser {
			prompt = message.Text
		}
	}
	switch {
	case req.Last().Role == model.RoleTool:
		return apitest.Text("did " + prompt)
	case prompt == "ask":
		return record("record_if_approved", prompt)
	}
	return record("record", prompt)
}

func record(tool, note string) apitest.Reply {
	return apitest.Calling(tool, fmt.Sprintf(`{"note":%q}`, note))
}

// holdNextReply makes the model's next reply a call with the note, which stays unfinished until release.
func (s *site) holdNextReply(note string) (release func()) {
	hold := make(chan struct{})
	reply := record("record", note)
	reply.Hold = hold
	s.model.Enqueue(reply)
	return func() { close(hold) }
}

// requestsOfOld counts the requests that 1.0 has sent to the model.
func (s *site) requestsOfOld() (n int) {
	for _, request := range s.model.Requests() {
		if request.Header.Get("Authorization") == "Bearer old" {
			n++
		}
	}
	return n
}

// serve starts a binary's server. The version is its API key, so the model knows who asks.
func (s *site) serve(binary, version string) *bintest.Process {
	cmd := exec.Command(binary, "serve", "-c", "agent.yaml", "--http", "127.0.0.1:0")
	cmd.Dir, cmd.Env = s.project.Dir, append(slices.Clip(s.project.Env), "VERSION="+version)
	process := s.project.Launch(cmd)
	s.Cleanup(func() {
		if s.Failed() {
			s.Logf("the %s process said:\n%.4000s", version, process.Stderr())
		}
	})
	return process
}

// A node is a server that listens, and a client of it that tries nothing twice.
type node struct {
	*bintest.Process
	*client.Agent
}

var listening = regexp.MustCompile(`(http://127\.0\.0\.1:\d+)\D`)

func (s *site) dial(process *bintest.Process) node {
	s.Helper()
	process.Await("http://127.0.0.1:")
	var address []string
	expect.Eventually(s, "the server's address", func() bool {
		address = listening.FindStringSubmatch(process.Stdout() + process.Stderr())
		return address != nil
	})
	agent, err := client.Dial(s.ctx, address[1], client.Options{Token: token, RetryFor: -1})
	expect.NoError(s, err)
	s.Cleanup(func() { _ = agent.Close() })
	return node{process, agent}
}

func (s *site) startOld() node { return s.dial(s.serve(s.oldBinary, "old")) }

// startNew starts two new servers together, so that they race to upgrade the database.
func (s *site) startNew() node {
	first, second := s.serve(s.newBinary, "new"), s.serve(s.newBinary, "new")
	s.dial(second)
	return s.dial(first)
}

// openStore opens the PostgreSQL database at url, or else the SQLite file in folder. That upgrades it.
func openStore(t *testing.T, folder, url string) journal.Store {
	t.Helper()
	var store interface {
		journal.Store
		Close() error
	}
	var err error
	if url == "" {
		store, err = sqlite.Open(t.Context(), filepath.Join(folder, "sessions.db"), sqlite.Options{})
	} else {
		store, err = postgres.Open(t.Context(), url, postgres.Options{})
	}
	expect.NoError(t, err)
	t.Cleanup(func() { expect.NoError(t, store.Close()) })
	return store
}

func (s *site) open(n node, id string) *client.Session {
	s.Helper()
	session, err := n.Sessions().Open(s.ctx, id)
	expect.NoError(s, err)
	return session
}

// A receipt is a prompt that a server acknowledged.
type receipt struct{ session, run, text string }

// send gives a prompt a run of its own.
func (s *site) send(n node, session, text string) receipt {
	s.Helper()
	run, err := s.open(n, session).Prompt(s.ctx, heddle.Prompt{Text: text, FollowUp: true})
	expect.NoError(s, err)
	return receipt{session, run.ID(), text}
}

func (s *site) wait(n node, r receipt) heddle.Result {
	s.Helper()
	run, err := s.open(n, r.session).Run(s.ctx, r.run)
	expect.NoError(s, err)
	result, err := run.Wait(s.ctx)
	expect.NoError(s, err)
	return result
}

func (s *site) wantDone(n node, receipts ...receipt) {
	s.Helper()
	for _, r := range receipts {
		if result := s.wait(n, r); result.StopReason != heddle.StopCompleted || result.Text != "did "+r.text {
			s.Errorf("the prompt %q ended with %+v", r.text, result)
		}
	}
}

// effects counts the tools' runs by their note, from outside the journal.
func (s *site) effects() map[string]int {
	s.Helper()
	counts := map[string]int{}
	for line := range strings.Lines(s.project.Read("effects")) {
		var input struct{ Arguments struct{ Note string } }
		if line != "\n" { // a call may be interrupted before it has its input
			expect.NoError(s, json.Unmarshal([]byte(line), &input))
			counts[input.Arguments.Note]++
		}
	}
	return counts
}

// wantEffects checks that each of the notes was recorded once, and no other at all.
func (s *site) wantEffects(notes ...string) {
	s.Helper()
	want := map[string]int{}
	for _, note := range notes {
		want[note] = 1
	}
	if got := s.effects(); !maps.Equal(got, want) {
		s.Errorf("the effects are %v, want %v", got, want)
	}
}
