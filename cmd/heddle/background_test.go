package main

import (
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/testkit/apitest"
	"github.com/heddle/heddle/internal/testkit/expect"
)

// backgroundFixture has a model that calls repeatable, in the background, when it is told to go.
func backgroundFixture(t *testing.T, permission, arguments string) fixture {
	server := apitest.NewFunc(func(r *apitest.Request) apitest.Reply {
		switch last := r.Last().Text; {
		case last == "go":
			return apitest.Calling("repeatable", arguments)
		case strings.Contains(last, "did a"):
			return apitest.Text("it is done")
		case strings.Contains(last, "as bg_1"):
			return apitest.Text("it has begun")
		default:
			return apitest.Text("echo " + last)
		}
	})
	return newFixture(t, server, strings.Replace(effectTools(t), "idempotent: true", "idempotent: true, background: true, permission: "+permission, 1))
}

const gated = `{"name":"a","gate":"open"}`

func TestRunStaysForABackgroundCallAndTheRunThatItsResultStarts(t *testing.T) {
	f := backgroundFixture(t, "allow", gated)
	run := f.Start("run", "go")
	run.Await("it has begun")
	f.Write("open", "")
	out := run.Wait().Expect(0, "repeatable is in the background as bg_1", "← repeatable [bg_1]: did a")
	expect.Equal(t, out.Stdout, "it has begun\nit is done\n")
}

func TestEventsOfABackgroundCallComeOnceAndInOrder(t *testing.T) {
	f := backgroundFixture(t, "allow", `{"name":"a"}`)
	followed := f.Run("run", "-s", "s", "go", "--events").Expect(0).Stdout
	stored := strings.SplitAfterN(f.Run("sessions", "show", "s", "--events").Expect(0).Stdout, "\n", 2)[1]
	var withoutDeltas strings.Builder
	for line := range strings.Lines(followed) {
		if strings.Contains(line, `"seq":`) {
			withoutDeltas.WriteString(line)
		}
	}
	expect.Equal(t, withoutDeltas.String(), stored)
}

func TestAnInterruptedBackgroundCallIsNamedAndResumed(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows cannot send an interrupt")
	}
	f := backgroundFixture(t, "allow", gated)
	run := f.Start("run", "-s", "s", "go")
	run.Await("it has begun")
	run.Signal(os.Interrupt)
	run.Wait().Expect(130, "left unfinished: 1 background call (bg_1); go on with heddle resume -s s")
	f.Write("open", "")
	f.Run("resume", "-s", "s").Expect(0, "it is done")
}

func TestABackgroundCallThatWaitsIsListedAndApproved(t *testing.T) {
	f := backgroundFixture(t, "confirm", `{"name":"a"}`)
	f.Run("run", "-s", "s", "go").Expect(3, "repeatable [bg_1] needs approval", "--approve")
	result := resultOf(f.Run("run", "-s", "s", "hello", "--json").Expect(3))
	if result.StopReason != heddle.StopCompleted || result.Text != "echo hello" || len(result.Pending) != 1 {
		t.Fatalf("got %+v", result)
	}
	f.Run("sessions", "background", "s").Expect(0, "bg_1", "waiting", "repeatable a")
	f.Run("sessions", "list").Expect(0, "terminal, 1 in the background")
	expect.Equal(t, f.Run("resume", "-s", "s", "--approve", result.Pending[0].ID).Expect(0).Stdout, "it is done\n")
}

func TestABackgroundCallIsCancelledInAnotherProcess(t *testing.T) {
	f := backgroundFixture(t, "allow", gated)
	run := f.Start("run", "-s", "s", "go")
	run.Await("it has begun")
	f.Run("sessions", "cancel", "s", "bg_1", "bg_2").Expect(2, `no open background call "bg_2"`)
	f.Run("sessions", "cancel", "s", "bg_1").Expect(0, "cancelled bg_1")
	run.Wait().Expect(0, "repeatable [bg_1] is cancelled")
	f.Run("sessions", "delete", "s").Expect(0)
}

func TestChatGoesOnBesideABackgroundWait(t *testing.T) {
	f := backgroundFixture(t, "confirm", `{"name":"a"}`)
	out := f.Pipe("go\nyes\n/background\n/answer bg_1 y\n", "chat").Expect(0, "/answer bg_1 y, a or n", "bg_1 waiting: repeatable a")
	expect.Equal(t, out.Stdout, "it has begun\necho yes\nit is done\n")
	f.Pipe("go\n", "chat", "-s", "s").Expect(0, "left unfinished: 1 background call (bg_1)")
	f.Run("sessions", "delete", "s").Expect(1, "cancel its background calls with heddle sessions cancel s CALL")
	f.Pipe("/cancel bg_1\n", "chat", "-s", "s").Expect(0, "repeatable [bg_1] needs approval", "repeatable [bg_1] is cancelled")
}
