package auth

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/golang-jwt/jwt/v5"
	"golang.org/x/sync/singleflight"
)

const (
	// keysMaxAge is how long a key that the issuer has withdrawn may still pass.
	keysMaxAge = 5 * time.Minute
	// outagePause is how long known keys serve after a fetch has failed, before the next.
	outagePause = 30 * time.Second
	// fetchSpacing is the least time between two fetches, since anyone can cause one.
	fetchSpacing = time.Second
	fetchTimeout = 5 * time.Second
	maxDocument  = 1 << 20
)

// keySet holds an issuer's public keys. It fetches them again when they are old,
// and when a token names one that it lacks.
type keySet struct {
	issuer string
	client *http.Client
	known  atomic.Pointer[knownKeys]

	flight singleflight.Group
	// Only the fetch in flight uses these.
	url     string
	started time.Time
}

type knownKeys struct {
	keys       []jose.JSONWebKey
	freshUntil time.Time
}

// withID returns the keys that have the id or, if that is empty, all.
func (k *knownKeys) withID(id string) (found jwt.VerificationKeySet) {
	if k != nil {
		for _, key := range k.keys {
			if id == "" || key.KeyID == id {
				found.Keys = append(found.Keys, key.Key)
			}
		}
	}
	return found
}

func (s *keySet) find(ctx context.Context, id string) (jwt.VerificationKeySet, error) {
	known := s.known.Load()
	if found := known.withID(id); found.Keys != nil && time.Now().Before(known.freshUntil) {
		return found, nil
	}
	var err error
	select {
	case result := <-s.flight.DoChan("", func() (any, error) { return nil, s.refresh() }):
		err = result.Err
	case <-ctx.Done():
		return jwt.VerificationKeySet{}, ctx.Err()
	}
	switch found := s.known.Load().withID(id); {
	case found.Keys != nil:
		return found, nil
	case err != nil:
		return found, fmt.Errorf("%w: %w", ErrUnavailable, err)
	default:
		return found, errors.New("the issuer has no such key")
	}
}

func (s *keySet) refresh() error {
	time.Sleep(time.Until(s.started.Add(fetchSpacing)))
	s.started = time.Now()
	ctx, cancel := context.WithTimeout(context.Background(), fetchTimeout)
	defer cancel()
	keys, err := s.fetch(ctx)
	if err == nil {
		s.known.Store(&knownKeys{keys, time.Now().Add(keysMaxAge)})
	} else if old := s.known.Load(); old != nil {
		s.known.Store(&knownKeys{old.keys, time.Now().Add(outagePause)})
	}
	return err
}

func (s *keySet) fetch(ctx context.Context) (keys []jose.JSONWebKey, err error) {
	if s.url == "" {
		if s.url, err = s.discover(ctx); err != nil {
			return nil, err
		}
	}
	set, err := get[struct {
		Keys []json.RawMessage `json:"keys"`
	}](ctx, s.client, s.url)
	if err != nil {
		return nil, err
	}
	if set.Keys == nil {
		return nil, fmt.Errorf("%s is not a JSON Web Key Set", s.url)
	}
	for _, raw := range set.Keys {
		// RFC 7517 has a reader pass over the keys that it does not understand.
		var key jose.JSONWebKey
		if key.UnmarshalJSON(raw) == nil && key.IsPublic() && key.Use != "enc" {
			keys = append(keys, key)
		}
	}
	return keys, nil
}

func (s *keySet) discover(ctx context.Context) (url string, err error) {
	provider, err := get[struct {
		Issuer string `json:"issuer"`
		Keys   string `json:"jwks_uri"`
	}](ctx, s.client, strings.TrimSuffix(s.issuer, "/")+"/.well-known/openid-configuration")
	if err != nil {
		return "", err
	}
	if provider.Issuer != s.issuer {
		return "", fmt.Errorf("the issuer %q calls itself %.200q, and the two must be the same", s.issuer, provider.Issuer)
	}
	return provider.Keys, nil
}

func get[T any](ctx context.Context, client *http.Client, url string) (document T, err error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return document, err
	}
	resp, err := client.Do(req)
	if err != nil {
		return document, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return document, fmt.Errorf("%s answered %s", url, resp.Status)
	}
	if err := json.NewDecoder(io.LimitReader(resp.Body, maxDocument)).Decode(&document); err != nil {
		return document, fmt.Errorf("%s is not the expected JSON of up to 1 MiB: %w", url, err)
	}
	return document, nil
}
