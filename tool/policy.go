package tool

import (
	"context"
	"fmt"
)

// Permission says whether a call may run.
type Permission string

// The permissions, from the most lenient to the strictest.
const (
	Allow Permission = "allow"
	// Confirm makes the run wait until someone approves or rejects the call.
	Confirm Permission = "confirm"
	Deny    Permission = "deny"
)

// Policy decides on a call. It is asked again before an approved call runs.
// An error denies the call, and the model reads it as the reason.
type Policy func(ctx context.Context, call *Call) (Permission, error)

// Always returns a policy that gives every call the same permission.
func Always(permission Permission) Policy {
	return func(context.Context, *Call) (Permission, error) { return permission, nil }
}

// Strictest returns a policy that gives the strictest answer of those that are not nil.
func Strictest(policies ...Policy) Policy {
	return func(ctx context.Context, call *Call) (Permission, error) {
		strictest := Allow
		for _, policy := range policies {
			if policy == nil {
				continue
			}
			switch permission, err := policy(ctx, call); {
			case err != nil || permission == Deny:
				return Deny, err
			case permission == Confirm:
				strictest = Confirm
			case permission != Allow:
				return Deny, fmt.Errorf("a policy gave the unknown permission %q", permission)
			}
		}
		return strictest, nil
	}
}
