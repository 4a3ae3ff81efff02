package awsauth

import (
	"context"
	"errors"

	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"

	"github.com/heddle/heddle/internal/wire/hosting"
	"github.com/heddle/heddle/provider/cloud"
)

func init() { hosting.Register(cloud.Bedrock, find) }

func find(ctx context.Context, s *hosting.Search) (cloud.Credentials, error) {
	if id := s.Getenv("AWS_ACCESS_KEY_ID"); id != "" {
		secret := s.Getenv("AWS_SECRET_ACCESS_KEY")
		if secret == "" {
			return nil, errors.New("AWS_ACCESS_KEY_ID is set, but AWS_SECRET_ACCESS_KEY is not")
		}
		return New(credentials.NewStaticCredentialsProvider(id, secret, s.Getenv("AWS_SESSION_TOKEN"))), nil
	}
	options := []func(*config.LoadOptions) error{config.WithRegion(s.Region), config.WithSharedConfigProfile(s.Getenv("AWS_PROFILE"))}
	if !s.Ambient {
		options = append(options, config.WithEC2IMDSClientEnableState(imds.ClientDisabled))
	}
	loaded, err := config.LoadDefaultConfig(ctx, options...)
	if err != nil {
		return nil, err
	}
	return New(loaded.Credentials), nil
}
