package auth_test

import (
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/golang-jwt/jwt/v5"

	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/server/auth"
)

const issuerURL, audience = "http://127.0.0.1/realm", "agent"

var secret = []byte("a secret that is long enough for HS256")

// sign makes a good token, but for the changes. A nil value removes a claim.
func sign(t *testing.T, method jwt.SigningMethod, key any, id string, changes jwt.MapClaims) string {
	claims := jwt.MapClaims{"iss": issuerURL, "aud": audience, "sub": "alice", "exp": time.Now().Add(time.Hour).Unix()}
	maps.Copy(claims, changes)
	maps.DeleteFunc(claims, func(_ string, value any) bool { return value == nil })
	token := jwt.NewWithClaims(method, claims)
	token.Header["kid"] = id
	return expect.Value(token.SignedString(key))(t)
}

func verifier(t *testing.T, opts auth.JWTOptions) func(token string) (auth.Principal, error) {
	authenticate := expect.Value(auth.JWT(opts))(t)
	return func(token string) (auth.Principal, error) {
		r := httptest.NewRequest(http.MethodGet, "/", nil)
		r.Header.Set("Authorization", "bearer "+token)
		return authenticate(r)
	}
}

func TestClaims(t *testing.T) {
	now := time.Now()
	for _, c := range []struct {
		user, tenant string
		changes      jwt.MapClaims
		want         string
	}{
		{want: "alice@"},
		{changes: jwt.MapClaims{"aud": []string{"other", audience}}, want: "alice@"},
		{changes: jwt.MapClaims{"nbf": now.Add(30 * time.Second).Unix()}, want: "alice@"},
		{user: "id", tenant: "org.id", changes: jwt.MapClaims{"id": 1<<53 + 1, "org": map[string]string{"id": "acme"}}, want: "9007199254740993@acme"},
		{tenant: "https://example.com/org", changes: jwt.MapClaims{"https://example.com/org": "acme"}, want: "alice@acme"},
		{tenant: "org", want: `no text in its claim "org"`},
		{tenant: "org", changes: jwt.MapClaims{"org": []string{"a", "b"}}, want: `no text in its claim "org"`},
		{changes: jwt.MapClaims{"sub": ""}, want: `no text in its claim "sub"`},
		{changes: jwt.MapClaims{"exp": nil}, want: "exp claim is required"},
		{changes: jwt.MapClaims{"exp": now.Add(-time.Second).Unix()}, want: "expired"},
		{changes: jwt.MapClaims{"nbf": now.Add(time.Hour).Unix()}, want: "not valid yet"},
		{changes: jwt.MapClaims{"aud": "other"}, want: "invalid audience"},
		{changes: jwt.MapClaims{"aud": nil}, want: "aud claim is required"},
		{changes: jwt.MapClaims{"iss": "other"}, want: "invalid issuer"},
	} {
		verify := verifier(t, auth.JWTOptions{Secret: secret, Issuer: issuerURL, Audience: audience, UserClaim: c.user, TenantClaim: c.tenant})
		user, err := verify(sign(t, jwt.SigningMethodHS256, secret, "", c.changes))
		if err != nil {
			expect.Contains(t, err.Error(), c.want)
			continue
		}
		expect.Equal(t, user.Name+"@"+user.Tenant, c.want)
		expect.Equal(t, user.Role, auth.User)
		expect.Equal(t, user.Expires.After(now), true, "that it expires")
	}
}

// issuer publishes keys without a socket.
type issuer struct {
	mu      sync.Mutex
	keys    []jose.JSONWebKey
	down    bool
	fetches int
}

func (i *issuer) RoundTrip(r *http.Request) (*http.Response, error) {
	i.mu.Lock()
	defer i.mu.Unlock()
	w := httptest.NewRecorder()
	switch {
	case i.down:
		w.WriteHeader(http.StatusBadGateway)
	case r.URL.Path == "/realm/.well-known/openid-configuration":
		fmt.Fprintf(w, `{"issuer":%q,"jwks_uri":"http://127.0.0.1/keys"}`, issuerURL)
	case r.URL.Path == "/keys":
		i.fetches++
		all := []string{`{"kty":"of the future"}`}
		for _, key := range i.keys {
			data, _ := key.MarshalJSON()
			all = append(all, string(data))
		}
		fmt.Fprintf(w, `{"keys":[%s]}`, strings.Join(all, ","))
	}
	return w.Result(), nil
}

// add publishes a new key, and returns a token that it has signed.
func (i *issuer) add(t *testing.T, id string) string {
	key := expect.Value(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))(t)
	i.keys = append(i.keys, jose.JSONWebKey{KeyID: id, Key: &key.PublicKey})
	return sign(t, jwt.SigningMethodES256, key, id, nil)
}

func (i *issuer) options() auth.JWTOptions {
	return auth.JWTOptions{Issuer: issuerURL, Audience: audience, HTTPClient: &http.Client{Transport: i}}
}

func errOf(_ auth.Principal, err error) error { return err }

func TestOnlyTheIssuersSignaturePasses(t *testing.T) {
	public, private, _ := ed25519.GenerateKey(nil)
	i := &issuer{keys: []jose.JSONWebKey{{KeyID: "k", Key: public}}}
	opts := i.options()
	opts.Issuer, opts.JWKSURL = "", "http://127.0.0.1/keys"
	byKeys, bySecret := verifier(t, opts), verifier(t, auth.JWTOptions{Secret: secret})
	expect.NoError(t, errOf(byKeys(sign(t, jwt.SigningMethodEdDSA, private, "k", nil))))
	expect.NoError(t, errOf(byKeys(sign(t, jwt.SigningMethodEdDSA, private, "", nil))))
	expect.NoError(t, errOf(bySecret(sign(t, jwt.SigningMethodHS512, secret, "", nil))))
	for name, token := range map[string]string{
		"none":                       "",
		"not a JWT":                  "a.b.c",
		"unsigned":                   sign(t, jwt.SigningMethodNone, jwt.UnsafeAllowNoneSignatureType, "k", nil),
		"another key":                new(issuer).add(t, "k"),
		"the public key as a secret": sign(t, jwt.SigningMethodHS256, []byte(public), "k", nil),
	} {
		for _, err := range []error{errOf(byKeys(token)), errOf(bySecret(token))} {
			if err == nil || errors.Is(err, auth.ErrUnavailable) {
				t.Errorf("%s gave %v", name, err)
			}
		}
	}
}

func TestKeysFollowTheIssuer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		i := &issuer{down: true}
		verify, old := verifier(t, i.options()), i.add(t, "old")
		expect.Equal(t, errors.Is(errOf(verify(old)), auth.ErrUnavailable), true, "unavailable at first")
		i.down = false
		expect.NoError(t, errOf(verify(old)))

		next := i.add(t, "next")
		expect.NoError(t, errors.Join(errOf(verify(next)), errOf(verify(old))))
		expect.Equal(t, i.fetches, 2, "the fetches")

		i.keys = i.keys[1:]
		time.Sleep(5 * time.Minute)
		expect.Contains(t, fmt.Sprint(errOf(verify(old))), "no such key")

		i.down = true
		time.Sleep(10 * time.Minute)
		expect.NoError(t, errOf(verify(next)))
		expect.Equal(t, errors.Is(errOf(verify(old)), auth.ErrUnavailable), true, "unavailable for an unknown key")
	})
}

func TestUnknownKeysCauseAFetchASecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		i, forged, began := new(issuer), new(issuer).add(t, "unknown"), time.Now()
		verify := verifier(t, i.options())
		var callers sync.WaitGroup
		for range 50 {
			callers.Go(func() {
				for range 3 {
					expect.Contains(t, fmt.Sprint(errOf(verify(forged))), "no such key")
				}
			})
		}
		callers.Wait()
		if seconds := int(time.Since(began) / time.Second); i.fetches > seconds+1 {
			t.Errorf("%d fetches in %d s", i.fetches, seconds)
		}
	})
}

func TestAnIssuerMustCallItselfTheSame(t *testing.T) {
	i := new(issuer)
	opts := i.options()
	opts.Issuer += "/"
	expect.Contains(t, fmt.Sprint(errOf(verifier(t, opts)(i.add(t, "k")))), "calls itself")
}
