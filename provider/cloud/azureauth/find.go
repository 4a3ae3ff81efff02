package azureauth

import (
	"context"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"

	"github.com/heddle/heddle/internal/wire/hosting"
	"github.com/heddle/heddle/provider/cloud"
)

func init() { hosting.Register(cloud.Azure, find) }

func find(_ context.Context, s *hosting.Search) (cloud.Credentials, error) {
	var source azcore.TokenCredential
	var err error
	if secret := s.Getenv("AZURE_CLIENT_SECRET"); secret != "" {
		options := &azidentity.ClientSecretCredentialOptions{}
		options.Cloud.ActiveDirectoryAuthorityHost = s.Getenv("AZURE_AUTHORITY_HOST")
		// Discovery asks Microsoft's public cloud about the authority, which the operator has named.
		options.DisableInstanceDiscovery = options.Cloud.ActiveDirectoryAuthorityHost != ""
		source, err = azidentity.NewClientSecretCredential(s.Getenv("AZURE_TENANT_ID"), s.Getenv("AZURE_CLIENT_ID"), secret, options)
	} else {
		source, err = azidentity.NewDefaultAzureCredential(nil)
	}
	if err != nil {
		return nil, err
	}
	return New(source), nil
}
