package server_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"testing"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/client"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/server"
	authn "github.com/heddle/heddle/server/auth"
)

// oddID needs escaping in a path.
const oddID = "bill ing/é%"

// newAgents returns agents on one store, each of which answers with its id. All but the first list the model quick.
func newAgents(t *testing.T, ids ...string) (agents []*heddle.Agent) {
	store := journal.NewMemory()
	for i, id := range ids {
		opts := heddle.Options{ID: id, Store: store, Model: heddletest.Always(heddletest.Say(id))}
		if i > 0 {
			opts.Models = map[string]model.Model{"quick": heddletest.Always(heddletest.Say("quickly"))}
		}
		agent := expect.Value(heddle.New(opts))(t)
		t.Cleanup(func() { expect.NoError(t, agent.Close(context.Background())) })
		agents = append(agents, agent)
	}
	return agents
}

func serveGroup(t *testing.T, agents []*heddle.Agent, opts server.Options) desk {
	opts.Token = token
	f := &fixture{t: t, agent: agents[0], server: expect.Value(server.NewGroup(agents, opts))(t)}
	f.addr = f.listen(f.server.Serve)
	f.url = "http://" + f.addr
	return desk{f}
}

func TestEachAgentIsReachedByItsName(t *testing.T) {
	d := serveGroup(t, newAgents(t, "support", oddID), server.Options{})
	ctx := t.Context()
	for _, root := range []string{d.url, "tcp://" + d.listen(d.server.ServeRPC)} {
		for path, want := range map[string]string{"": "support", "/agents/support": "support", "/agents/" + url.PathEscape(oddID) + "/": oddID} {
			agent := expect.Value(client.Dial(ctx, root+path, client.Options{Token: token}))(t)
			defer agent.Close()
			expect.Equal(t, agent.ID(), want)
			expect.Equal(t, expect.Value(agent.ServedAgents(ctx))(t), []string{"support", oddID})
			session := expect.Value(agent.Sessions().Open(ctx, "s1"))(t)
			expect.Equal(t, expect.Value(expect.Value(session.Prompt(ctx, heddle.Text("hi")))(t).Wait(ctx))(t).Text, want)
			if want == oddID {
				expect.Equal(t, expect.Value(agent.Models(ctx))(t), []string{"quick"})
				session = expect.Value(agent.Sessions().Create(ctx, heddle.SessionOptions{Model: "quick"}))(t)
				expect.Equal(t, expect.Value(expect.Value(session.Prompt(ctx, heddle.Text("hi")))(t).Wait(ctx))(t).Text, "quickly")
			}
		}
		for bearer, want := range map[string]error{token: heddle.ErrNotFound, "wrong": client.ErrUnauthorized} {
			if _, err := client.Dial(ctx, root+"/agents/nobody", client.Options{Token: bearer}); !errors.Is(err, want) {
				t.Errorf("an unknown agent at %s gave %v, not %v", root, err, want)
			}
		}
	}
}

func TestAnAgentsPrefixHasTheRootsGuardsAndPages(t *testing.T) {
	agents := newAgents(t, "support", "billing")
	d := serveGroup(t, agents, server.Options{})
	d.as("wrong", http.StatusUnauthorized, "GET", "/agents/billing/v1/sessions", "")
	d.as("wrong", http.StatusUnauthorized, "GET", "/agents/billing/v1/unknown", "")
	d.want(http.StatusForbidden, "GET", "/agents/billing/v1/sessions", "", "Host", "other.test")
	d.want(http.StatusForbidden, "GET", "/agents/billing/v1/sessions", "", "Origin", "https://other.test")
	d.want(http.StatusNotFound, "GET", "/agents/billing/agents/support/v1/agent", "")
	d.want(http.StatusNotFound, "GET", "/agents/", "")
	for _, path := range []string{"", "/", "/console/js/main.js", "/openapi.json", "/healthz", "/readyz"} {
		d.want(http.StatusOK, "GET", "/agents/billing"+path, "", "Authorization", "")
	}
	expect.NoError(t, agents[1].Close(t.Context()))
	d.want(http.StatusServiceUnavailable, "GET", "/readyz", "")
}

func TestUsersHaveEachAgentsListsAndOneLimit(t *testing.T) {
	d := serveGroup(t, newAgents(t, "support", "billing"), server.Options{
		Authenticate: authenticate, Users: authn.Users{PromptsPerMinute: 1}, UsersOf: map[string]authn.Users{"billing": {Meta: []string{"plan"}}},
	})
	expect.Contains(t, d.as(alice, http.StatusOK, "GET", "/v1/agents", ""), `[{"id":"support"},{"id":"billing","models":["quick"]}]`)
	d.as(alice, http.StatusForbidden, "POST", "/v1/sessions", `{"id":"s","meta":{"plan":"gold"}}`)
	d.as(alice, http.StatusBadRequest, "POST", "/agents/billing/v1/sessions", `{"id":"s","model":"openai/large"}`)
	expect.Contains(t, d.as(alice, http.StatusCreated, "POST", "/agents/billing/v1/sessions", `{"id":"s","model":"quick","meta":{"plan":"gold"}}`), `"model":"quick"`)
	d.as(alice, http.StatusNotFound, "GET", "/v1/sessions/s", "")
	d.as(bob, http.StatusNotFound, "GET", "/agents/billing/v1/sessions/s", "")

	d.as(alice, http.StatusCreated, "POST", "/v1/sessions", `{"id":"s"}`)
	expect.Contains(t, d.as(alice, http.StatusOK, "POST", "/agents/billing/v1/sessions/s/prompt", `{"input":"hi","wait":true}`), "quickly")
	d.as(alice, http.StatusTooManyRequests, "POST", "/v1/sessions/s/prompt", `{"input":"hi"}`)
}

func TestANewThreadCanNameAModel(t *testing.T) {
	d := serveGroup(t, newAgents(t, "support", "billing"), server.Options{Authenticate: authenticate})
	for _, bearer := range []string{token, alice} {
		expect.Contains(t, d.as(bearer, http.StatusOK, "POST", "/agents/billing/v1/ag-ui", thread("a", "hi", `"forwardedProps":{"model":"quick"}`)), "quickly")
		expect.Contains(t, d.as(bearer, http.StatusOK, "POST", "/agents/billing/v1/ag-ui", thread("b", "hi", `"forwardedProps":[1]`)), "billing")
		d.as(bearer, http.StatusBadRequest, "POST", "/agents/billing/v1/ag-ui", thread("c", "hi", `"forwardedProps":{"model":"large"}`))
		expect.Contains(t, d.as(bearer, http.StatusOK, "POST", "/v1/ag-ui", thread("c", "hi", `"forwardedProps":{"model":"large"}`)), "support")
	}
}

func TestAGroupsAgentsAreChecked(t *testing.T) {
	for want, agents := range map[string][]*heddle.Agent{
		"at least one": nil, "nil": {nil}, `two agents have the id "a"`: newAgents(t, "a", "b", "a"),
		"needs another id": newAgents(t, "b", ".."), `UsersOf has "b"`: newAgents(t, "a"),
	} {
		_, err := server.NewGroup(agents, server.Options{Token: token, UsersOf: map[string]authn.Users{"b": {}}})
		expect.Contains(t, fmt.Sprint(err), want)
	}
}
