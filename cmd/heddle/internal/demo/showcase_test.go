package demo_test

import (
	"context"
	"strings"
	"testing"

	"github.com/heddle/heddle/cmd/heddle/internal/demo"
)

func TestTheShowcaseHasAllThatTheInspectorShows(t *testing.T) {
	ctx := t.Context()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	d, err := demo.Open(ctx, demo.Options{Showcase: true})
	check(err)
	defer func() { check(d.Close(context.Background())) }()
	check(d.PlayShowcase(ctx, "s"))
	session, err := d.Agent.Sessions().Get(ctx, "s")
	check(err)
	info, err := session.Info(ctx)
	check(err)
	if len(info.Pending) != 1 || info.Usage.CachedTokens == 0 || info.Usage.CachedTokens >= info.Usage.InputTokens {
		t.Errorf("the session ends as %+v", info)
	}
	seen := map[string]bool{}
	var last string
	for step := range info.Steps {
		x, err := session.Explain(ctx, step)
		check(err)
		if last = x.Body; !x.Exact {
			t.Errorf("step %d has no exact body: %s", step, x.Note)
		}
		for _, relief := range x.Relief {
			seen[string(relief.Stage)] = true
		}
		seen["change"] = seen["change"] || len(x.Changes) > 0
		seen["snapshot"] = seen["snapshot"] || x.Snapshot != ""
	}
	for _, kind := range []string{"trim", "summary", "change", "snapshot"} {
		if !seen[kind] {
			t.Errorf("no step has a %s", kind)
		}
	}
	for _, said := range []string{"Sales grew by", "The door code is " + d.DoorCode} {
		if !strings.Contains(last, said) {
			t.Errorf("the conversation lacks %q", said)
		}
	}
}
