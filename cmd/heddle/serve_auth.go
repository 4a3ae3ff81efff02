package main

import (
	"github.com/heddle/heddle/config"
	"github.com/heddle/heddle/server/auth"
)

// admit lets in the callers that the files' auth names, beside the operator. They differ only in what they open to users.
func (e *endpoints) admit(files []*config.File) error {
	o := &e.options
	o.UsersOf = map[string]auth.Users{}
	for i, file := range files {
		callers, err := file.Auth()
		if err != nil {
			return err
		}
		if o.UsersOf[file.Name()] = callers.Users; i == 0 {
			o.Keys, o.Authenticate, o.Users = callers.Keys, callers.Authenticate, callers.Users
			o.CORSOrigins = append(o.CORSOrigins, callers.CORSOrigins...)
		}
	}
	if err := o.Check(); err != nil {
		return configFailure(err)
	}
	return nil
}
