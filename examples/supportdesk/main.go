// Supportdesk is one support agent for two tenants, a bookshop and a record shop.
// Each has its own key, instruction and tools.
//
//	export BOOKS_API_KEY=... RECORDS_API_KEY=...
//	go run ./examples/supportdesk -tenant books          # in a terminal
//	go run ./examples/supportdesk -listen 127.0.0.1:8080 # over HTTP, with a token for each customer
//
// Try "Add two copies of Dune", or "Order A-1001 came damaged, I want my money back".
// Quit while a refund waits for approval, and the next start asks again.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/provider/openai"
	"github.com/heddle/heddle/store/sqlite"
)

func main() {
	if err := run(context.Background(), os.Args[1:], os.Stdin, os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "supportdesk:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string, in io.Reader, out io.Writer) error {
	flags := flag.NewFlagSet("supportdesk", flag.ExitOnError)
	name := flags.String("model", "gpt-6.2-sol", "the model's name")
	baseURL := flags.String("base-url", "", "an OpenAI-compatible server, in place of OpenAI")
	path := flags.String("db", "supportdesk.db", "the file that keeps conversations and tickets")
	listen := flags.String("listen", "", "an address at which to serve all customers, in place of the terminal")
	shop := flags.String("tenant", "books", "in the terminal, the shop: books or records")
	customer := flags.String("customer", "ada", "in the terminal, who is signed in: ada or grace")
	_ = flags.Parse(args) // it exits on an error

	store, err := sqlite.Open(ctx, *path, sqlite.Options{})
	if err != nil {
		return err
	}
	defer store.Close()

	ts := newTenants(os.Getenv)
	agent, err := newDesk(ts, openai.New(openai.Options{Model: *name, BaseURL: *baseURL}), store)
	if err != nil {
		return err
	}
	defer agent.Close(context.WithoutCancel(ctx))

	if *listen != "" {
		ctx, stop := signal.NotifyContext(ctx, os.Interrupt)
		defer stop()
		return serve(ctx, agent, ts, *listen, out)
	}
	return chatAs(ctx, agent, *shop, *customer, in, out)
}

// chatAs goes on with a customer's one conversation, in the terminal.
func chatAs(ctx context.Context, agent *heddle.Agent, shop, customer string, in io.Reader, out io.Writer) error {
	id, meta := customer+"@"+shop, map[string]string{tenantKey: shop, customerKey: customer}
	session, err := agent.Sessions().Create(ctx, heddle.SessionOptions{ID: id, Meta: meta})
	if errors.Is(err, heddle.ErrExists) {
		session, err = agent.Sessions().Get(ctx, id)
	}
	if err != nil {
		return err
	}
	return newTerminal(session, in, out).chat(ctx)
}
