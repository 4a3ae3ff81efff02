package wire

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"reflect"
	"slices"

	"github.com/heddle/heddle/internal/text/jsonx"
	"github.com/heddle/heddle/model"
)

// Stream implements [model.Model]. If the server refuses the request and its
// words point to a rule, the request is sent again under that rule. The client
// keeps a rule only once a request that follows it has been answered.
func (c *Client) Stream(ctx context.Context, req *model.Request) iter.Seq2[model.Chunk, error] {
	return func(yield func(model.Chunk, error) bool) {
		if c.err != nil {
			yield(model.Chunk{}, c.invalid(c.err))
			return
		}
		n := &negotiation{client: c, req: req, named: map[string]bool{}, guessed: map[string]toolForm{}}
		n.rules, n.reasons = c.learned.recall(c.encoder.params.Rules, req)
		if err := n.run(ctx, yield); err != nil {
			yield(model.Chunk{}, err)
		}
	}
}

// negotiation is one request's search for rules under which its server takes it.
// It ends because a request has finitely many forms, and [negotiation.adopt]
// never returns to a body that was sent.
type negotiation struct {
	client *Client
	req    *model.Request
	rules  Rules
	// reasons holds, by name, the refusal for which each tool was left out.
	reasons map[string]string
	// sent holds the digest of each body so far.
	sent []string

	// named holds the tools that refusals have named.
	named map[string]bool
	// guessed holds the earlier forms of tools that were changed without being named.
	guessed map[string]toolForm
	// Each of these is set once it has happened.
	repeated, guessedImages, tookPlainTool bool
}

func (n *negotiation) run(ctx context.Context, yield func(model.Chunk, error) bool) error {
	for refused := false; ; refused = true {
		answered, err := n.send(ctx, yield)
		if answered && refused {
			n.client.learned.keep(n.provenRules(ctx), n.reasons, n.req)
		}
		failure, ok := errors.AsType[*model.Error](err)
		if !ok || len(n.sent) == 0 {
			return err
		}
		if again, probeErr := n.adapt(ctx, failure); !again {
			return cmp.Or(probeErr, err)
		}
	}
}

// send makes one attempt. Its warnings wait until the server has taken it.
func (n *negotiation) send(ctx context.Context, yield func(model.Chunk, error) bool) (answered bool, err error) {
	client, err := n.client.withRules(n.rules)
	if err != nil {
		return false, err
	}
	warned := false
	err = client.stream(ctx, n.req, func(chunk model.Chunk, err error) bool {
		if chunk.Wire != nil {
			n.sent = append(n.sent, chunk.Wire.Digest)
		} else if !warned {
			warned = true
			for _, warning := range n.rules.warnings(n.req, n.reasons) {
				if !yield(model.Chunk{Warning: warning}, nil) {
					return false
				}
			}
		}
		if chunk.Reply != nil {
			answered = true
			n.restoreKeys(chunk.Reply)
		}
		return yield(chunk, err)
	})
	return answered, err
}

// restoreKeys gives a reply's calls the property names that their tools declared.
func (n *negotiation) restoreKeys(reply *model.Reply) {
	for _, part := range reply.Parts {
		if part.Call == nil || n.rules.Tools[part.Call.Name] == asDeclared {
			continue
		}
		i := slices.IndexFunc(n.req.Tools, func(tool model.Tool) bool { return tool.Name == part.Call.Name })
		_, keys, _ := n.rules.Tools[part.Call.Name].schema(n.req.Tools[i].Parameters) // It has been sent, so it is valid.
		part.Call.Arguments = keys.restore(part.Call.Arguments)
	}
}

// adapt adopts the rule that a failure points to, and reports whether to try again.
func (n *negotiation) adapt(ctx context.Context, failure *model.Error) (bool, error) {
	words, tools := complaintOf(failure), n.rules.offered(n.req)
	if words == "" {
		return false, nil
	}
	// This comes first, as such a refusal quotes the schema, which may contain any words.
	if named := words.refusedTools(tools); len(named) > 0 {
		return n.simplifyNamed(ctx, named, tools, failure.Message)
	}
	if n.limitImages(words) || n.limitTools(words, len(tools)) || n.adaptRoles(words) || n.adaptReasoning(words) {
		return true, nil
	}
	if len(tools) > 0 && words.blamesSchema() {
		return n.simplifyAll(ctx, tools, failure.Message)
	}
	return false, nil
}

// limitImages adopts the limit that a refusal states. If it states none, the first
// guess is one image fewer, as a session most often adds one at a time.
func (n *negotiation) limitImages(words complaint) bool {
	sent := countImages(n.req.Messages...)
	if n.rules.MaxImages != nil {
		sent = min(sent, *n.rules.MaxImages)
	}
	limit, ok := words.imageLimit(sent)
	if !ok && words.has(tooManyImages) {
		if limit = sent - 1; n.guessedImages {
			limit = sent / 2
		}
		ok, n.guessedImages = limit > 0, true
	}
	return ok && n.adopt(func(r *Rules) { r.MaxImages = &limit })
}

func (n *negotiation) limitTools(words complaint, sent int) bool {
	limit, ok := words.toolLimit(sent)
	if !ok && words.has(tooManyTools) {
		limit = sent * 3 / 4
	}
	return limit > 0 && n.adopt(func(r *Rules) { r.MaxTools = limit })
}

func (n *negotiation) adaptRoles(words complaint) bool {
	return words.refusesSystem() && n.adopt(func(r *Rules) { r.NoSystem = true }) ||
		words.refusesOrder() && n.adopt(func(r *Rules) { r.Alternate = true }) ||
		// Some chat templates count the system text as a turn out of order.
		words.has(mustAlternate) && n.adopt(func(r *Rules) { r.Alternate, r.NoSystem = true, true })
}

func (n *negotiation) adaptReasoning(words complaint) bool {
	if field := words.demandedField(); field != "" {
		return n.adopt(func(r *Rules) { r.ReasoningField = field })
	}
	return words.has(badSignature) && n.adopt(func(r *Rules) { r.NoReasoningBefore = len(n.req.Messages) }) ||
		words.refusesReasoning() && n.adopt(func(r *Rules) { r.NoReasoning, r.ReasoningField = true, "" })
}

// adopt changes the rules, unless that gives a body that was already refused.
func (n *negotiation) adopt(change func(*Rules)) bool {
	rules := n.rules.clone()
	change(&rules)
	client, err := n.client.withRules(rules)
	if err != nil {
		return false
	}
	if body, err := client.encoder.encode(n.req); err != nil || slices.Contains(n.sent, body.digest) {
		return false
	}
	n.rules = rules
	return true
}

// withRules returns a client that encodes by other rules.
func (c *Client) withRules(rules Rules) (*Client, error) {
	if reflect.DeepEqual(rules, c.encoder.params.Rules) {
		return c, nil
	}
	params := c.encoder.params
	params.Rules = rules
	stored, err := jsonx.Marshal(params)
	if err != nil {
		return nil, c.invalid(err)
	}
	client := *c
	client.params = stored
	if client.encoder, err = c.learned.encoder(c.api.Formats, model.Wire{Encoder: c.api.Encoder, Params: stored}); err != nil {
		return nil, c.invalid(err)
	}
	return &client, nil
}
