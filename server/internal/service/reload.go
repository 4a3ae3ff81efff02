package service

import (
	"context"

	"github.com/heddle/heddle/internal/api"
)

// Reload returns the operation that calls the host's function, which may be nil.
func Reload(reload func(context.Context) error) Operation {
	return call(api.Reload, func(ctx context.Context, _ api.None) (api.None, error) {
		if reload == nil {
			return api.None{}, api.Errorf(api.CodeUnknownOperation, "this server has no configuration to reload")
		}
		return api.None{}, reload(ctx)
	})
}
