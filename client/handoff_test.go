package client_test

import (
	"testing"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/client"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/server"
)

func TestAClientHandsOffAndSeesWhoSpoke(t *testing.T) {
	eachTransport(t, func(t *testing.T, scheme string) {
		ctx := within(t)
		agent, _ := newAgent(t, heddle.Options{ID: "triage", Specialists: []heddle.Specialist{{Name: "billing"}}})
		addr, _ := serve(t, agent, scheme, server.Options{})
		session := expect.Value(dial(t, scheme, addr, client.Options{}).Sessions().Create(ctx, heddle.SessionOptions{}))(t)
		is(t, session.HandOff(ctx, "sales", ""), heddle.ErrInvalid)
		expect.NoError(t, session.HandOff(ctx, "billing", "a debtor"))
		result := expect.Value(expect.Value(session.Prompt(ctx, heddle.Text("hello")))(t).Wait(ctx))(t)
		messages := expect.Value(collect(session.Messages(ctx, 0)))(t)
		expect.Equal(t, []string{result.Agent, messages[1].Agent, expect.Value(session.Info(ctx))(t).ActiveAgent}, []string{"billing", "billing", "billing"})
		events := expect.Value(collect(session.Timeline(ctx, 0)))(t)
		expect.Equal(t, events[1].HandedOff, &heddle.HandedOff{From: "triage", To: "billing", Reason: "a debtor", By: "host"})
	})
}
