package plugintest

import (
	"context"
	"strings"
	"testing"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/model"
)

// Puppet is a session whose model answers the prompt "!name arguments" with that
// call, and anything else with "Done."
type Puppet struct {
	t       testing.TB
	model   *heddletest.Model
	Agent   *heddle.Agent
	Session *heddle.Session
}

// NewPuppet starts an agent with such a model, and waits until it is ready.
func NewPuppet(t testing.TB, opts heddle.Options) Puppet {
	t.Helper()
	obedient := heddletest.Always(func(ctx context.Context, req *model.Request) (*model.Reply, error) {
		if order, ok := strings.CutPrefix(req.Messages[len(req.Messages)-1].Text(), "!"); ok {
			name, arguments, _ := strings.Cut(order, " ")
			return heddletest.Reply(heddletest.Call(name, arguments))(ctx, req)
		}
		return heddletest.Say("Done.")(ctx, req)
	})
	opts.Model = obedient
	agent := Agent(t, opts)
	expect.NoError(t, agent.Ready(t.Context()))
	return Puppet{t, obedient, agent, Session(t, agent)}
}

// In returns a puppet for a new session of the same agent.
func (p Puppet) In(meta map[string]string) Puppet {
	p.t.Helper()
	session, err := p.Agent.Sessions().Create(p.t.Context(), heddle.SessionOptions{Meta: meta})
	expect.NoError(p.t, err)
	p.Session = session
	return p
}

// Request returns the agent's latest request.
func (p Puppet) Request() *model.Request {
	requests := p.model.Requests()
	return requests[len(requests)-1]
}

// Say sends text, and returns the run's last request.
func (p Puppet) Say(text string) *model.Request {
	p.t.Helper()
	Run(p.t, p.Session, text)
	return p.Request()
}

// Result returns the result that ends the latest request.
func (p Puppet) Result() *model.ToolResult {
	p.t.Helper()
	messages := p.Request().Messages
	last := messages[len(messages)-1]
	if last.Role != model.RoleTool {
		p.t.Fatalf("%q has no result", last.Text())
	}
	return last.Parts[0].Result
}

// Want makes a call that must succeed with text that contains want.
func (p Puppet) Want(name, arguments, want string) *model.ToolResult {
	p.t.Helper()
	return p.call(name, arguments, want, false)
}

// WantError makes a call that must fail with text that contains want.
func (p Puppet) WantError(name, arguments, want string) *model.ToolResult {
	p.t.Helper()
	return p.call(name, arguments, want, true)
}

func (p Puppet) call(name, arguments, want string, isError bool) *model.ToolResult {
	p.t.Helper()
	p.Say("!" + name + " " + arguments)
	result := p.Result()
	if result.IsError != isError || !strings.Contains(result.Text(), want) {
		p.t.Fatalf("%s %.200s: got %.500q (error: %v), want %q (error: %v)", name, arguments, result.Text(), result.IsError, want, isError)
	}
	return result
}
