package main

import (
	"strings"
	"testing"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/testkit/bintest"
	"github.com/heddle/heddle/internal/testkit/expect"
)

// list returns the ids that a command of "sessions" lists.
func (f fixture) list(args ...string) (ids []string) {
	for _, s := range bintest.JSON[heddle.SessionPage](f.Run(append([]string{"sessions", "--json"}, args...)...).Expect(0)).Items {
		ids = append(ids, s.ID)
	}
	return ids
}

func TestSessionsAreListedArchivedAndErased(t *testing.T) {
	f := newFixture(t, echo(), "")
	listed := func(args ...string) string { return strings.Join(f.list(args...), " ") }
	for _, id := range []string{"a", "b", "c"} {
		f.Run("run", "-s", id, "about "+id+id).Expect(0)
	}
	expect.Equal(t, listed("list"), "c b a", "all")
	expect.Equal(t, listed("list", "--text", "bb"), "b", "found")
	_, cursor, _ := strings.Cut(f.Run("sessions", "list", "--limit", "2").Expect(0, "about cc").Stderr, "--cursor ")
	expect.Equal(t, listed("list", "--cursor", strings.Trim(cursor, "'\n")), "a", "the next page")
	f.Run("sessions", "show", "a").Expect(0, "> about aa\necho about aa\n")
	f.Run("__complete", "resume", "-s", "b").Expect(0, "b\tabout bb")

	f.Run("sessions", "delete", "a", "nobody").Expect(2, "nobody")
	f.Run("sessions", "archive", "a", "b").Expect(0, "archived a, b")
	expect.Equal(t, listed("archived"), "b a", "archived")
	f.Run("run", "-s", "a", "hi").Expect(2, "archived")
	f.Run("sessions", "unarchive", "b").Expect(0)
	expect.Equal(t, f.Run("sessions", "clean", "--json").Expect(0).Stdout, `{"removed":["a"]}`+"\n", "clean")
	f.Run("sessions", "delete", "c", "c").Expect(0, "deleted c\n")
	expect.Equal(t, listed("list")+listed("archived"), "b", "left")
}

func TestAWaitingSessionIsStoppedBeforeItIsDeleted(t *testing.T) {
	f := waitingFixture(t)
	f.Run("run", "-s", "s1", "go").Expect(3)
	f.Run("sessions", "show", "s1").Expect(0, "waiting", "heddle resume -s s1 --approve")
	f.Run("sessions", "delete", "s1").Expect(1, `"s1" has an unfinished run: let it end, or stop it with heddle sessions stop s1`)
	f.Run("sessions", "stop", "s1").Expect(0, "stopped")
	f.Run("sessions", "stop", "s1").Expect(0, "no run to stop")
	f.Run("sessions", "delete", "s1").Expect(0)
}

func TestCopiesOfASessionSendTheSameHistory(t *testing.T) {
	f := newFixture(t, echo(), "")
	f.Write("other.yaml", f.Read("agent.yaml"))
	f.Run("run", "-s", "s1", "one").Expect(0)
	f.Run("run", "-s", "s1", "two").Expect(0)
	export := f.Run("sessions", "export", "s1").Expect(0).Stdout
	f.Write("s1.jsonl", export)

	f.Run("sessions", "import", "s1.jsonl").Expect(2, "already exists")
	f.Pipe(export[:len(export)/2], "sessions", "import", "--id", "half").Expect(2)
	expect.Equal(t, f.Pipe(export, "-c", "other.yaml", "sessions", "import").Expect(0).Stdout, "s1\n", "the imported id")
	expect.Equal(t, f.Run("sessions", "fork", "s1", "early", "--steps", "1").Expect(0).Stdout, "early\n", "the fork's id")
	expect.Equal(t, f.show("early").Messages, 2, "the fork's messages")

	f.Run("run", "-s", "s1", "three").Expect(0)
	original := string(f.lastRequest().Body)
	f.Run("-c", "other.yaml", "run", "-s", "s1", "three").Expect(0)
	expect.Equal(t, string(f.lastRequest().Body), original, "the import's next request")
}
