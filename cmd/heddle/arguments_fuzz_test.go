package main

import (
	"runtime"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"mvdan.cc/sh/v3/shell"

	"github.com/heddle/heddle/tool"
)

func FuzzAnAnswerReachesItsWaitUnchanged(f *testing.F) {
	f.Add("w1", `a=b, "c"`, "w2")
	f.Add("w1", "", "w1")
	f.Add("w1", `{"a": 1}`, "")
	f.Fuzz(func(t *testing.T, id, text, other string) {
		if strings.Contains(id+other, "=") || !utf8.ValidString(text) {
			t.Skip()
		}
		verdicts, err := parseVerdicts(nil, []string{other + "=" + text}, []string{id + "=" + text})
		if (err != nil) != (id == other) {
			t.Fatalf("answers to %q and %q gave %v", id, other, err)
		}
		if err != nil {
			return
		}
		rejection, answer := verdicts[0], verdicts[1]
		if rejection.id != other || rejection.answer.Decision != tool.Reject || rejection.answer.Error != text ||
			answer.id != id || answer.answer.Decision != "" || answer.answer.Text() != text {
			t.Fatalf("got %+v", verdicts)
		}
	})
}

func FuzzAShellReadsAQuotedWordBack(f *testing.F) {
	for _, word := range []string{"", "a=b", "it's $HOME", "~/my 项目/*", "a\nb\\"} {
		f.Add(word)
	}
	f.Fuzz(func(t *testing.T, word string) {
		// The shell's parser reads neither these nor PowerShell.
		if !utf8.ValidString(word) || strings.ContainsAny(word, "\x00\r") || runtime.GOOS == "windows" {
			t.Skip()
		}
		got, err := shell.Fields("heddle "+quote(word), func(string) string { return "expanded" })
		if err != nil || !slices.Equal(got, []string{"heddle", word}) {
			t.Fatalf("%s reads as %q, %v", quote(word), got, err)
		}
	})
}
