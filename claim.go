package heddle

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/tool"
)

const (
	defaultLease = time.Minute
	maxLease     = 24 * time.Hour
	maxClaims    = 100
	// claimPoll is how often a worker that waits looks for the calls of other processes.
	claimPoll = 250 * time.Millisecond
)

// ClaimOptions says which external calls a worker wants.
type ClaimOptions struct {
	// Tools names the tools that the worker runs: from 1 to 100.
	Tools []string
	// Lease is how long a claim lasts unless it is renewed: a minute by default, and at most a day.
	Lease time.Duration
	// Wait is how long to wait if there is no call.
	Wait time.Duration
	// Limit is the most calls to return: 1 by default, and at most 100.
	Limit int
}

// ClaimedCall is an external call that one worker is to run.
type ClaimedCall struct {
	SessionID string `json:"session_id"`
	// Meta is the session's, and says whose call it is.
	Meta map[string]string `json:"meta,omitempty"`
	tool.Pending
	// Claim goes into [tool.Answer.Claim] and [Session.Renew].
	Claim string `json:"claim"`
	// Attempt counts from 1. Only an idempotent call has a second.
	Attempt        int       `json:"attempt"`
	LeaseExpiresAt time.Time `json:"lease_expires_at"`
}

// Claim takes external calls from any of the agent's sessions, the oldest first, and gives each to
// the caller alone. The claims are stored before it returns. If one runs out, its call is of unknown
// outcome or, if the tool is idempotent, is offered again. The store must be a [journal.Indexer].
func (a *Agent) Claim(ctx context.Context, opts ClaimOptions) ([]ClaimedCall, error) {
	lease, err := checkLease(opts.Lease)
	switch {
	case err != nil:
		return nil, err
	case !a.engine.Indexes():
		return nil, errorf(CodeInvalid, "claims need a store that is a journal.Indexer")
	case len(opts.Tools) == 0 || len(opts.Tools) > maxClaims:
		return nil, errorf(CodeInvalid, "a claim names from 1 to %d tools", maxClaims)
	case opts.Limit < 0 || opts.Limit > maxClaims || opts.Wait < 0:
		return nil, errorf(CodeInvalid, "a claim's limit is at most %d, and neither that nor its wait is negative", maxClaims)
	}
	for _, name := range opts.Tools {
		if err := (tool.Tool{Name: name}).Check(); err != nil {
			return nil, errorf(CodeInvalid, "%w", err)
		}
	}
	tools, limit := slices.Compact(slices.Sorted(slices.Values(opts.Tools))), cmp.Or(opts.Limit, 1)
	for deadline := time.Now().Add(opts.Wait); !a.isClosing(); {
		more := a.engine.Offered()
		claimed, err := a.claimOffers(ctx, tools, lease, limit)
		if len(claimed) > 0 || err == nil && !time.Now().Before(deadline) {
			return claimed, nil // an error must not lose the claims that are stored
		} else if err != nil {
			return nil, err
		}
		select {
		case <-more:
		case <-time.After(min(claimPoll, time.Until(deadline))):
		case <-a.Closing():
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return nil, ErrClosed
}

func checkLease(lease time.Duration) (time.Duration, error) {
	if lease < 0 || lease > maxLease {
		return 0, errorf(CodeInvalid, "a lease is not negative, and at most %s", maxLease)
	}
	return cmp.Or(lease.Round(time.Microsecond), defaultLease), nil
}

func (a *Agent) claimOffers(ctx context.Context, tools []string, lease time.Duration, limit int) ([]ClaimedCall, error) {
	claimed, unreadable := []ClaimedCall{}, map[string]bool{}
	for offer, err := range a.engine.Offers(ctx, tools) {
		if err := cmp.Or(ctx.Err(), storeError(err)); err != nil {
			return claimed, err
		}
		if unreadable[offer.Owner] {
			continue
		}
		// A claim that is stored and not returned would cost a call, so it is not cancelled halfway.
		switch call, err := a.session(offer.Owner).claim(context.WithoutCancel(ctx), string(offer.Value), lease); {
		case err == nil:
			if claimed = append(claimed, call); len(claimed) == limit {
				return claimed, nil
			}
		case errors.Is(err, event.ErrDamaged), errors.Is(err, event.ErrNewer): // its offers stay, for a repair or a newer process
			unreadable[offer.Owner] = true
		case errors.Is(err, &Error{Code: CodeStore}):
			return claimed, err
		}
	}
	return claimed, nil
}

// claim takes one call, or says why it cannot be had.
func (s *Session) claim(ctx context.Context, pendingID string, lease time.Duration) (call ClaimedCall, err error) {
	taken := error(ErrAnswered)
	seen, err := s.findWait(ctx, pendingID)
	if seen == nil || !seen.claim.Until.IsZero() {
		return call, cmp.Or(err, taken)
	}
	claim := seen.claim
	receipt, err := s.submitForWait(ctx, pendingID, claim.Key(), func(wait *openWait) (admit, error) {
		return func(head journal.Head, in event.Inbox, entry *event.Entry) error {
			switch {
			case head.Seq != wait.seq:
				return errMovedOn
			case in.Has(func(e event.Entry) bool {
				return e.Key == event.AnswerKey(pendingID) || e.RejectsWaits() && entry.Run != ""
			}):
				return taken
			}
			claim.Until = event.Now().Add(lease)
			entry.Format, entry.Claim = 2, &claim
			return nil
		}, nil
	})
	if err != nil || receipt.Duplicate {
		return call, cmp.Or(err, taken)
	}
	call = ClaimedCall{SessionID: s.ID(), Meta: maps.Clone(seen.meta), Pending: seen.Pending, Claim: claim.Token(), Attempt: claim.Attempt, LeaseExpiresAt: claim.Until}
	call.Arguments, call.Payload = slices.Clone(call.Arguments), slices.Clone(call.Payload)
	return call, nil
}

// Renew makes a claim last for lease from now on, and returns its new end. If the
// claim has run out or its call has ended, the error is [ErrAnswered], and the worker should stop.
func (s *Session) Renew(ctx context.Context, token string, lease time.Duration) (time.Time, error) {
	lease, err := checkLease(lease)
	if err != nil {
		return time.Time{}, err
	}
	claim, ok := event.ParseClaim(token)
	if !ok {
		return time.Time{}, errorf(CodeInvalid, "%.80q is not a claim", token)
	}
	_, err = s.submitForWait(ctx, claim.Pending, "", func(wait *openWait) (admit, error) {
		return func(head journal.Head, in event.Inbox, entry *event.Entry) error {
			claim.Until = event.Now().Add(lease)
			entry.Format, entry.Claim = 2, &claim
			return wait.checkClaim(head, in, token)
		}, nil
	})
	if errors.Is(err, ErrNotFound) && !errors.Is(err, journal.ErrNotFound) {
		err = errorf(CodeAnswered, "the call of claim %s has ended", token)
	}
	if err != nil {
		return time.Time{}, err
	}
	return claim.Until, nil
}

// checkClaim reports a token whose claim does not hold the wait now.
func (w *openWait) checkClaim(head journal.Head, in event.Inbox, token string) error {
	held := w.claim
	for _, entry := range in {
		if entry.Claim != nil && entry.Claim.Token() == held.Token() {
			held = *entry.Claim
		}
	}
	switch {
	case held.Token() == token && held.Until.After(time.Now()):
		return nil
	case head.Seq != w.seq: // the claim or its renewal may have left the inbox since
		return errMovedOn
	default:
		return errorf(CodeAnswered, "the claim %.80q has run out", token)
	}
}
