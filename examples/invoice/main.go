// Invoice serves a workflow that reads an invoice with an agent, checks it, has it approved,
// pays it and waits for the bank's webhook. Kill it at any point, and start it again.
//
//	export OPENAI_API_KEY=... HEDDLE_TOKEN=$(openssl rand -hex 16)
//	go run ./examples/invoice &
//	api() { curl -H "Authorization: Bearer $HEDDLE_TOKEN" "http://127.0.0.1:8080/v1/sessions$1" ${2:+--json "$2"}; }
//
//	api "" '{"id": "inv-1"}'
//	api /inv-1/calls '{"tool": "pay_invoice", "arguments": {"text": "Acme bills you $1,250.00 for order PO-7."}}'
//	api /inv-1 # shows the approval under "pending", with its ID
//	api /inv-1/answers/ID '{"decision": "approve"}'
//	api /inv-1/signals/settled '{"value": {"transfer": "T-1"}}' # as the handler of the bank's webhook would
package main

import (
	"context"
	"flag"
	"fmt"
	"net"
	"os"
	"os/signal"

	"github.com/heddle/heddle/provider/openai"
	"github.com/heddle/heddle/server"
	"github.com/heddle/heddle/store/sqlite"
)

func main() {
	if err := run(context.Background()); err != nil {
		fmt.Fprintln(os.Stderr, "invoice:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	name := flag.String("model", "gpt-6.2-sol", "the model's name")
	baseURL := flag.String("base-url", "", "an OpenAI-compatible server, in place of OpenAI")
	path := flag.String("db", "invoice.db", "the file that keeps the workflows")
	address := flag.String("listen", "127.0.0.1:8080", "the address to serve at")
	flag.Parse()

	store, err := sqlite.Open(ctx, *path, sqlite.Options{})
	if err != nil {
		return err
	}
	defer store.Close()
	o, err := newOffice(store, openai.New(openai.Options{Model: *name, BaseURL: *baseURL}), printPayment)
	if err != nil {
		return err
	}
	defer o.close(ctx)
	s, err := server.New(o.agent, server.Options{Token: os.Getenv("HEDDLE_TOKEN")})
	if err != nil {
		return fmt.Errorf("HEDDLE_TOKEN: %w", err)
	}
	if err := o.agent.Recover(ctx); err != nil {
		return err
	}
	listener, err := net.Listen("tcp", *address)
	if err != nil {
		return err
	}
	fmt.Printf("listening: http://%s\n", listener.Addr())
	serving, stop := signal.NotifyContext(ctx, os.Interrupt)
	defer stop()
	return s.Serve(serving, listener)
}

// printPayment stands for the bank.
func printPayment(_ context.Context, p payment) error {
	_, err := fmt.Printf("paid %d cents to %s, reference %s\n", p.Cents, p.Account, p.Reference)
	return err
}
