package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/plugin"
	"github.com/heddle/heddle/state"
	"github.com/heddle/heddle/tool"
	"github.com/heddle/heddle/window"
)

// cart lasts as long as the session. Its reducer appends, so parallel calls lose nothing.
var cart = state.NewSlot("cart", state.Append[line]()).WithScope(state.Session)

type line struct {
	Title  string `json:"title" jsonschema:"exactly as in the catalogue"`
	Copies int    `json:"copies"`
}

// newDesk makes the one agent that serves all tenants. It has what they share, and the resolver adds the rest.
func newDesk(ts tenants, m model.Model, store journal.Store) (*heddle.Agent, error) {
	return heddle.New(heddle.Options{
		ID:      "supportdesk",
		Store:   store,
		Slots:   []state.Declaration{cart},
		Sources: []window.Source{account(ts)},
		Plugins: []plugin.Plugin{tickets()},
		Resolve: ts.resolver(m),
	})
}

// account is asked before every step, so the model never works from a stale copy in the history.
func account(ts tenants) window.Source {
	return func(_ context.Context, scope window.Scope) ([]window.Contribution, error) {
		s := ts[scope.Meta[tenantKey]].shop // no step is taken for a tenant that the resolver refused
		var lines, orders strings.Builder
		var total cents
		for _, l := range cart.Get(scope.State) {
			fmt.Fprintf(&lines, "%d x %s\n", l.Copies, l.Title)
			total += cents(l.Copies) * s.prices[l.Title]
		}
		for _, o := range s.ordersOf(scope.Meta[customerKey]) {
			fmt.Fprintf(&orders, "%s: %s, %s, %s\n", o.id, o.title, o.paid, o.status)
		}
		return []window.Contribution{
			{Key: "cart", Text: lines.String() + "Total: " + total.String()},
			{Key: "orders", Text: orders.String()},
		}, nil
	}
}

func addToCart(s *shop) tool.Tool {
	t := tool.New("add_to_cart", "Put copies of a title in the cart.", func(_ context.Context, call *tool.Call, l line) (string, error) {
		price, stocked := s.prices[l.Title]
		if !stocked || l.Copies < 1 || l.Copies > 20 {
			return "", fmt.Errorf("cannot add %d of %q: choose 1 to 20 copies of a title in the catalogue", l.Copies, l.Title)
		}
		cart.Write(call, []line{l})
		return fmt.Sprintf("Added, at %s each.", price), nil
	})
	t.Idempotent = true // its only effect is a write, which is stored with its result
	return t
}

type refund struct {
	Order  string `json:"order" jsonschema:"the order's id"`
	Reason string `json:"reason"`
}

// refundOrder is not marked idempotent, so it starts at most once, even across a crash.
func refundOrder(s *shop) tool.Tool {
	t := tool.New("refund_order", "Refund an order in full. A supervisor approves it first.",
		func(_ context.Context, call *tool.Call, r refund) (string, error) {
			amount, err := s.refund(call.Meta[customerKey], r.Order)
			return fmt.Sprintf("Refunded %s.", amount), err
		})
	t.Policy = tool.Always(tool.Confirm)
	return t
}
