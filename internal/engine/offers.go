package engine

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/tool"
)

// offerSpace holds an item for each external call that a worker can claim. Its value is the id of the wait.
const offerSpace = "offers"

// offerPage is how many of a tool's offers are read at once.
const offerPage = 100

// offerKey sorts the calls of one tool by age.
func offerKey(pending *tool.Pending) string {
	return fmt.Sprintf("%s %017d %s", pending.Tool, event.Now().UnixMicro(), pending.ID)
}

// Offered returns a channel that is closed when this process next offers a call.
func (e *Engine) Offered() <-chan struct{} { return e.offered.next() }

// Offers yields the tools' unclaimed calls, the oldest first. It reads them a page at a
// time, so that those of sessions which this process cannot open hide no others.
func (e *Engine) Offers(ctx context.Context, tools []string) iter.Seq2[journal.Item, error] {
	age := func(page []journal.Item) string { return page[0].Key[strings.IndexByte(page[0].Key, ' '):] }
	return func(yield func(journal.Item, error) bool) {
		var pages [][]journal.Item // one for each tool that has offers left
		read := func(name, after string) bool {
			page, err := e.Store.Items(ctx, journal.ItemQuery{Agent: e.AgentID, Space: offerSpace, Prefix: name + " ", After: after, Limit: offerPage})
			if err != nil {
				yield(journal.Item{}, StoreError(err))
			} else if len(page) > 0 {
				pages = append(pages, page)
			}
			return err == nil
		}
		for _, name := range tools {
			if !read(name, "") {
				return
			}
		}
		for len(pages) > 0 {
			slices.SortFunc(pages, func(a, b []journal.Item) int { return strings.Compare(age(a), age(b)) })
			offer := pages[0][0]
			if !yield(offer, nil) {
				return
			}
			if pages[0] = pages[0][1:]; len(pages[0]) == 0 {
				name, _, _ := strings.Cut(offer.Key, " ")
				if pages = pages[1:]; !read(name, offer.Key) {
					return
				}
			}
		}
	}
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
