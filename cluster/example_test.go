package cluster_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/cluster"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/store/postgres"
)

// Run any number of copies of this program on one database.
func Example() {
	if err := serve(context.Background(), os.Getenv("DATABASE_URL")); err != nil {
		log.Fatal(err)
	}
}

func serve(ctx context.Context, url string) error {
	store, err := postgres.Open(ctx, url, postgres.Options{})
	if err != nil {
		return err
	}
	defer store.Close()
	node, err := cluster.New(ctx, store, cluster.Options{AgentID: "support"})
	if err != nil {
		return err
	}
	agent, err := heddle.New(heddle.Options{
		ID: "support", Store: store, Dispatcher: node,
		Model: heddletest.Always(heddletest.Say("Hello from some node.")),
	})
	if err != nil {
		return err
	}
	if err := node.Start(agent); err != nil {
		return err
	}
	defer node.Close(ctx) // closes the agent too

	session, err := agent.Sessions().Open(ctx, "s1")
	if err != nil {
		return err
	}
	run, err := session.Prompt(ctx, heddle.Text("Hello"))
	if err != nil {
		return err
	}
	result, err := run.Wait(ctx)
	fmt.Println(result.Text)
	return err
}
