package config_test

import (
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/heddle/heddle/config"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/server/auth"
)

func TestAuth(t *testing.T) {
	project(t, nil)
	t.Setenv("SIGNING", "short\r\n")
	t.Setenv("WORKER", "w-1")
	file := load(t, `model: ollama/m
memory: true
auth:
  jwt: {secret_env: SIGNING, user_claim: email, tenant_claim: org}
  keys: [{name: billing, role: worker, token_env: WORKER}]
  users:
    approve: [file.write, read_fil]
    tools: [ui_*]
    meta: [topic]
    state: [cart]
    read_state: [total]
    hide_results: [file.read]
    background: true
    streams: 2
`, config.Overrides{})
	callers := expect.Value(file.Auth())(t)
	users := auth.Users{
		Approve: []string{"write_file", "read_fil"}, Tools: []string{"ui_*"}, Meta: []string{"topic"}, State: []string{"cart"},
		ReadState: []string{"total"}, HideResults: []string{"read_file"}, Background: true, PromptsPerMinute: 60, Streams: 2,
	}
	if !reflect.DeepEqual(callers.Users, users) {
		t.Errorf("the users are %+v", callers.Users)
	}
	expect.Equal(t, callers.Keys[0], auth.Key{Name: "billing", Token: "w-1", Role: auth.Worker})

	token := jwt.NewWithClaims(jwt.SigningMethodHS256, jwt.MapClaims{"email": "a@b", "org": "acme", "exp": time.Now().Add(time.Hour).Unix()})
	r := httptest.NewRequest(http.MethodGet, "/", nil)
	r.Header.Set("Authorization", "Bearer "+expect.Value(token.SignedString([]byte("short")))(t))
	user := expect.Value(callers.Authenticate(r))(t)
	expect.Equal(t, user.Name+" "+user.Tenant, "a@b acme")
	expect.Contains(t, strings.Join(file.Warnings(), "\n"), "SIGNING has under 32 bytes", "share their memories", `did you mean "read_file"`)
}

func TestUsersMayApproveAToolThatOnlyATenantHas(t *testing.T) {
	project(t, map[string]string{"tenants/acme.yaml": "tools: {external: [{name: pay}]}"})
	const text = "model: ollama/m\nauth: {users: {approve: [pay]}}\n"
	expect.Contains(t, strings.Join(load(t, text, config.Overrides{}).Warnings(), "\n"), `"pay" is none of the tools`)
	expect.Equal(t, len(load(t, text+"tenants: tenants", config.Overrides{}).Warnings()), 0)
}

func TestMistakesInAuth(t *testing.T) {
	project(t, nil)
	for text, want := range map[string]string{
		"jwt: {audience: a}":                            "auth.jwt: checking tokens needs an issuer",
		"jwt: {issuer: 'https://login.example.com'}":    "auth.jwt: an issuer's tokens need an audience",
		"jwt: {issuer: login.example.com, audience: a}": "is not a URL",
		"jwt: {jwks_url: 'https://a', secret_env: S}":   "not with both",
		"keys: [{name: a, role: admin, token_env: A}]":  "auth.keys[0].role",
		"keys: [{name: a, token_env: A}]":               "auth.keys[0].role: is required",
		"users: {meta: [tenant]}":                       "cannot be opened",
		"users: {state: ['*_id']}":                      "can only end a name",

		"keys: [{name: a, role: reader, token_env: A}, {name: a, role: worker, token_env: B}]": "already a key",
	} {
		expect.Contains(t, problems(t, "model: ollama/m\nauth: {"+text+"}", config.Overrides{}).Error(), want)
	}
}
