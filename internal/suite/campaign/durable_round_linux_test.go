package campaign

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/heddle/heddle/internal/testkit/apitest"
	"github.com/heddle/heddle/internal/testkit/bintest"
	"github.com/heddle/heddle/internal/testkit/pgtest"
	"github.com/heddle/heddle/model"
)

const customersAtOnce = 12

// durableRound is the shop's servers and workers under load and kills, from an empty store to the check of its journals.
type durableRound struct {
	*round
	bank    *bank
	workers [2]*bintest.Process
	// balancer is the one address of all servers.
	balancer string

	// The world's lock guards customers, and read, which has each input that the model was sent.
	customers []*customer
	read      map[string]bool
}

// playDurableRound kills a server so many times, and workers meanwhile. It lets the work finish by itself, and returns what is wrong.
func (c campaign) playDurableRound(t *testing.T, kills int) []string {
	r := c.newDurableRound(t)
	ctx, giveUp := context.WithCancel(t.Context())
	open, closeDoors := context.WithCancel(ctx)
	var customers, killers sync.WaitGroup
	for range customersAtOnce {
		customers.Go(func() {
			for open.Err() == nil {
				if c := r.newCustomer(); !c.visit(ctx, r.balancer) {
					r.fail("session %s was left unfinished: %+v", c.session, c.seen)
				}
			}
		})
	}
	random := split(c.random)
	killers.Go(func() {
		for ; open.Err() == nil; time.Sleep(upTo(random, time.Second)) {
			r.killWorker(random)
		}
	})
	for goal := r.counted("servers killed") + kills; r.counted("servers killed") < goal; {
		if !r.strikeServer(c.random) {
			r.fail("no work has moved for %s", r.longestSilence)
			break
		}
	}
	closeDoors()
	killers.Wait()
	go func() {
		customers.Wait()
		giveUp()
	}()
	r.awaitEnd(ctx)
	giveUp()
	customers.Wait()
	for _, worker := range r.workers {
		r.endWorker(worker)
	}
	return r.verifyDurable(r.stop())
}

func (c campaign) newDurableRound(t *testing.T) *durableRound {
	w := &world{t: t, binary: c.binary, project: bintest.NewProject(t), asked: make(chan struct{}), random: split(c.random)}
	f := &fleet{world: w}
	r := &durableRound{round: &round{fleet: f, longestSilence: c.longestSilence, total: c.total}, bank: newBank(t), read: map[string]bool{}}
	f.launch = func(string) *bintest.Process { return r.launchShop("server") }
	w.model = apitest.NewFunc(r.reply)
	t.Cleanup(w.model.Close)
	w.receiveWebhooks()
	w.project.Env = append(w.project.Env, "HEDDLE_TOKEN="+token, "MODEL_URL="+w.model.URL, "BANK_URL="+r.bank.url)
	servers := 1
	if c.store == postgresBackend {
		f.database, servers = pgtest.StartPair(t), 3
		w.project.Env = append(w.project.Env, "DATABASE_URL="+f.database.URL)
	}
	f.nodes = make([]node, servers)
	for i := range servers {
		f.replace(i, "")
	}
	r.balancer = r.balance()
	w.project.Env = append(w.project.Env, "SERVER_URL="+r.balancer)
	for i := range r.workers {
		r.workers[i] = r.launchShop("worker")
	}
	return r
}

func (r *durableRound) launchShop(role string) *bintest.Process {
	command := exec.Command(r.binary, role)
	command.Dir, command.Env = r.project.Dir, r.project.Env
	return r.project.Launch(command)
}

// balance starts a proxy that sends each request to any server, and drops the connection if that one has died.
func (r *durableRound) balance() string {
	proxy := httptest.NewServer(&httputil.ReverseProxy{
		Transport: httpClient.Transport,
		Rewrite: func(request *httputil.ProxyRequest) {
			nodes := slices.DeleteFunc(r.current(), node.Exited) // another program may have its port by now
			if len(nodes) == 0 {
				panic(http.ErrAbortHandler)
			}
			request.SetURL(&url.URL{Scheme: "http", Host: strings.TrimPrefix(nodes[rand.IntN(len(nodes))].url, "http://")})
		},
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
	})
	r.t.Cleanup(proxy.Close)
	return proxy.URL
}

func (r *durableRound) newCustomer() *customer {
	c := &customer{user: r.newUser(), signals: map[string]int{}, signalled: map[string]bool{}}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.customers = append(r.customers, c)
	return c
}

func (r *durableRound) counted(kind string) int {
	r.countMu.Lock()
	defer r.countMu.Unlock()
	return r.total[kind]
}

// strikeServer kills a server, or now and then drains one, about when some step takes effect. It reports false if none does.
func (r *durableRound) strikeServer(random *rand.Rand) bool {
	time.Sleep(upTo(random, 600*time.Millisecond))
	select {
	case <-r.bank.serverEffects:
	case <-time.After(r.longestSilence):
		return false
	}
	time.Sleep(upTo(random, 2*effectTime))
	if i := random.IntN(len(r.current())); random.IntN(8) == 0 {
		r.deploy(i)
		r.count("servers drained")
	} else {
		r.crash(i)
		r.count("servers killed")
	}
	return true
}

// killWorker kills a worker about when some claimed call takes effect, if one does soon.
func (r *durableRound) killWorker(random *rand.Rand) {
	select {
	case <-r.bank.workerEffects:
	case <-time.After(time.Second):
		return
	}
	time.Sleep(upTo(random, 2*effectTime))
	i := random.IntN(len(r.workers))
	r.endWorker(r.workers[i])
	r.workers[i] = r.launchShop("worker")
	r.count("workers killed")
}

func (r *durableRound) endWorker(worker *bintest.Process) {
	worker.Kill()
	if end := worker.Wait(); end.Code != bySignal {
		r.fail("a worker failed before it was killed: %.500s", end.Stderr)
	}
}

// reply is the model. It makes the call that each new prompt names, with the nonce as its id.
func (r *durableRound) reply(req *apitest.Request) (reply apitest.Reply) {
	r.mu.Lock()
	defer r.mu.Unlock()
	close(r.asked)
	r.asked = make(chan struct{})
	for _, message := range slices.Backward(req.Messages) {
		if message.Role == model.RoleAssistant {
			break
		}
		r.read[message.Text] = true
		var name, nonce string
		if _, err := fmt.Sscanf(message.Text, "Call %s for %s", &name, &nonce); err == nil {
			reply.Calls = append(reply.Calls, apitest.Call{ID: nonce, Name: name, Arguments: argumentsOf(nonce)})
		}
	}
	if reply.Calls == nil {
		reply.Text = "Done."
	}
	return reply
}

func argumentsOf(nonce string) string { return fmt.Sprintf(`{"nonce":%q}`, nonce) }
