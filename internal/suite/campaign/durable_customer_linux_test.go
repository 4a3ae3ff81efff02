package campaign

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/tool"
)

// purchase is a call that a customer asked for, and was acknowledged for.
type purchase struct {
	tool, nonce, run string
	// workflow is set if no model made the call.
	workflow bool
}

// kind is the tool's name, whether or not it runs in the background.
func (p purchase) kind() string { return strings.TrimSuffix(p.tool, "_later") }

// customer is a user of the shop. Like any client, it sends a request that was not acknowledged again, with the same key.
type customer struct {
	*user
	purchases []purchase
	// signals counts the acknowledged signals of each name. Their values count from 1.
	signals map[string]int
	// signalled has the waits for which a signal was sent. None gets a second, which would hide the loss of the first.
	signalled map[string]bool
	// seen is the session at the last look.
	seen heddle.SessionInfo
}

// visit asks for a few calls, and then signals and approves until the session can be archived. It reports whether that came about.
func (c *customer) visit(ctx context.Context, server string) bool {
	until := func(done func() bool) {
		for ctx.Err() == nil && !done() {
			time.Sleep(upTo(c.random, 200*time.Millisecond))
		}
	}
	until(func() bool { return c.create(ctx, server) == nil })
	for i := range 1 + c.random.IntN(4) {
		p := purchase{
			tool:     pick(c.random, []string{"order", "order", "order_later", "order_later", "export_later", "print", "print_later", "scan", "scan_later"}),
			nonce:    fmt.Sprint(c.session, "n", i),
			workflow: c.random.IntN(4) == 0,
		}
		for early := c.random.IntN(3); p.kind() == "order" && early > 0; early-- {
			until(func() bool { return c.signal(ctx, server, p.nonce) })
		}
		until(func() bool { return c.buy(ctx, server, p) })
		time.Sleep(upTo(c.random, 100*time.Millisecond))
	}
	until(func() bool { return c.answer(ctx, server) && c.post(ctx, server, "/archive", "{}") })
	return ctx.Err() == nil
}

func (c *customer) post(ctx context.Context, server, path, body string) (acknowledged bool) {
	status, _ := c.send(ctx, http.MethodPost, c.at(server)+path, json.RawMessage(body), &struct{}{}) // the status says it all
	return status/100 == 2
}

func (c *customer) buy(ctx context.Context, server string, p purchase) bool {
	path, body := "/prompt", fmt.Sprintf(`{"input":"Call %s for %s","idempotency_key":%[2]q}`, p.tool, p.nonce)
	if p.workflow {
		path, body = "/calls", fmt.Sprintf(`{"tool":%q,"arguments":%s,"idempotency_key":%q}`, p.tool, argumentsOf(p.nonce), p.nonce)
	}
	var receipt heddle.Result
	if _, err := c.send(ctx, http.MethodPost, c.at(server)+path, json.RawMessage(body), &receipt); err != nil {
		return false
	}
	p.run = receipt.RunID
	c.purchases = append(c.purchases, p)
	return true
}

func (c *customer) signal(ctx context.Context, server, name string) bool {
	if !c.post(ctx, server, "/signals/"+name, fmt.Sprintf(`{"value":%d,"idempotency_key":"%[1]d"}`, c.signals[name]+1)) {
		return false
	}
	c.signals[name]++
	return true
}

// answer signals and approves what waits, and reports whether the session's runs have ended.
func (c *customer) answer(ctx context.Context, server string) bool {
	var info heddle.SessionInfo
	if _, err := c.send(ctx, http.MethodGet, c.at(server), nil, &info); err != nil {
		return false
	}
	c.seen, c.seq, c.regressed = info, max(c.seq, info.Seq), c.regressed || info.Seq < c.seq
	for _, pending := range info.Pending {
		switch {
		case pending.Kind == tool.WaitApproval && c.post(ctx, server, "/answers/"+pending.ID, `{"decision":"approve"}`):
			c.approved = append(c.approved, pending.ID)
		case pending.Kind == tool.WaitSignal:
			for ctx.Err() == nil && !c.signalled[pending.ID] {
				c.signalled[pending.ID] = c.signal(ctx, server, pending.Name)
				time.Sleep(upTo(c.random, 20*time.Millisecond))
			}
		}
	}
	return info.Phase == heddle.PhaseTerminal
}
