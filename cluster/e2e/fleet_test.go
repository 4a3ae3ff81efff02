//go:build unix

// Package e2e_test runs clusters of real heddle serve processes, with default settings.
package e2e_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/client"
	"github.com/heddle/heddle/internal/testkit/apitest"
	"github.com/heddle/heddle/internal/testkit/bintest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/internal/testkit/pgtest"
	"github.com/heddle/heddle/model"
)

func TestMain(m *testing.M) { os.Exit(bintest.Main(m)) }

const (
	token    = "a-token-for-these-tests-only"
	patience = 4 * time.Minute
	postgres = "{backend: postgres, url_env: DATABASE_URL}"
)

// agentFile takes the model's URL and the session setting. Neither tool is
// idempotent. Each appends its input to a file, and takes a moment to return.
const agentFile = `
model: {provider: openai, name: test, api_style: chat_completions, base_url: "%s", api_key_env: NODE_NAME}
session: %s
tools:
  builtin: []
  command:
    - {name: record, description: Record., parameters: {type: object}, run: [sh, record.sh], permission: allow}
    - {name: record_if_approved, description: Record., parameters: {type: object}, run: [sh, record.sh], permission: confirm}
`

const recordScript = `printf '%s\n' "$(cat)" >> effects; sleep 0.05; echo recorded`

// fleet is a database, a model, and the nodes that share them.
type fleet struct {
	t        testing.TB
	ctx      context.Context
	project  *bintest.Project
	model    *apitest.Server
	database *pgtest.Server
	url      string
	started  int

	mu    sync.Mutex
	nodes []*node
}

type node struct {
	*bintest.Process
	// name is also the node's API key, so the model knows who asks.
	name, address string
}

func newFleet(t testing.TB, nodes int, answer func(*apitest.Request) apitest.Reply) *fleet {
	t.Helper()
	f := &fleet{t: t, database: pgtest.Start(t), project: bintest.NewProject(t), model: apitest.NewFunc(answer)}
	bintest.Path(t) // building is not part of the patience
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	t.Cleanup(func() {
		cancel()
		f.model.Close()
		if err := f.model.Err(); err != nil {
			t.Error(err)
		}
	})
	f.ctx, f.url = ctx, f.database.Database(t)
	f.project.Env = append(f.project.Env, "DATABASE_URL="+f.url, "HEDDLE_TOKEN="+token, "NODE_NAME=no-node")
	f.project.Write("agent.yaml", fmt.Sprintf(agentFile, f.model.URL, postgres))
	f.project.Write("record.sh", recordScript)
	f.start(nodes)
	return f
}

var listening = regexp.MustCompile(`http://(127\.0\.0\.1:\d+)\D`)

// start starts nodes together, and returns when they all listen.
func (f *fleet) start(count int) []*node {
	f.t.Helper()
	nodes := make([]*node, count)
	for i := range nodes {
		f.started++
		n := &node{name: fmt.Sprint("node-", f.started)}
		cmd := f.project.Command("serve", "-c", "agent.yaml", "--http", "127.0.0.1:0")
		cmd.Env = append(slices.Clip(cmd.Env), "NODE_NAME="+n.name)
		n.Process, nodes[i] = f.project.Launch(cmd), n
		f.t.Cleanup(func() {
			if f.t.Failed() {
				f.t.Logf("%s said:\n%.4000s", n.name, n.Stderr())
			}
		})
	}
	for _, n := range nodes {
		n.Await("http://127.0.0.1:")
		expect.Eventually(f.t, "the node's address", func() bool { return listening.MatchString(n.Stdout() + n.Stderr()) })
		n.address = listening.FindStringSubmatch(n.Stdout() + n.Stderr())[1]
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.nodes = append(f.nodes, nodes...)
	return nodes
}

// replace kills a node as kill -9 does, and starts another.
func (f *fleet) replace(victim *node) {
	f.t.Helper()
	victim.Kill()
	f.mu.Lock()
	f.nodes = slices.DeleteFunc(f.nodes, func(n *node) bool { return n == victim })
	f.mu.Unlock()
	f.start(1)
}

// RoundTrip stands for a load balancer, which sends each request to any node.
func (f *fleet) RoundTrip(req *http.Request) (*http.Response, error) {
	f.mu.Lock()
	address := f.nodes[rand.IntN(len(f.nodes))].address
	f.mu.Unlock()
	req = req.Clone(req.Context())
	req.URL.Host, req.Host = address, address
	return http.DefaultTransport.RoundTrip(req)
}

// balanced returns a client of the whole fleet.
func (f *fleet) balanced() *client.Agent { return f.connect(f.nodes[0], &http.Client{Transport: f}) }

// dial returns a client of one node.
func (f *fleet) dial(n *node) *client.Agent { return f.connect(n, nil) }

func (f *fleet) connect(n *node, via *http.Client) *client.Agent {
	f.t.Helper()
	agent, err := client.Dial(f.ctx, "http://"+n.address, client.Options{Token: token, HTTPClient: via, RetryFor: patience})
	expect.NoError(f.t, err)
	f.t.Cleanup(func() { _ = agent.Close() })
	return agent
}

func (f *fleet) open(agent *client.Agent, id string) *client.Session {
	f.t.Helper()
	session, err := agent.Sessions().Open(f.ctx, id)
	expect.NoError(f.t, err)
	return session
}

func (f *fleet) send(session *client.Session, text string) *client.Run {
	f.t.Helper()
	run, err := session.Prompt(f.ctx, heddle.Text(text))
	expect.NoError(f.t, err)
	return run
}

func (f *fleet) wait(run *client.Run) heddle.Result {
	f.t.Helper()
	result, err := run.Wait(f.ctx)
	expect.NoError(f.t, err)
	return result
}

func (f *fleet) expect(run *client.Run, text string) {
	f.t.Helper()
	if result := f.wait(run); result.StopReason != heddle.StopCompleted || result.Text != text {
		f.t.Fatalf("got %+v, want it completed with %q", result, text)
	}
}

// count runs a query that gives one number.
func (f *fleet) count(query string) (n int) {
	f.t.Helper()
	conn, err := pgx.Connect(f.ctx, f.url)
	expect.NoError(f.t, err)
	defer conn.Close(f.ctx)
	expect.NoError(f.t, conn.QueryRow(f.ctx, query).Scan(&n))
	return n
}

func (f *fleet) awaitRest() {
	f.t.Helper()
	expect.Eventually(f.t, "an empty queue and no live lease", func() bool {
		return f.count(`SELECT (SELECT count(*) FROM river_job) + (SELECT count(*) FROM heddle_leases WHERE expires > now())`) == 0
	})
}

// effects counts the tools' runs by their note, from outside the journal.
func (f *fleet) effects() map[string]int {
	f.t.Helper()
	counts := map[string]int{}
	for line := range strings.Lines(f.project.Read("effects")) {
		var input struct{ Arguments struct{ Note string } }
		if line != "\n" { // a node may die before it has given the tool its input
			expect.NoError(f.t, json.Unmarshal([]byte(line), &input))
			counts[input.Arguments.Note]++
		}
	}
	return counts
}

func record(tool, note string) apitest.Reply {
	return apitest.Calling(tool, fmt.Sprintf(`{"note":%q}`, note))
}

// recordPrompt has each prompt recorded, with approval if it starts with "ask", and then says "did" and the prompt.
func recordPrompt(req *apitest.Request) apitest.Reply {
	switch prompt := lastPrompt(req); {
	case req.Last().Role == model.RoleTool:
		return apitest.Text("did " + prompt)
	case strings.HasPrefix(prompt, "ask"):
		return record("record_if_approved", prompt)
	default:
		return record("record", prompt)
	}
}

func lastPrompt(req *apitest.Request) string {
	for _, message := range slices.Backward(req.Messages) {
		if message.Role == model.RoleUser {
			return message.Text
		}
	}
	return ""
}

func asker(req *apitest.Request) string {
	return strings.TrimPrefix(req.Header.Get("Authorization"), "Bearer ")
}

func (f *fleet) awaitRequests(n int) []*apitest.Request {
	f.t.Helper()
	expect.Eventually(f.t, fmt.Sprint("request ", n, " to the model"), func() bool { return len(f.model.Requests()) >= n || f.t.Failed() })
	if f.t.Failed() {
		f.t.FailNow()
	}
	return f.model.Requests()
}
