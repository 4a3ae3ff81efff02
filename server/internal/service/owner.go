package service

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/api"
	"github.com/heddle/heddle/internal/text/clip"
)

// The keys of a session's meta that say whose it is.
const (
	metaUser   = "user"
	metaTenant = "tenant"
)

// owner is a user, as sessions name them.
type owner struct{ tenant, user string }

func (a *Access) owner() owner { return owner{a.caller.Tenant, a.caller.Name} }

func (o owner) owns(meta map[string]string) bool {
	return o.user != "" && meta[metaUser] == o.user && (o.tenant == "" || meta[metaTenant] == o.tenant)
}

// stamp returns the meta with the owner in it.
func (o owner) stamp(meta map[string]string) map[string]string {
	stamped := map[string]string{}
	maps.Copy(stamped, meta)
	if stamped[metaUser] = o.user; o.tenant != "" {
		stamped[metaTenant] = o.tenant
	}
	return stamped
}

// storedID returns the id of a session that the owner has named. Since no two
// owners get the same, nobody can take an id from another or find that it is taken.
func (o owner) storedID(chosen string) string {
	const keptChars = 100 // which leaves room for the digest in an id's 128
	digest := sha256.Sum256(fmt.Appendf(nil, "%q %q %q", o.tenant, o.user, chosen))
	return fmt.Sprintf("%s~%x", clip.Head(chosen, keptChars), digest[:10])
}

// Find returns the stored id of the session that the caller means. A user gets
// the same error for another's session as for none.
func (a *Access) Find(ctx context.Context, id string) (string, error) {
	if !a.isUser() {
		return id, nil
	}
	for _, stored := range []string{id, a.owner().storedID(id)} {
		summary, err := a.gate.sessions.Summary(ctx, stored)
		if err == nil && a.owner().owns(summary.Meta) {
			return stored, nil
		}
		if err != nil && !errors.Is(err, heddle.ErrNotFound) {
			return "", err
		}
	}
	return "", api.Errorf(heddle.CodeNotFound, "session %q does not exist", id)
}

// Get is [heddle.Sessions.Get] among the caller's sessions.
func (a *Access) Get(ctx context.Context, id string) (*heddle.Session, error) {
	stored, err := a.Find(ctx, id)
	if err != nil {
		return nil, err
	}
	return a.gate.sessions.Get(ctx, stored)
}

// Open is [heddle.Sessions.Open] among the caller's sessions. A new one gets the named model, if there is a name.
func (a *Access) Open(ctx context.Context, id, model string) (*heddle.Session, error) {
	session, err := a.Get(ctx, id)
	if errors.Is(err, heddle.ErrNotFound) {
		opts := heddle.SessionOptions{ID: id, Model: model}
		if a.isUser() {
			opts.ID, opts.Meta = a.owner().storedID(id), a.owner().stamp(nil)
		}
		session, err = a.gate.sessions.Create(ctx, opts)
	}
	if errors.Is(err, heddle.ErrExists) {
		return a.Get(ctx, id)
	}
	return session, err
}

// newID returns the id to store a user's new session under.
func (a *Access) newID(ctx context.Context, chosen string) (string, error) {
	if chosen == "" {
		return "", nil
	}
	switch _, err := a.Find(ctx, chosen); {
	case err == nil:
		return "", api.Errorf(heddle.CodeExists, "session %q already exists", chosen)
	case errors.Is(err, heddle.ErrNotFound):
		return a.owner().storedID(chosen), nil
	default:
		return "", err
	}
}
