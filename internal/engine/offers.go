package engine

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/tool"
)

// offerSpace holds an item for each external call that a worker can claim. Its value is the id of the wait.
const offerSpace = "offers"

// offerKey sorts the calls of one tool by age.
func offerKey(pending *tool.Pending) string {
	return fmt.Sprintf("%s %017d %s", pending.Tool, event.Now().UnixMicro(), pending.ID)
}

// Offers returns up to limit of each tool's unclaimed calls, the oldest first. It
// also returns a channel that is closed when this process next offers one.
func (e *Engine) Offers(ctx context.Context, tools []string, limit int) (offers []journal.Item, more <-chan struct{}, err error) {
	more = e.offered.next()
	for _, name := range tools {
		items, err := e.Store.Items(ctx, journal.ItemQuery{Agent: e.AgentID, Space: offerSpace, Prefix: name + " ", Limit: limit})
		if err != nil {
			return nil, more, StoreError(err)
		}
		offers = append(offers, items...)
	}
	age := func(offer journal.Item) string { return offer.Key[strings.IndexByte(offer.Key, ' '):] }
	slices.SortFunc(offers, func(a, b journal.Item) int { return strings.Compare(age(a), age(b)) })
	return offers, more, nil
}

// offer has the next commit show an external call to workers, and withdraw has it hide the call.
func (s *session) offer(wait *event.CallWaiting) { s.putOffer(wait.Offer, []byte(wait.Pending.ID)) }

func (s *session) withdraw(wait *event.CallWaiting) { s.putOffer(wait.Offer, nil) }

func (s *session) putOffer(key string, value []byte) {
	if key == "" || !s.engine.Indexes() { // an imported session may have offers that its store cannot keep
		return
	}
	if s.journal.offers == nil {
		s.journal.offers = map[string]journal.Item{}
	}
	s.journal.offers[key] = journal.Item{Agent: s.id.Agent, Space: offerSpace, Key: key, Owner: s.id.Session, Value: value}
}

// takeClaim records a claim or its renewal.
func (s *session) takeClaim(entry event.Entry) {
	claim := *entry.Claim
	call, wait := s.fold.Calls().Waiting(claim.Pending)
	if call == nil || call.Attempt(wait) != claim.Attempt {
		s.journal.discard(entry, "a claim came after its wait had ended, or after it had run out")
		return
	}
	claim.Call = call.Index
	s.withdraw(wait)
	s.journal.addFor(call, event.Event{Claimed: &claim})
	s.inbox.changed.fire() // there is a new time to wake at
}
