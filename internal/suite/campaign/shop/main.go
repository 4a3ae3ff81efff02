// Shop is the program that the campaign for durable calls kills. It is a server with
// durable, background and external tools, or a worker that claims the external calls.
//
//	shop server | shop worker
//
// Its environment has the addresses: BANK_URL, and MODEL_URL and WEBHOOK_URL for
// a server or SERVER_URL for a worker. With DATABASE_URL, a server is a node of a cluster.
package main

import (
	"context"
	"fmt"
	"log"
	"net"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/cluster"
	"github.com/heddle/heddle/plugin"
	"github.com/heddle/heddle/provider/openai"
	"github.com/heddle/heddle/server"
	"github.com/heddle/heddle/state"
	"github.com/heddle/heddle/store/postgres"
	"github.com/heddle/heddle/store/sqlite"
	"github.com/heddle/heddle/toolkit/webhooks"
)

func main() {
	ctx, bank := context.Background(), bank(setting("BANK_URL"))
	if os.Args[1] == "worker" {
		worker{setting("SERVER_URL"), bank}.run(ctx)
	} else {
		serve(ctx, bank)
	}
}

// setting never falls back on a default, which would be an address outside the test.
func setting(name string) string {
	if os.Getenv(name) == "" {
		log.Fatalf("%s is not set", name)
	}
	return os.Getenv(name)
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

// serve answers until SIGTERM, and then lets the steps in flight finish.
func serve(ctx context.Context, bank bank) {
	options := heddle.Options{
		ID:      "campaign",
		Model:   openai.New(openai.Options{Model: "test", BaseURL: setting("MODEL_URL")}),
		Tools:   bank.tools(),
		Slots:   []state.Declaration{state.NewSlot("receipts", must(state.Builtin("append"))).WithScope(state.Session)},
		Plugins: []plugin.Plugin{must(webhooks.New(webhooks.Options{URL: setting("WEBHOOK_URL"), Secret: setting("WEBHOOK_SECRET")}))},
	}
	terminated, stop := signal.NotifyContext(ctx, syscall.SIGTERM)
	defer stop()
	agent, drain := start(ctx, options)
	serving, cancel := context.WithCancel(ctx)
	context.AfterFunc(terminated, func() {
		check(drain(ctx))
		cancel()
	})
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	fmt.Printf("http://%s\n", listener.Addr())
	check(must(server.New(agent, server.Options{Token: setting("HEDDLE_TOKEN")})).Serve(serving, listener))
}

// start opens the store, and takes up what earlier processes left in it.
func start(ctx context.Context, options heddle.Options) (_ *heddle.Agent, drain func(context.Context) error) {
	url := os.Getenv("DATABASE_URL")
	if url == "" {
		options.Store = must(sqlite.Open(ctx, "store/journal.db", sqlite.Options{}))
		agent := must(heddle.New(options))
		check(agent.Recover(ctx))
		return agent, agent.Close
	}
	store := must(postgres.Open(ctx, url, postgres.Options{LeaseTTL: 2 * time.Second}))
	node := must(cluster.New(ctx, store, cluster.Options{AgentID: options.ID}))
	options.Store, options.Dispatcher = store, node
	agent := must(heddle.New(options))
	check(node.Start(agent))
	return agent, node.Close
}
