package main

import (
	"fmt"
	"slices"
	"sync"
)

type cents int

func (c cents) String() string { return fmt.Sprintf("$%d.%02d", c/100, c%100) }

type order struct {
	id, customer, title, status string
	paid                        cents
}

// shop stands for a tenant's own systems. It is in memory, and knows nothing of agents.
type shop struct {
	prices map[string]cents

	mu     sync.Mutex
	orders []order
}

func newBookshop() *shop {
	return &shop{
		prices: map[string]cents{"Dune": 1099, "Emma": 750, "Solaris": 1250},
		orders: []order{
			{id: "A-1001", customer: "ada", title: "Solaris", status: "delivered", paid: 1250},
			{id: "A-1002", customer: "grace", title: "Emma", status: "shipped", paid: 750},
		},
	}
}

// newRecordShop has an ada too, who is someone else.
func newRecordShop() *shop {
	return &shop{
		prices: map[string]cents{"Blue Train": 2400, "Horses": 1900},
		orders: []order{{id: "R-7", customer: "ada", title: "Horses", status: "delivered", paid: 1900}},
	}
}

func (s *shop) customers() (names []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, o := range s.orders {
		names = append(names, o.customer)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (s *shop) ordersOf(customer string) (orders []order) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, o := range s.orders {
		if o.customer == customer {
			orders = append(orders, o)
		}
	}
	return orders
}

func (s *shop) refund(customer, id string) (cents, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, o := range s.orders {
		if o.id == id && o.customer == customer && o.status != "refunded" {
			s.orders[i].status = "refunded"
			return o.paid, nil
		}
	}
	return 0, fmt.Errorf("this customer has no order %q to refund", id)
}
