package api

import (
	"encoding/json"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/state"
)

// The operations on durable calls.
var (
	CallTool         = Op[CallParams, Started]{"session.call", post, "/v1/sessions/{id}/calls", accepted, "Run a tool as a run of its own, with no model"}
	SendSignal       = Op[SignalParams, None]{"session.signal", post, "/v1/sessions/{id}/signals/{name}", noContent, "Give a value to a durable call that awaits it, now or later"}
	ListBackground   = Op[Session, Page[heddle.BackgroundCall]]{"background.list", get, "/v1/sessions/{id}/background", ok, "List the background calls whose results the model does not have yet"}
	CancelBackground = Op[BackgroundParams, None]{"background.cancel", post, "/v1/sessions/{id}/background/{handle}/cancel", noContent, "Cancel a background call"}

	Claim = Op[ClaimParams, Claims]{"calls.claim", post, "/v1/calls/claim", ok, "Claim external calls from any session, for a worker to run"}
	Renew = Op[RenewParams, Renewed]{"calls.renew", post, "/v1/calls/renew", ok, "Make a claim last longer"}
)

// The parameters of the operations on durable calls.
type (
	CallParams struct {
		Session
		Workflow `body:""`
	}
	SignalParams struct {
		Session
		Name   string `json:"name" path:"name"`
		Signal `body:""`
	}
	BackgroundParams struct {
		Session
		Handle string `json:"handle" path:"handle" doc:"The id of the background call, such as bg_1."`
	}
	ClaimParams struct {
		ClaimRequest `body:""`
	}
	RenewParams struct {
		RenewRequest `body:""`
	}
)

// Workflow is the wire form of [heddle.Workflow].
type Workflow struct {
	Tool           string          `json:"tool"`
	Arguments      json.RawMessage `json:"arguments,omitzero" doc:"A JSON object. The default is an empty one."`
	State          state.State     `json:"state,omitzero" doc:"Values for the run's state."`
	IdempotencyKey string          `json:"idempotency_key,omitzero" doc:"A repeat with the same key returns the first call's run."`
	Waiting
}

// WorkflowOf returns the wire form of w.
func WorkflowOf(w heddle.Workflow) Workflow {
	return Workflow{Tool: w.Tool, Arguments: unlessEmpty(w.Arguments), State: w.State, IdempotencyKey: w.IdempotencyKey}
}

// Local undoes [WorkflowOf].
func (w Workflow) Local() heddle.Workflow {
	return heddle.Workflow{Tool: w.Tool, Arguments: unlessNull(w.Arguments), State: w.State, IdempotencyKey: w.IdempotencyKey}
}

// Signal is a [heddle.Signal] without its name.
type Signal struct {
	Value          json.RawMessage `json:"value,omitzero" doc:"Any JSON of at most 1 MiB. The default is null."`
	IdempotencyKey string          `json:"idempotency_key,omitzero" doc:"A repeat with the same name and key does nothing."`
	By             string          `json:"by,omitzero" doc:"Who sent it."`
}

// SignalOf returns the parameters that send s to a session.
func SignalOf(to Session, s heddle.Signal) SignalParams {
	return SignalParams{to, s.Name, Signal{unlessEmpty(s.Value), s.IdempotencyKey, s.By}}
}

// Local undoes [SignalOf].
func (p SignalParams) Local() heddle.Signal {
	return heddle.Signal{Name: p.Name, Value: p.Value, IdempotencyKey: p.IdempotencyKey, By: p.By}
}

// ClaimRequest is the wire form of [heddle.ClaimOptions].
type ClaimRequest struct {
	Tools []string `json:"tools" doc:"The names of the tools that the worker runs: from 1 to 100."`
	LeaseLength
	WaitSeconds float64 `json:"wait_seconds,omitzero" minimum:"0" maximum:"86400" doc:"How long to wait if there is no call. The default is not at all."`
	Limit       int     `json:"limit,omitzero" minimum:"0" maximum:"100" doc:"The most calls to return. The default is 1."`
}

// ClaimOf returns the wire form of o.
func ClaimOf(o heddle.ClaimOptions) ClaimRequest {
	return ClaimRequest{o.Tools, LeaseLength{o.Lease.Seconds()}, min(o.Wait, 24*time.Hour).Seconds(), o.Limit}
}

// Local undoes [ClaimOf].
func (c ClaimRequest) Local() heddle.ClaimOptions {
	return heddle.ClaimOptions{Tools: c.Tools, Lease: c.Lease(), Wait: duration(c.WaitSeconds), Limit: c.Limit}
}

// Waits reports whether the call may stay open.
func (c ClaimRequest) Waits() bool { return c.WaitSeconds > 0 }

// LeaseLength is how long a worker wants a claim to last.
type LeaseLength struct {
	LeaseSeconds float64 `json:"lease_seconds,omitzero" minimum:"0" maximum:"86400" doc:"How long the claim lasts from now, unless it is renewed. The default is 60."`
}

// Lease returns the length, also of a request that embeds a LeaseLength.
func (l LeaseLength) Lease() time.Duration { return duration(l.LeaseSeconds) }

// Claims lists the calls that a worker has been given.
type Claims struct {
	Items []heddle.ClaimedCall `json:"items"`
}

// RenewRequest names a claim.
type RenewRequest struct {
	Session
	Claim string `json:"claim"`
	LeaseLength
}

// Renewed has the new end of a claim.
type Renewed struct {
	LeaseExpiresAt time.Time `json:"lease_expires_at"`
}

func duration(seconds float64) time.Duration { return time.Duration(seconds * float64(time.Second)) }

// unlessEmpty leaves out a value of no bytes, which could not be encoded.
func unlessEmpty(raw json.RawMessage) json.RawMessage {
	if len(raw) == 0 {
		return nil
	}
	return raw
}
