package server

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/api"
	"github.com/heddle/heddle/internal/safely"
	"github.com/heddle/heddle/internal/text/clip"
	"github.com/heddle/heddle/server/auth"
	"github.com/heddle/heddle/server/internal/service"
)

const maxTokenBytes = 1024

var (
	errNoToken    = api.Errorf(api.CodeUnauthorized, "the request needs the header Authorization: Bearer TOKEN")
	errWrongToken = api.Errorf(api.CodeUnauthorized, "the token is wrong")

	keyRoles = []auth.Role{auth.Reader, auth.Worker, auth.Operator}
)

// checkCallers checks the options that say who may call.
func (o *Options) checkCallers() error {
	if knowsNobody := o.Token == "" && len(o.Keys) == 0 && o.Authenticate == nil; knowsNobody != o.DisableAuth {
		return errors.New("a server needs either a token, keys or Authenticate, or else DisableAuth")
	}
	for _, key := range o.Keys {
		if key.Name == "" || key.Token == "" || !slices.Contains(keyRoles, key.Role) {
			return fmt.Errorf("the key %q needs a name, a token and the role reader, worker or operator", key.Name)
		}
	}
	keys := o.allKeys()
	for i, key := range keys {
		if len(key.Token) > maxTokenBytes || strings.ContainsFunc(key.Token, func(r rune) bool { return r <= ' ' || r > '~' }) {
			return fmt.Errorf("a token has at most %d printable ASCII characters, and no spaces", maxTokenBytes)
		}
		if slices.ContainsFunc(keys[:i], func(earlier auth.Key) bool { return earlier.Token == key.Token }) {
			return fmt.Errorf("the key %q has the token of another key, or the operator's", key.Name)
		}
	}
	return nil
}

// allKeys returns the operator's token, as a key without a name, and the others.
func (o *Options) allKeys() []auth.Key {
	if o.Token == "" {
		return o.Keys
	}
	return append([]auth.Key{{Token: o.Token, Role: auth.Operator}}, o.Keys...)
}

// identify returns the access of whoever sent the request.
func (s *Server) identify(r *http.Request) (*service.Access, error) {
	caller, err := s.principalOf(r)
	if err != nil {
		return nil, err
	}
	access := s.gate.For(caller)
	return access, access.CheckExpiry()
}

// identifyToken is identify for a transport that has only a token.
func (s *Server) identifyToken(ctx context.Context, token, remote string) (*service.Access, error) {
	r, _ := http.NewRequestWithContext(ctx, http.MethodPost, "/", http.NoBody) // which is well-formed
	r.Header.Set("Authorization", "Bearer "+token)
	r.RemoteAddr = remote
	access, err := s.identify(r)
	if err == errNoToken { //nolint:errorlint // errors.Is would compare only the codes
		err = errWrongToken
	}
	return access, err
}

func (s *Server) principalOf(r *http.Request) (auth.Principal, error) {
	if s.opts.DisableAuth {
		return auth.Principal{Role: auth.Operator}, nil
	}
	token := auth.Bearer(r)
	// Digests are compared, so that the time tells neither a token's bytes nor its length.
	got := sha256.Sum256([]byte(token))
	for _, key := range s.opts.allKeys() {
		if want := sha256.Sum256([]byte(key.Token)); subtle.ConstantTimeCompare(got[:], want[:]) == 1 {
			return auth.Principal{Role: key.Role, Name: key.Name}, nil
		}
	}
	refusal := errWrongToken
	if token == "" {
		refusal = errNoToken
	}
	if s.opts.Authenticate == nil {
		return auth.Principal{}, refusal
	}
	caller, err := safely.Get(s.log, "Authenticate", func() (auth.Principal, error) { return s.opts.Authenticate(r) })
	switch coded, hasCode := errors.AsType[*heddle.Error](err); {
	case errors.Is(err, auth.ErrUnavailable):
		s.log.ErrorContext(r.Context(), "a token could not be checked", "error", err)
		return caller, api.Errorf(api.CodeAuthUnavailable, "the token cannot be checked now, so try again later: the server's log has the cause")
	case hasCode:
		return caller, api.Errorf(api.CodeUnauthorized, "%s", coded.Message)
	case err != nil:
		return caller, refusal
	}
	return caller, checkPrincipal(caller)
}

func checkPrincipal(p auth.Principal) error {
	switch {
	case p.Role != auth.User && !slices.Contains(keyRoles, p.Role):
		return fmt.Errorf("Options.Authenticate gave the unknown role %q", p.Role)
	case p.Role == auth.User && p.Name == "":
		return api.Errorf(api.CodeUnauthorized, "the request names no user")
	case clip.Clean(p.Name) != p.Name || clip.Clean(p.Tenant) != p.Tenant: // a list would clean it into another's name
		return api.Errorf(api.CodeUnauthorized, "a user and a tenant must be UTF-8, and have no NUL")
	default:
		return nil
	}
}
