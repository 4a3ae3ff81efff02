package googleauth

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"

	"github.com/heddle/heddle/internal/wire/hosting"
	"github.com/heddle/heddle/provider/cloud"
)

const tokenTimeout = 30 * time.Second

func init() { hosting.Register(cloud.Vertex, find) }

func find(ctx context.Context, s *hosting.Search) (cloud.Credentials, error) {
	// The context serves every later renewal too, so it must outlast this request.
	ctx = context.WithValue(context.WithoutCancel(ctx), oauth2.HTTPClient, &http.Client{Timeout: tokenTimeout})
	var source *google.Credentials
	var err error
	if path := s.Getenv("GOOGLE_APPLICATION_CREDENTIALS"); path != "" {
		source, err = readCredentials(ctx, path)
	} else {
		source, err = google.FindDefaultCredentials(ctx, Scope)
	}
	if err != nil {
		return nil, err
	}
	return New(source), nil
}

func readCredentials(ctx context.Context, path string) (*google.Credentials, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		// The path is not shown, as the variable is often given the file's content by mistake.
		return nil, fmt.Errorf("GOOGLE_APPLICATION_CREDENTIALS must name a file: %w", errors.Unwrap(err))
	}
	var file struct{ Type google.CredentialsType }
	if err := json.Unmarshal(data, &file); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return google.CredentialsFromJSONWithType(ctx, data, file.Type, Scope)
}
