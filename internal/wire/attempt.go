package wire

import (
	"bytes"
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/heddle/heddle/internal/text/jsonx"
	"github.com/heddle/heddle/model"
)

// maxContinuations bounds what a server that never finishes can cost.
const maxContinuations = 32

// attempt asks for one reply, through as many requests as the server takes to finish it.
func (c *Client) attempt(ctx context.Context, key string, first *body, draft *Draft) (*model.Reply, *model.Error) {
	decoder := c.encoder.format.Decoder(draft)
	var sent Member
	var earlier model.Usage
	for body, continuations := first, 0; ; continuations++ {
		if failure := c.exchange(ctx, key, body, decoder, draft); failure != nil {
			failure.RequestID = cmp.Or(requestID(draft.header), shortName(failure.RequestID))
			hide(failure, draft.tokens)
			return nil, failure
		}
		next := draft.Continuation
		if next.Name == "" || bytes.Equal(next.Value, sent.Value) || continuations == maxContinuations {
			break
		}
		body, sent = first.with(next), next
		earlier = earlier.Add(draft.Usage)
		draft.Usage, draft.Continuation, draft.Finish, draft.Ended = model.Usage{}, Member{}, "", false
	}
	draft.separateThinking()
	reply := &model.Reply{
		Parts: draft.parts(c.encoder.params.Issuer, first.head.names), Finish: draft.Finish,
		Usage: earlier.Add(draft.Usage), UsageSummed: sent.Name != "",
		Model: c.name, ServedModel: shortName(draft.ServedModel),
		RequestID: cmp.Or(requestID(draft.header), shortName(draft.ResponseID)), ResponseID: shortName(draft.ResponseID),
	}
	if len(draft.StopDetails) <= maxErrorBytes && draft.StopDetails.Kind() == '{' {
		reply.StopDetails, _ = jsonx.Canonical(draft.StopDetails) // Details that cannot be stored are left out.
	}
	return reply, nil
}

// with returns a body that has one more member.
func (b *body) with(member Member) *body {
	longer, last := *b, len(b.rest)-1
	end := slices.Concat(bytes.TrimSuffix(b.rest[last], []byte("}")), []byte(","), Object{member}.JSON()[1:])
	longer.rest = append(slices.Clone(b.rest[:last]), end)
	longer.size += len(end) - len(b.rest[last])
	return &longer
}

// requestID returns the id that the provider, or else its cloud, gave the request.
func requestID(header http.Header) string {
	for _, name := range []string{"Request-Id", "X-Request-Id", "X-Amzn-Requestid", "Apim-Request-Id", "Mistral-Correlation-Id"} {
		if id := header.Get(name); id != "" {
			return shortName(id)
		}
	}
	return ""
}

// shortName makes a name that the server chose fit to store.
func shortName(name string) string {
	const longest = 256
	return strings.ToValidUTF8(name[:min(len(name), longest)], "")
}
