package wire

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/heddle/heddle/model"
)

const maxMessageBytes = 2000

// redact makes a failure fit to show: it names the provider and holds no secret.
func (c *Client) redact(failure *model.Error, key string) *model.Error {
	failure.Provider, failure.Endpoint = c.api.Provider, c.endpoint
	hide(failure, append(c.secrets(), key))
	if len(failure.Message) > maxMessageBytes {
		failure.Message = strings.ToValidUTF8(failure.Message[:maxMessageBytes], "") + "…"
	}
	if failure.Failure == model.FailureAuth && key == "" && c.api.Authorize == nil {
		failure.Message += " (" + c.options.APIKeyEnv + " is not set)"
	}
	return failure
}

// hide removes secrets from a failure, also as JSON may spell them.
func hide(failure *model.Error, secrets []string) {
	const shortestSecret = 6 // Anything shorter is a placeholder, and would match ordinary words.
	for _, secret := range secrets {
		if len(secret) < shortestSecret {
			continue
		}
		for _, form := range []string{secret, strings.ReplaceAll(secret, "/", `\/`)} {
			if strings.Contains(failure.Message, form) {
				failure.Message, failure.Err = strings.ReplaceAll(failure.Message, form, "[redacted]"), nil
			}
		}
		if strings.Contains(failure.RequestID, secret) {
			failure.RequestID = ""
		}
	}
}

// secrets lists the credentials that came in the base URL or in headers.
func (c *Client) secrets() []string {
	password, _ := c.url.User.Password()
	secrets := []string{password}
	for name, values := range c.url.Query() {
		if namesSecret(name) {
			secrets = append(secrets, values[0], url.QueryEscape(values[0]))
		}
	}
	return append(secrets, headerSecrets(c.header)...)
}

// headerSecrets lists the keys and tokens in headers, without a scheme such as "Bearer".
func headerSecrets(header http.Header) (secrets []string) {
	for name := range header {
		if value := header.Get(name); namesSecret(name) {
			secrets = append(secrets, value[strings.LastIndexByte(value, ' ')+1:])
		}
	}
	return secrets
}

func namesSecret(name string) bool {
	return slices.ContainsFunc([]string{"auth", "key", "token", "secret", "cookie", "sig", "code"}, func(word string) bool {
		return strings.Contains(strings.ToLower(name), word)
	})
}
