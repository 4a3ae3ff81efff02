package service

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/api"
	"github.com/heddle/heddle/server/auth"
)

// ErrExpired ends what a caller has open when their token expires.
var ErrExpired = api.Errorf(api.CodeUnauthorized, "the token has expired")

// Gate holds callers to the rules and to the users' limits.
type Gate struct {
	sessions *heddle.Sessions
	open     auth.Users
	limits   *Limits
	log      *slog.Logger
}

// NewGate returns the gate to an agent. Gates that share their limits count a user once.
func NewGate(agent *heddle.Agent, open auth.Users, limits *Limits) *Gate {
	return &Gate{agent.Sessions(), open, limits, agent.Logger()}
}

// Access is one caller's way to the agent. A transport reaches the agent by no other.
type Access struct {
	gate   *Gate
	caller auth.Principal
}

// For returns the access of a caller who has been verified.
func (g *Gate) For(caller auth.Principal) *Access { return &Access{g, caller} }

func (a *Access) isUser() bool { return a.caller.Role == auth.User }

// Allow reports whether the caller may use the operation at all. The answer
// depends on no session, so it tells of none.
func (a *Access) Allow(operation string) error {
	if err := a.CheckExpiry(); err != nil {
		return err
	}
	if !rules[operation].allows(a.caller.Role) {
		return forbidden("%s is not open to a %s", operation, roleName(a.caller.Role))
	}
	return nil
}

// CheckExpiry returns [ErrExpired] once the caller's token has expired.
func (a *Access) CheckExpiry() error {
	if at := a.caller.Expires; !at.IsZero() && !time.Now().Before(at) {
		return ErrExpired
	}
	return nil
}

// Bind returns the operation as the caller has it. The context of its Follow
// must end when the stream does, since the stream counts as open until then.
func (a *Access) Bind(op Operation) Operation {
	bound := op
	if op.Call != nil {
		bound.Call = func(ctx context.Context, in any) (any, error) {
			return a.call(ctx, op.Name, in, func(ctx context.Context) (any, error) { return op.Call(ctx, in) })
		}
	}
	if op.Upload != nil {
		bound.Upload = func(ctx context.Context, in any, from io.Reader) (any, error) {
			return a.call(ctx, op.Name, in, func(ctx context.Context) (any, error) { return op.Upload(ctx, in, from) })
		}
	}
	if op.Download != nil {
		bound.Download = func(ctx context.Context, in any, to io.Writer) error {
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			ctx, err := a.admit(ctx, op.Name, in, true)
			if err == nil {
				err = op.Download(ctx, in, to)
			}
			return a.Failure(ctx, err)
		}
	}
	if op.Follow != nil {
		bound.Follow = func(ctx context.Context, in any) (Events, error) {
			ctx, err := a.admit(ctx, op.Name, in, true)
			if err != nil {
				return nil, err
			}
			events, err := op.Follow(ctx, in)
			if err != nil {
				return nil, a.Failure(ctx, err)
			}
			return a.ShowEvents(ctx, events), nil
		}
	}
	return bound
}

func (a *Access) call(ctx context.Context, operation string, in any, do func(context.Context) (any, error)) (any, error) {
	waiter, canWait := in.(interface{ Waits() bool })
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	ctx, err := a.admit(ctx, operation, in, canWait && waiter.Waits())
	if err != nil {
		return nil, err
	}
	out, err := do(ctx)
	if err != nil {
		return nil, a.Failure(ctx, err)
	}
	return a.show(out)
}

// admit applies the operation's rule, and may change the parameters. A call
// that stays open gets a context from [Access.Hold].
func (a *Access) admit(ctx context.Context, operation string, in any, staysOpen bool) (_ context.Context, err error) {
	if err := a.Allow(operation); err != nil {
		return ctx, err
	}
	if target, named := in.(interface{ Named() *api.Session }); named {
		session := target.Named()
		if session.SessionID, err = a.Find(ctx, session.SessionID); err != nil {
			return ctx, err
		}
	}
	if err := a.narrow(ctx, in); err != nil {
		return ctx, err
	}
	if staysOpen {
		if ctx, err = a.Hold(ctx); err != nil {
			return ctx, err
		}
	}
	if rules[operation].prompts {
		err = a.CountPrompt()
	}
	return ctx, err
}

// Hold admits a stream or a wait, which lasts until ctx ends. The context that
// it returns also ends when the caller's token expires.
func (a *Access) Hold(ctx context.Context) (context.Context, error) {
	if a.isUser() {
		if err := a.gate.limits.openStream(a.owner(), ctx.Done()); err != nil {
			return ctx, err
		}
	}
	if a.caller.Expires.IsZero() {
		return ctx, nil
	}
	held, cancel := context.WithDeadlineCause(ctx, a.caller.Expires, ErrExpired)
	context.AfterFunc(ctx, cancel)
	return held, nil
}

// CountPrompt admits one prompt.
func (a *Access) CountPrompt() error {
	if !a.isUser() {
		return nil
	}
	return a.gate.limits.countPrompt(a.owner())
}

// Failure returns the error of a call as the caller is to see it.
func (a *Access) Failure(ctx context.Context, err error) error {
	coded, hasCode := errors.AsType[*heddle.Error](err)
	switch {
	case err != nil && errors.Is(context.Cause(ctx), ErrExpired):
		return ErrExpired
	case hasCode && coded.Code == heddle.CodeHook && a.isUser():
		a.gate.log.ErrorContext(ctx, "a hook failed a user's request", "error", err)
		return showError(coded)
	default:
		return err
	}
}
