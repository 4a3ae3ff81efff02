package wire

import (
	"context"
	"iter"

	"github.com/heddle/heddle/model"
)

// learned holds what a client has learned from its server's refusals.
type learned struct{}

// Stream implements [model.Model].
func (c *Client) Stream(ctx context.Context, req *model.Request) iter.Seq2[model.Chunk, error] {
	return func(yield func(model.Chunk, error) bool) {
		if err := c.stream(ctx, req, yield); err != nil {
			yield(model.Chunk{}, err)
		}
	}
}
