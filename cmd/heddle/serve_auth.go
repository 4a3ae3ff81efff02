package main

import "github.com/heddle/heddle/config"

// admit lets in the callers that the file's auth names, beside the operator.
func (e *endpoints) admit(file *config.File) error {
	callers, err := file.Auth()
	if err != nil {
		return err
	}
	o := &e.options
	o.Keys, o.Authenticate, o.Users = callers.Keys, callers.Authenticate, callers.Users
	o.CORSOrigins = append(o.CORSOrigins, callers.CORSOrigins...)
	if err := o.Check(); err != nil {
		return configFailure(err)
	}
	return nil
}
