package client_test

import (
	"context"
	"fmt"
	"log"
	"net/http/httptest"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/client"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/server"
)

func Example() {
	ctx := context.Background()
	address, stop := exampleServer()
	defer stop()

	agent, err := client.Dial(ctx, address, client.Options{Token: "secret"})
	if err != nil {
		log.Fatal(err)
	}
	defer agent.Close()
	session, err := agent.Sessions().Open(ctx, "s1")
	if err != nil {
		log.Fatal(err)
	}
	run, err := session.Prompt(ctx, heddle.Text("Hello"))
	if err != nil {
		log.Fatal(err)
	}
	for event, err := range run.Events(ctx) {
		if err != nil {
			log.Fatal(err)
		}
		if event.Type == heddle.EventText {
			fmt.Print(event.Text)
		}
	}
	// Output: Hello from afar.
}

// exampleServer stands in for heddle serve.
func exampleServer() (address string, stop func()) {
	agent, err := heddle.New(heddle.Options{Model: heddletest.NewModel(heddletest.Say("Hello from afar."))})
	if err != nil {
		log.Fatal(err)
	}
	handler, err := server.New(agent, server.Options{Token: "secret"})
	if err != nil {
		log.Fatal(err)
	}
	web := httptest.NewServer(handler)
	return web.URL, func() {
		_ = agent.Close(context.Background())
		web.Close()
	}
}
