package config

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/heddle/heddle/config/internal/yamlfile"
	"github.com/heddle/heddle/internal/tools/builtin"
	"github.com/heddle/heddle/server/auth"
)

// minSecretBytes is the size that RFC 7518 asks of a secret for HS256.
const minSecretBytes = 32

// Auth is what the key auth says. Its fields are for those of the same names in a server's Options.
type Auth struct {
	Keys         []auth.Key
	Authenticate func(*http.Request) (auth.Principal, error)
	Users        auth.Users
	CORSOrigins  []string
}

// Auth returns who may call a server of the agent. It reads the keys and the
// secret from their variables, and contacts nobody. Its error is an [*Error].
func (f *File) Auth() (Auth, error) {
	var problems []Problem
	secret := func(key, variable string) string {
		value := f.secret(variable)
		if variable != "" && value == "" {
			problems = append(problems, Problem{File: f.path, Key: key, Message: variable + " is not set, in the environment or in .env"})
		}
		return value
	}
	keys := f.keys.Auth
	a := Auth{Users: keys.Users.users(), CORSOrigins: slices.Clone(keys.CORS)}
	for i, key := range keys.Keys {
		token := secret(yamlfile.Index("auth.keys", i)+".token_env", key.TokenEnv)
		a.Keys = append(a.Keys, auth.Key{Name: key.Name, Token: token, Role: auth.Role(key.Role)})
	}
	if keys.JWT != nil {
		// Loading has checked all but the secret.
		a.Authenticate, _ = auth.JWT(keys.JWT.options(secret("auth.jwt.secret_env", keys.JWT.SecretEnv)))
	}
	if problems != nil {
		return Auth{}, &Error{Problems: problems}
	}
	return a, nil
}

// secret drops the line break that comes with a value read from a file.
func (f *File) secret(variable string) string { return strings.TrimSpace(f.getenv(variable)) }

func (k *jwtKeys) options(secret string) auth.JWTOptions {
	return auth.JWTOptions{
		Issuer: k.Issuer, JWKSURL: k.JWKSURL, Secret: []byte(secret), Audience: k.Audience, UserClaim: k.UserClaim, TenantClaim: k.TenantClaim,
	}
}

func (k userKeys) users() auth.Users {
	toolNames := func(listed []string) (names []string) {
		for _, name := range listed {
			names = append(names, builtin.ToolName(name))
		}
		return names
	}
	return auth.Users{
		Approve: toolNames(k.Approve), HideResults: toolNames(k.HideResults), Tools: k.Tools, Workflows: toolNames(k.Workflows), Signals: k.Signals,
		Meta: k.Meta, State: k.State, ReadState: k.ReadState, Instruction: k.Instruction, Background: k.Background,
		PromptsPerMinute: k.PromptsPerMinute, Streams: k.Streams,
	}
}

// variables lists those that hold a key or the secret.
func (k authKeys) variables() (names []string) {
	for _, key := range k.Keys {
		names = append(names, key.TokenEnv)
	}
	if k.JWT != nil && k.JWT.SecretEnv != "" {
		names = append(names, k.JWT.SecretEnv)
	}
	return names
}

func (l *loader) loadAuth() {
	keys := l.keys.Auth
	if jwt := keys.JWT; jwt != nil && !l.yaml.Failed("auth.jwt") {
		// The variable's name stands in for the secret, which only a server needs.
		if _, err := auth.JWT(jwt.options(jwt.SecretEnv)); err != nil {
			l.yaml.Report("auth.jwt", "%v", err)
		}
	}
	for i, key := range keys.Keys {
		if slices.ContainsFunc(keys.Keys[:i], func(earlier keyKeys) bool { return earlier.Name == key.Name }) {
			l.yaml.Report(yamlfile.Index("auth.keys", i)+".name", "there is already a key named %q", key.Name)
		}
	}
	l.checkUserLists(keys.Users)
}

func (l *loader) checkUserLists(users userKeys) {
	known := builtin.Names()
	for _, member := range l.family() {
		known = append(known, member.toolNames()...)
	}
	lists := map[string][]string{
		"approve": users.Approve, "hide_results": users.HideResults, "tools": users.Tools, "workflows": users.Workflows, "signals": users.Signals,
		"meta": users.Meta, "state": users.State, "read_state": users.ReadState,
	}
	for _, list := range sortedKeys(lists) {
		for i, name := range lists[list] {
			switch key := yamlfile.Index("auth.users."+list, i); {
			case strings.Contains(strings.TrimSuffix(name, "*"), "*"):
				l.yaml.Report(key, `a "*" can only end a name`)
			case list == "meta" && (name == "user" || name == "tenant"):
				l.yaml.Report(key, "%q comes from the user's token, and cannot be opened", name)
			case (list == "approve" || list == "hide_results" || list == "workflows") && !l.matchesTool(builtin.ToolName(name), known):
				// A program may add tools, so this is no error. With tenants, who have their own, only a likely slip is reported.
				if suggestion := yamlfile.Suggest(name, known); suggestion != "" || l.keys.Tenants == nil {
					l.warnings = append(l.warnings, fmt.Sprintf("In auth.users.%s, %q is none of the tools that the file gives the agent%s", list, name, cmp.Or(suggestion, ".")))
				}
			}
		}
	}
}

func (f *File) authWarnings() (warnings []string) {
	for _, variable := range f.keys.Auth.variables() {
		if f.secret(variable) == "" {
			warnings = append(warnings, fmt.Sprintf("The agent cannot be served: auth needs %s, which is not set.", variable))
		}
	}
	if jwt := f.keys.Auth.JWT; jwt != nil {
		if memory := f.keys.Memory; memory.Enabled && memory.MetaKey == "" {
			warnings = append(warnings, "All users share their memories: set memory.meta_key to user.")
		}
		if size := len(f.secret(jwt.SecretEnv)); size > 0 && size < minSecretBytes {
			warnings = append(warnings, fmt.Sprintf("%s has under %d bytes, so a user could guess it from their token and pass for any other.", jwt.SecretEnv, minSecretBytes))
		}
	}
	return warnings
}
