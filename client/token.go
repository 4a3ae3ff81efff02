package client

import (
	"errors"
	"fmt"
)

// token returns the token to send now.
func (o Options) token() (string, error) {
	if o.TokenSource == nil {
		return o.Token, nil
	}
	token, err := o.TokenSource.Token()
	if err != nil {
		return "", fmt.Errorf("cannot get a token: %w", err)
	}
	return token.AccessToken, nil
}

// renewed reports whether err refuses a token that has been replaced since.
func (o Options) renewed(used string, err error) bool {
	if !errors.Is(err, ErrUnauthorized) {
		return false
	}
	current, err := o.token()
	return err == nil && current != used
}
