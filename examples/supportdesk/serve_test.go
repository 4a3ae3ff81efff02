package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/client"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/tool"
)

func dial(t *testing.T, address, token string) *client.Agent {
	t.Helper()
	remote, err := client.Dial(t.Context(), address, client.Options{Token: token})
	check(t, err)
	t.Cleanup(func() { _ = remote.Close() })
	return remote
}

// ask sends text in a new session, and waits until the run ends or needs an answer.
func ask(t *testing.T, remote *client.Agent, text string) (*client.Session, heddle.Result) {
	t.Helper()
	session, err := remote.Sessions().Create(t.Context(), heddle.SessionOptions{})
	check(t, err)
	run, err := session.Prompt(t.Context(), heddle.Text(text))
	check(t, err)
	result, err := run.Wait(t.Context())
	check(t, err)
	return session, result
}

func TestTwoTenantsShareOneServer(t *testing.T) {
	m := heddletest.NewModel(
		heddletest.Say("Hello from the record shop."),
		calling("refund_order", `{"order":"A-1001","reason":"damaged"}`), heddletest.Say("Your money is on its way."),
	)
	b := newBusiness()
	desk, err := newDesk(b.tenants, m, b.store)
	check(t, err)
	defer desk.Close(context.Background())
	handler, err := newServer(desk, "the-supervisors-token", signIns{"reader": {Name: "ada", Tenant: "books"}, "listener": {Name: "ada", Tenant: "records"}})
	check(t, err)
	site := httptest.NewServer(handler)
	defer site.Close()
	reader, listener, supervisor := dial(t, site.URL, "reader"), dial(t, site.URL, "listener"), dial(t, site.URL, "the-supervisors-token")

	ask(t, listener, "What have I bought?")
	wantText(t, lastRequest(t, m), "a record shop", "R-7: Horses")
	wantNone(t, lastRequest(t, m), "bookshop", "Solaris", "refund_order")

	session, result := ask(t, reader, "It came damaged")
	wantText(t, lastRequest(t, m), "a bookshop", "A-1001: Solaris", "refund_order")
	wantNone(t, lastRequest(t, m), "record shop", "Horses")
	if _, err := listener.Sessions().Get(t.Context(), session.ID()); !errors.Is(err, heddle.ErrNotFound) {
		t.Errorf("the other shop's ada looked for the session, and got %v", err)
	}

	wait, approval := result.Pending[0].ID, tool.Answer{Decision: tool.Approve}
	if _, err := session.Answer(t.Context(), wait, approval); err == nil {
		t.Fatal("the customer approved her own refund")
	}
	supervised, err := supervisor.Sessions().Get(t.Context(), session.ID())
	check(t, err)
	run, err := supervised.Answer(t.Context(), wait, approval)
	check(t, err)
	_, err = run.Wait(t.Context())
	check(t, err)
	wantText(t, lastRequest(t, m), "Refunded $12.50.")
}

// This test runs the whole program, against a provider that says which key it got.
func TestEachTenantPaysWithItsOwnKey(t *testing.T) {
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasSuffix(r.URL.Path, "/chat/completions") {
			http.NotFound(w, r)
			return
		}
		w.Header().Set("Content-Type", "text/event-stream")
		const reply = `data: {"choices":[{"delta":{"content":"Paid with [%s]"},"finish_reason":"stop"}]}` + "\n\ndata: [DONE]\n\n"
		fmt.Fprintf(w, reply, r.Header.Get("Authorization"))
	}))
	defer provider.Close()
	t.Setenv("OPENAI_API_KEY", "the-operators")
	t.Setenv("BOOKS_API_KEY", "the-bookshops")
	t.Setenv("RECORDS_API_KEY", "")

	ctx, stop := context.WithCancel(t.Context())
	output, out := io.Pipe()
	ended := make(chan error)
	go func() {
		err := run(ctx, []string{"-model", "m", "-base-url", provider.URL, "-db", filepath.Join(t.TempDir(), "desk.db"), "-listen", "127.0.0.1:0"}, nil, out)
		out.Close()
		ended <- err
	}()
	defer func() {
		stop()
		check(t, <-ended)
	}()
	printed := map[string]string{}
	for lines := bufio.NewScanner(output); printed["listening"] == ""; {
		if !lines.Scan() {
			t.Fatal("the program ended before it listened")
		}
		name, value, _ := strings.Cut(lines.Text(), ": ")
		printed[name] = value
	}

	for customer, want := range map[string]string{"grace at books": "Paid with [Bearer the-bookshops]", "ada at records": "Paid with []"} {
		_, result := ask(t, dial(t, printed["listening"], printed[customer]), "Hello")
		wantText(t, result.Text, want)
	}
}
