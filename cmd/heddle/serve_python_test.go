package main

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/heddle/heddle/internal/testkit/apitest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/internal/testkit/testenv"
)

func TestServeToThePythonExample(t *testing.T) {
	python := testenv.Program(t, "python3")
	model := apitest.New(apitest.Calling("read_open_file", "{}"), apitest.Text("It is about looms."))
	f := newFixture(t, model, "")
	f.Write("notes.txt", "Warp and weft.")
	s := f.serve(t)
	editor := func(token string) *exec.Cmd {
		cmd := exec.Command(python, "../../examples/python/editor.py", filepath.Join(f.Dir, "notes.txt"), "What is this about?")
		cmd.Env = append([]string{"HEDDLE_URL=" + s.HTTP, "HEDDLE_TOKEN=" + token}, f.Env...)
		return cmd
	}
	f.Launch(editor(s.Token)).Wait().Expect(0, "It is about looms.", `state: {"read": "notes.txt"}`)
	expect.Equal(t, strings.Contains(string(model.Requests()[0].Body), "The open file is notes.txt."), true, "the context is in the first request")
	expect.Equal(t, strings.Contains(string(f.lastRequest().Body), "Warp and weft."), true, "the tool's result is in the last")
	f.Launch(editor("wrong")).Wait().Expect(1, "unauthorized: the token is wrong")
}
