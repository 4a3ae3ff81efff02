package main

import (
	"strings"
	"testing"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/api"
	"github.com/heddle/heddle/internal/testkit/apitest"
	"github.com/heddle/heddle/internal/testkit/bintest"
	"github.com/heddle/heddle/internal/testkit/expect"
)

func (f fixture) said(session string) string {
	var texts []string
	for _, m := range f.show(session).History {
		texts = append(texts, m.Text())
	}
	return strings.Join(texts, ", ")
}

func TestEditRegenerateRewindAndSwitch(t *testing.T) {
	f := newFixture(t, echo(), "")
	f.Pipe("one\ntwo\n", "chat", "-s", "s1").Expect(0)
	out := f.Run("sessions", "edit", "s1", "make it", "three").Expect(0, "rewound to message 1")
	expect.Equal(t, out.Stdout, "echo make it three\n")
	shown := f.Run("sessions", "show", "s1").Expect(0, "· message 0\n> one", "· message 4\n> make it three", "sessions branches s1")
	expect.Equal(t, strings.Contains(shown.Stdout, "two"), false, shown.Stdout)

	result := bintest.JSON[api.Result](f.Run("sessions", "regenerate", "--continue", "--message", "0", "--json").Expect(0))
	expect.Equal(t, []any{result.Text, result.Rewound.Last}, []any{"echo one", 0})
	f.Run("sessions", "branches", "s1").Expect(0, "echo two", "echo make it three", "yes")
	f.Run("sessions", "switch", "s1", "3").Expect(0, "rewound to message 3")
	f.Run("sessions", "switch", "s1", "two").Expect(2, "a branch's number")
	f.Run("sessions", "fork", "s1", "copy", "--before", "2").Expect(0)
	f.Run("sessions", "show", "copy").Expect(0, "forked from")
	expect.Equal(t, []string{f.said("s1"), f.said("copy")}, []string{"one, echo one, two, echo two", "one, echo one"})

	expect.Equal(t, bintest.JSON[heddle.Rewound](f.Run("sessions", "rewind", "s1", "--json").Expect(0)).Last, 1)
	f.Run("sessions", "rewind", "s1", "--before", "99").Expect(2, "no message 99")
}

func TestUndoAndRetryInChat(t *testing.T) {
	f := newFixture(t, apitest.New(apitest.Text("A"), apitest.Text("B"), apitest.Text("C"), apitest.Text("D")), "")
	out := f.Pipe("/undo\none\ntwo\n/retry\n/undo\nthree\n", "chat", "-s", "s1").Expect(0, "no prompt to go back to", "rewound to message 1")
	expect.Equal(t, []string{out.Stdout, f.said("s1")}, []string{"A\nB\nC\nD\n", "one, A, three, D"})
}

func TestRenamingLeavesARunToItsOwnProcess(t *testing.T) {
	hold := make(chan struct{})
	f := newFixture(t, apitest.New(apitest.Reply{Text: "Let me think about that.", Hold: hold}), "")
	running := f.Start("run", "-s", "s1", "go")
	running.Await("Let me")
	f.Run("sessions", "rename", "s1", "A long thought").Expect(0)
	expect.Eventually(t, "the title", func() bool { return f.show("s1").Title == "A long thought" })
	f.Run("sessions", "rewind", "s1").Expect(1, "running")
	close(hold)
	expect.Equal(t, running.Wait().Expect(0).Stdout, "Let me think about that.\n")
	f.Run("sessions", "rename", "--continue", "Done").Expect(0)
	f.Run("sessions", "list").Expect(0, "Done")
}
