package main

import (
	"testing"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/testkit/apitest"
	"github.com/heddle/heddle/internal/testkit/bintest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/toolkit/memory"
)

func TestMetaSaysWhoseMemoryASessionUses(t *testing.T) {
	f := newFixture(t, apitest.New(
		apitest.Calling("memory_remember", `{"text":"Likes tea."}`), apitest.Text("Noted."), apitest.Text("Hello."),
	), "memory: {enabled: true, meta_key: user}")
	f.Run("run", "--meta", "user=ada", "remember this").Expect(0)
	for user, want := range map[string]int{"ada": 1, "grace": 0} {
		found := bintest.JSON[struct{ Items []memory.Item }](f.Run("memory", "list", "--json", "--meta", "user="+user).Expect(0))
		expect.Equal(t, len(found.Items), want, user+"'s memories")
	}
	f.Run("run", "hi").Expect(0, "this session has none: start one with --meta user=VALUE")
}

func TestMetaIsSetOnceAndThenPicksTheSession(t *testing.T) {
	f := newFixture(t, echo(), "")
	const odd = `"a,b=c"`
	f.Run("run", "-s", "first", "--meta", "user=ada", "--meta", "team="+odd, "hi").Expect(0)
	f.Run("chat", "-s", "second", "--meta", "user=grace").Expect(0)
	expect.Equal(t, f.show("first").Meta["team"], odd, "a value with commas and quotes")
	expect.Equal(t, f.show("second").Meta["user"], "grace", "the chat's user")
	listed := bintest.JSON[heddle.SessionPage](f.Run("sessions", "list", "--json", "--meta", "team="+odd).Expect(0))
	expect.Equal(t, len(listed.Items), 1, "sessions listed")

	expect.Equal(t, resultOf(f.Run("run", "--continue", "--meta", "user=ada", "--json", "hi").Expect(0)).SessionID, "first", "ada's latest")
	f.Run("run", "-s", "first", "--meta", "user=ada", "hi").Expect(0)

	f.Run("run", "-s", "first", "--meta", "user=grace", "hi").Expect(2, "not created with --meta user=grace")
	f.Run("run", "--continue", "--meta", "user=nobody", "hi").Expect(2, "no session to continue")
	f.Run("run", "--meta", "user=ada", "--meta", "user=grace", "hi").Expect(2, `user is already "ada"`)
	for _, pair := range []string{"", "user", "user=", "=ada"} {
		f.Run("run", "--meta", pair, "hi").Expect(2, "KEY=VALUE")
	}
	expect.Equal(t, len(f.server.Requests()), 3, "requests")
}
