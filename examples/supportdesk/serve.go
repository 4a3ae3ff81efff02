package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"slices"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/server"
	"github.com/heddle/heddle/server/auth"
)

// signIns stands for the shops' own login: it has the customer for each token.
// With an identity provider, use auth.JWT in its place.
type signIns map[string]auth.Principal

func (s signIns) authenticate(r *http.Request) (auth.Principal, error) {
	customer, known := s[auth.Bearer(r)]
	if !known {
		return customer, errors.New("nobody is signed in with this token")
	}
	return customer, nil
}

// newServer lets each customer chat in sessions of their own. Refunds are not
// opened to them, so only the supervisor can approve one.
func newServer(desk *heddle.Agent, supervisorToken string, customers signIns) (*server.Server, error) {
	return server.New(desk, server.Options{Token: supervisorToken, Authenticate: customers.authenticate})
}

// serve signs in every customer, prints the tokens, and answers until ctx ends.
func serve(ctx context.Context, desk *heddle.Agent, ts tenants, address string, out io.Writer) error {
	supervisorToken, customers := rand.Text(), signIns{}
	fmt.Fprintln(out, "supervisor:", supervisorToken)
	for _, name := range slices.Sorted(maps.Keys(ts)) {
		for _, customer := range ts[name].shop.customers() {
			token := rand.Text()
			customers[token] = auth.Principal{Name: customer, Tenant: name}
			fmt.Fprintf(out, "%s at %s: %s\n", customer, name, token)
		}
	}
	s, err := newServer(desk, supervisorToken, customers)
	if err != nil {
		return err
	}
	if err := desk.Recover(ctx); err != nil {
		return err
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "listening: http://%s\n", listener.Addr())
	return s.Serve(ctx, listener)
}
