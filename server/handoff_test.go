package server_test

import (
	"strings"
	"testing"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/internal/testkit/expect"
	authn "github.com/heddle/heddle/server/auth"
)

func TestAUserSeesWhoSpeaksButNotTheOperatorsReason(t *testing.T) {
	d := desk{serve(t, heddle.Options{
		ID: "triage", Handoffs: []heddle.Handoff{{To: "billing"}}, Specialists: []heddle.Specialist{{Name: "billing"}},
		Model: heddletest.NewModel(heddletest.Reply(heddletest.Call("transfer_to_billing", map[string]string{})), heddletest.Say("Billing here.")),
	}, deskOptions(authn.Users{}))}
	expect.Contains(t, d.as(alice, 200, "POST", aguiPath, thread("s", "A refund")), `"name":"handed_off"`, `{"from":"triage","to":"billing","by":"model"}`)
	info := parse[heddle.SessionInfo](t, d.as(alice, 200, "GET", "/v1/sessions/s", ""))
	expect.Equal(t, info.ActiveAgent, "billing")
	expect.Contains(t, d.as(alice, 200, "GET", "/v1/sessions/s/messages", ""), `"agent":"triage"`, `"agent":"billing"`)

	const back = `{"to":"triage","reason":"PRIVATE"}`
	d.as(alice, 403, "POST", "/v1/sessions/s/handoff", back)
	d.as(token, 204, "POST", "/v1/sessions/"+info.ID+"/handoff", back)
	timeline := d.as(alice, 200, "GET", "/v1/sessions/s/timeline", "")
	expect.Contains(t, timeline, `{"from":"billing","to":"triage","by":"host"}`)
	expect.Equal(t, strings.Contains(timeline, "PRIVATE"), false)
}
