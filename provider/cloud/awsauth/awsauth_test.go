package awsauth_test

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials/processcreds"

	"github.com/heddle/heddle/provider/cloud"
	"github.com/heddle/heddle/provider/cloud/awsauth"
)

func sign(t *testing.T, credentials cloud.Credentials) (string, error) {
	req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://127.0.0.1/", strings.NewReader("{}"))
	if err != nil {
		t.Fatal(err)
	}
	err = credentials.Authorize(req, cloud.Audience{Service: "bedrock", Region: "us-east-1"})
	return req.Header.Get("Authorization"), err
}

func TestKeysAreKeptUntilTheyExpire(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		id := ""
		credentials := awsauth.New(aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
			id += "A"
			return aws.Credentials{AccessKeyID: id, SecretAccessKey: "s", CanExpire: true, Expires: time.Now().Add(time.Hour)}, nil
		}))
		for _, want := range []string{"Credential=A/", "Credential=A/", "Credential=AA/"} {
			if got, err := sign(t, credentials); err != nil || !strings.Contains(got, want) {
				t.Errorf("got %q and error %v, want %s", got, err, want)
			}
			time.Sleep(40 * time.Minute)
		}
	})
}

func TestOutputOfACredentialProcessIsNotShown(t *testing.T) {
	_, err := sign(t, awsauth.New(aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
		return aws.Credentials{}, &processcreds.ProviderError{Err: errors.New("cannot parse: the-secret")}
	})))
	if err == nil || strings.Contains(err.Error(), "the-secret") || !strings.Contains(err.Error(), "credential_process") {
		t.Errorf("error = %v", err)
	}
}
