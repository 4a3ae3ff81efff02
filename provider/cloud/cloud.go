// Package cloud holds what a provider needs to reach a model through Azure,
// Amazon Bedrock or Vertex AI.
//
// It links no cloud's SDK, and an API key needs none. The packages awsauth,
// azureauth and googleauth each link one, to turn its credentials into [Credentials].
package cloud

import "net/http"

// The clouds, as values for a provider's Preset option.
const (
	Azure   = "azure"
	Bedrock = "bedrock"
	Vertex  = "vertex"
)

// Options says where in a cloud a model is, and who asks. The variables named
// here are read from the process's environment when the model is made.
type Options struct {
	// Region is for Bedrock, where it defaults to AWS_REGION or AWS_DEFAULT_REGION,
	// and for Vertex AI, where it defaults to GOOGLE_CLOUD_LOCATION,
	// GOOGLE_CLOUD_REGION or "global".
	Region string
	// Project is for Vertex AI. It defaults to GOOGLE_CLOUD_PROJECT, except for
	// Gemini without Credentials: an API key implies its project.
	Project string
	// Credentials are used in place of an API key.
	Credentials Credentials
}

// Credentials prove an identity to a cloud. They must be safe for concurrent use.
type Credentials interface {
	// Authorize adds a token or a signature to the request's headers. It is called
	// before every attempt, so it should keep what it fetches until that expires.
	// It may read the body through GetBody. Its error must hold no secret.
	Authorize(req *http.Request, audience Audience) error
}

// Audience is the service that a request is authorized for.
type Audience struct {
	// Service is the signing name at AWS, and the OAuth scope at Azure and Google.
	Service string
	// Region is the signing region at AWS.
	Region string
}
