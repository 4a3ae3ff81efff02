package main

import (
	"context"
	"encoding/json"
	"log"
	"math/rand/v2"
	"net/http"
	"strings"
	"time"

	"github.com/heddle/heddle"
)

// worker runs external calls, from whichever server answers at one address.
type worker struct {
	server string
	bank   bank
}

func (w worker) run(ctx context.Context) {
	request := struct {
		Tools []string `json:"tools"`
		Lease int      `json:"lease_seconds"`
		Wait  int      `json:"wait_seconds"`
		Limit int      `json:"limit"`
	}{[]string{"print", "print_later", "scan", "scan_later"}, 1, 1, 3}
	for {
		var claimed struct{ Items []heddle.ClaimedCall }
		callServer(ctx, w.server+"/v1/calls/claim", request, &claimed)
		for _, call := range claimed.Items {
			request.Lease = min(call.Attempt, 10) // or on a slow machine no answer would be in time
			go w.work(ctx, call)
		}
	}
}

// work answers most calls at once. Some outlast their first lease, with a renewal or without.
func (w worker) work(ctx context.Context, call heddle.ClaimedCall) {
	var in arguments
	check(json.Unmarshal(call.Arguments, &in))
	receipt := must(w.bank.effect(ctx, in.Nonce, strings.TrimSuffix(call.Tool, "_later"), call.Key))
	switch rand.IntN(10) {
	case 0:
		callServer(ctx, w.server+"/v1/calls/renew", struct {
			Session string `json:"session_id"`
			Claim   string `json:"claim"`
			Lease   int    `json:"lease_seconds"`
		}{call.SessionID, call.Claim, call.Attempt + 1}, &struct{}{})
		fallthrough
	case 1:
		time.Sleep(time.Until(call.LeaseExpiresAt))
	}
	answer := map[string]string{"result": receipt, "claim": call.Claim}
	if callServer(ctx, w.server+"/v1/sessions/"+call.SessionID+"/answers/"+call.ID, answer, &struct{}{}) {
		must(post(ctx, string(w.bank)+"/accepted", receipt, &struct{}{}))
	}
}

// callServer repeats a request until a server answers it. It reports false if the claim in it has run out.
func callServer[In, Out any](ctx context.Context, url string, in In, out *Out) (accepted bool) {
	for {
		switch status, err := post(ctx, url, in, out); {
		case err == nil:
			return true
		case status == http.StatusConflict, status == http.StatusNotFound && strings.Contains(url, "/answers/"):
			return false
		case status != 0 && status != http.StatusServiceUnavailable:
			log.Fatal(err)
		}
		time.Sleep(20 * time.Millisecond)
	}
}
