package main

import (
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/golang-jwt/jwt/v5"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/client"
	"github.com/heddle/heddle/internal/testkit/bintest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/internal/testkit/testenv"
)

const agentAudience = "urn:example:agent"

// identityProvider is a running oidc-provider, by its issuer.
type identityProvider string

func startIdentityProvider(t *testing.T) identityProvider {
	modules := testenv.Variable(t, "HEDDLE_NODE_MODULES", "the folder with oidc-provider")
	node := exec.Command(testenv.Program(t, "node"), expect.Value(filepath.Abs("testdata/oidc.cjs"))(t))
	node.Env = append(os.Environ(), "NODE_PATH="+modules)
	process := bintest.NewProject(t).Launch(node)
	process.Await(" ready\n")
	issuer := regexp.MustCompile(`http://127\.0\.0\.1:\d+`).FindString(process.Stdout())
	if issuer == "" {
		t.Fatalf("the provider printed %q", process.Stdout())
	}
	return identityProvider(issuer)
}

func (p identityProvider) token(t *testing.T, user, audience, scope string) string {
	resp, err := http.PostForm(string(p)+"/token", url.Values{
		"grant_type": {"client_credentials"}, "client_id": {user}, "client_secret": {"password"}, "resource": {audience}, "scope": {scope},
	})
	expect.NoError(t, err)
	defer resp.Body.Close()
	var granted struct {
		Token string `json:"access_token"`
	}
	expect.NoError(t, json.NewDecoder(resp.Body).Decode(&granted))
	expect.Equal(t, resp.StatusCode, http.StatusOK, "the provider's status")
	return granted.Token
}

func (p identityProvider) rotate(t *testing.T) {
	resp, err := http.PostForm(string(p)+"/rotate", nil)
	expect.NoError(t, err)
	expect.NoError(t, resp.Body.Close())
}

func unverified(t *testing.T, text string) *jwt.Token {
	token, _, err := jwt.NewParser().ParseUnverified(text, jwt.MapClaims{})
	expect.NoError(t, err)
	return token
}

// resigned returns the token's header and claims under another signature.
func resigned(t *testing.T, text string, method jwt.SigningMethod, key any) string {
	token := unverified(t, text)
	token.Method, token.Header["alg"] = method, method.Alg()
	return expect.Value(token.SignedString(key))(t)
}

func dialError(t *testing.T, address, token string) error {
	agent, err := client.Dial(t.Context(), address, client.Options{Token: token})
	if err == nil {
		err = agent.Close()
	}
	return err
}

func TestServeTakesTheTokensOfAnOpenIDProvider(t *testing.T) {
	provider := startIdentityProvider(t)
	f := newFixture(t, echo(), fmt.Sprintf("auth:\n  jwt: {issuer: %q, audience: %q, tenant_claim: org}\n", provider, agentAudience))
	s := f.serve(t)
	brief, before := provider.token(t, "alice", agentAudience, "brief"), provider.token(t, "alice", agentAudience, "")
	chat := func(address, token string, earlier int) {
		t.Helper()
		ctx, session := remoteSession(t, address, token)
		info := expect.Value(session.Info(ctx))(t)
		expect.Equal(t, info.Messages, earlier, "the messages so far")
		expect.Equal(t, info.Meta["user"], expect.Value(unverified(t, token).Claims.GetSubject())(t), "the owner")
		expect.Equal(t, info.Meta["tenant"], "acme")
		run := expect.Value(session.Prompt(ctx, heddle.Text("hi")))(t)
		expect.Equal(t, expect.Value(run.Wait(ctx))(t).Text, "echo hi")
	}
	chat(s.HTTP, before, 0)

	provider.rotate(t)
	after := provider.token(t, "alice", agentAudience, "")
	if unverified(t, after).Header["kid"] == unverified(t, before).Header["kid"] {
		t.Fatal("the provider has not changed its key")
	}
	chat(s.RPC, after, 2)
	chat(s.HTTP, before, 4)
	chat(s.HTTP, provider.token(t, "bob", agentAudience, ""), 0)

	expect.Eventually(t, "the brief token expires", func() bool { return dialError(t, s.HTTP, brief) != nil })
	for reason, token := range map[string]string{
		"expired":              brief,
		"signing method none":  resigned(t, after, jwt.SigningMethodNone, jwt.UnsafeAllowNoneSignatureType),
		"signature is invalid": resigned(t, after, jwt.SigningMethodRS256, expect.Value(rsa.GenerateKey(rand.Reader, 2048))(t)),
		"has invalid audience": provider.token(t, "alice", "urn:example:other", ""),
	} {
		for _, address := range []string{s.HTTP, s.RPC} {
			if err := dialError(t, address, token); !errors.Is(err, client.ErrUnauthorized) || !strings.Contains(err.Error(), reason) {
				t.Errorf("%s gave %v, want %q", address, err, reason)
			}
		}
		expect.Equal(t, strings.Contains(s.Stderr(), token), false, "that the token is in the log")
	}
	expect.Contains(t, s.Stderr(), "status=401")
}

func TestServeTakesKeysAndOriginsFromTheFile(t *testing.T) {
	f := newFixture(t, echo(), "auth:\n  keys: [{name: dashboard, role: reader, token_env: READER}]\n  cors: [https://app.example.com]\n")
	f.Run("serve", "--http", "0").Expect(exitUsage, "auth.keys[0].token_env", "READER is not set")
	f.Env = append(f.Env, "READER=read-only\n")
	s := f.serve(t)

	reader := expect.Value(client.Dial(t.Context(), s.RPC, client.Options{Token: "read-only"}))(t)
	defer reader.Close()
	expect.Value(reader.Instruction(t.Context()))(t)
	expect.Equal(t, errors.Is(reader.SetInstruction(t.Context(), "x"), client.ErrForbidden), true, "that a change is forbidden")

	preflight := expect.Value(http.NewRequestWithContext(t.Context(), http.MethodOptions, s.HTTP+"/v1/sessions", nil))(t)
	preflight.Header = http.Header{"Origin": {"https://app.example.com"}, "Access-Control-Request-Method": {"POST"}}
	resp, err := http.DefaultClient.Do(preflight)
	expect.NoError(t, err)
	defer resp.Body.Close()
	expect.Equal(t, resp.Header.Get("Access-Control-Allow-Origin"), "https://app.example.com")

	f.configure("")
	operator := expect.Value(client.Dial(t.Context(), s.HTTP, client.Options{Token: s.Token}))(t)
	defer operator.Close()
	expect.Contains(t, fmt.Sprint(operator.Reload(t.Context())), "auth: cannot change")
}
