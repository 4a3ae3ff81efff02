package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/tool"
)

// These are in a session's meta, where neither the customer nor the model can change them.
const (
	tenantKey   = "tenant"
	customerKey = "user"
)

// tenant is a business that has its support desk with us.
type tenant struct {
	// kind says what the business is, for the model.
	kind string
	shop *shop
	// apiKey is the tenant's own key for the model's provider.
	apiKey string
	// refunds is whether its plan lets the desk refund orders.
	refunds bool
}

// tenants stands for a table in our database.
type tenants map[string]*tenant

func newTenants(getenv func(string) string) tenants {
	return tenants{
		"books":   {kind: "a bookshop", shop: newBookshop(), apiKey: getenv("BOOKS_API_KEY"), refunds: true},
		"records": {kind: "a record shop", shop: newRecordShop(), apiKey: getenv("RECORDS_API_KEY")},
	}
}

// resolver is asked as each run starts or resumes, so a change to a tenant holds from its next run.
func (ts tenants) resolver(m model.Model) func(context.Context, map[string]string) (heddle.Profile, error) {
	return func(_ context.Context, meta map[string]string) (heddle.Profile, error) {
		t := ts[meta[tenantKey]]
		if t == nil {
			return heddle.Profile{}, fmt.Errorf("there is no tenant %q", meta[tenantKey])
		}
		profile := heddle.Profile{
			// A model that is given here finds its key in this Env, or has none.
			Model: m,
			Env:   map[string]string{"OPENAI_API_KEY": t.apiKey},
			Instruction: "You are the support desk of " + t.kind + ". Be brief and kind. The customer's cart and orders are in your context. " +
				"The catalogue: " + strings.Join(slices.Sorted(maps.Keys(t.shop.prices)), "; ") + ".",
			Tools:  []tool.Tool{addToCart(t.shop)},
			Limits: heddle.Limits{Steps: 10},
		}
		if t.refunds {
			profile.Instruction += " Refund an order only if it was damaged or lost."
			profile.Tools = append(profile.Tools, refundOrder(t.shop))
		}
		return profile, nil
	}
}
