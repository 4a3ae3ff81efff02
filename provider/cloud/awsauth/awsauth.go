// Package awsauth signs requests to Amazon Bedrock with AWS credentials.
//
// Importing it also lets an agent.yaml use the AWS SDK's default credentials.
package awsauth

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/credentials/processcreds"

	"github.com/heddle/heddle/provider/cloud"
)

// New returns credentials that sign with Signature Version 4. They ask provider,
// such as an [aws.Config]'s, again when what it gave has expired.
func New(provider aws.CredentialsProvider) cloud.Credentials {
	if _, cached := provider.(*aws.CredentialsCache); !cached {
		provider = aws.NewCredentialsCache(provider)
	}
	return &signer{provider, v4.NewSigner()}
}

type signer struct {
	provider aws.CredentialsProvider
	v4       *v4.Signer
}

func (s *signer) Authorize(req *http.Request, audience cloud.Audience) error {
	keys, err := s.provider.Retrieve(req.Context())
	if _, ok := errors.AsType[*processcreds.ProviderError](err); ok {
		// The SDK's text may quote the process's output, keys included.
		return errors.New("the profile's credential_process failed, or did not print credentials as JSON")
	} else if err != nil {
		return err
	}
	body, err := req.GetBody()
	if err != nil {
		return err
	}
	defer body.Close()
	sum := sha256.New()
	if _, err := io.Copy(sum, body); err != nil {
		return err
	}
	return s.v4.SignHTTP(req.Context(), keys, req, hex.EncodeToString(sum.Sum(nil)), audience.Service, audience.Region, time.Now())
}
