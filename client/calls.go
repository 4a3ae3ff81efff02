package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/api"
)

// Call is [heddle.Session.Call]. A workflow without an idempotency key gets a random one.
func (s *Session) Call(ctx context.Context, workflow heddle.Workflow) (*Run, error) {
	workflow.IdempotencyKey = cmp.Or(workflow.IdempotencyKey, rand.Text())
	return s.handle(call(ctx, s.agent, api.CallTool, api.CallParams{Session: s.ref, Workflow: api.WorkflowOf(workflow)}))
}

// Signal is [heddle.Session.Signal]. A signal without an idempotency key gets a random one.
func (s *Session) Signal(ctx context.Context, signal heddle.Signal) error {
	if signal.Name == "" { // which no route could hold
		return api.Errorf(heddle.CodeInvalid, "a signal needs a name")
	}
	signal.IdempotencyKey = cmp.Or(signal.IdempotencyKey, rand.Text())
	return do(ctx, s.agent, api.SendSignal, api.SignalOf(s.ref, signal))
}

// CancelBackground is [heddle.Session.CancelBackground]. [Session.Info] lists the calls.
func (s *Session) CancelBackground(ctx context.Context, id string) error {
	return do(ctx, s.agent, api.CancelBackground, api.BackgroundParams{Session: s.ref, Handle: id})
}

// Claim is [heddle.Agent.Claim], and waits for a day at most. It goes on through a restart
// of the server. Claims whose reply was lost run out, like those of a worker that died.
func (a *Agent) Claim(ctx context.Context, opts heddle.ClaimOptions) ([]heddle.ClaimedCall, error) {
	claims, err := call(ctx, a, api.Claim, api.ClaimParams{ClaimRequest: api.ClaimOf(opts)})
	return claims.Items, err
}

// SessionOf returns the session of a claimed call, for [Session.Renew] and [Session.Answer].
// It asks the server nothing, so it serves a worker's key, which may not use [Sessions.Get].
func (a *Agent) SessionOf(call heddle.ClaimedCall) *Session {
	return &Session{a, api.Session{SessionID: call.SessionID}}
}

// Renew is [heddle.Session.Renew].
func (s *Session) Renew(ctx context.Context, claim string, lease time.Duration) (time.Time, error) {
	request := api.RenewRequest{Session: s.ref, Claim: claim, LeaseLength: api.LeaseLength{LeaseSeconds: lease.Seconds()}}
	renewed, err := call(ctx, s.agent, api.Renew, api.RenewParams{RenewRequest: request})
	return renewed.LeaseExpiresAt, err
}
