package wire

import (
	"net/url"
	"slices"
	"strings"

	"github.com/heddle/heddle/model"
)

const maxMessageBytes = 2000

// redact makes a failure fit to show: it names the provider and holds no secret.
func (c *Client) redact(failure *model.Error, key string) *model.Error {
	const shortestSecret = 6 // Anything shorter is a placeholder, and would match ordinary words.
	failure.Provider = c.api.Provider
	for _, secret := range append(c.secrets(), key) {
		if len(secret) >= shortestSecret && strings.Contains(failure.Message, secret) {
			failure.Message, failure.Err = strings.ReplaceAll(failure.Message, secret, "[redacted]"), nil
		}
		if len(secret) >= shortestSecret && strings.Contains(failure.RequestID, secret) {
			failure.RequestID = ""
		}
	}
	if len(failure.Message) > maxMessageBytes {
		failure.Message = strings.ToValidUTF8(failure.Message[:maxMessageBytes], "") + "…"
	}
	if failure.Failure == model.FailureAuth && key == "" && c.api.Authorize == nil {
		failure.Message += " (" + c.options.APIKeyEnv + " is not set)"
	}
	return failure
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
	for name, value := range c.options.Headers {
		if namesSecret(name) {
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
