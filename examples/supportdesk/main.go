// Supportdesk is a bookshop's support agent, in a terminal.
//
//	OPENAI_API_KEY=... go run ./examples/supportdesk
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
	customer := flags.String("customer", "ada", "who is signed in: ada or grace")
	_ = flags.Parse(args) // it exits on an error

	store, err := sqlite.Open(ctx, *path, sqlite.Options{})
	if err != nil {
		return err
	}
	defer store.Close()

	agent, err := newDesk(newShop(), openai.New(openai.Options{Model: *name, BaseURL: *baseURL}), store)
	if err != nil {
		return err
	}
	defer agent.Close(ctx)

	// Who the customer is goes in the session's meta, where the model cannot change it.
	session, err := agent.Sessions().Create(ctx, heddle.SessionOptions{ID: *customer, Meta: map[string]string{customerKey: *customer}})
	if errors.Is(err, heddle.ErrExists) {
		session, err = agent.Sessions().Get(ctx, *customer)
	}
	if err != nil {
		return err
	}
	return newTerminal(session, in, out).chat(ctx)
}
