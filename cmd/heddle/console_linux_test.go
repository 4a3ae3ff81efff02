package main

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/heddle/heddle/internal/testkit/expect"
)

func TestTheBrowsersOpenerIsNotGivenTheToken(t *testing.T) {
	dir := t.TempDir()
	opener := filepath.Join(dir, "xdg-open")
	if err := os.WriteFile(opener, []byte("#!/bin/sh\necho \"$@\" >\"$0.args\"\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", dir)
	t.Setenv("DISPLAY", ":0")
	console := consoleStart{inBrowser: true}
	console.open("http://127.0.0.1:1/#view=context&token=secret")
	var arguments []byte
	expect.Eventually(t, "the opener runs", func() bool {
		arguments, _ = os.ReadFile(opener + ".args")
		return len(arguments) > 0
	})
	path := strings.TrimSpace(string(arguments))
	expect.Equal(t, expect.Value(os.Stat(path))(t).Mode(), 0o600, "the file's mode")
	if page := string(expect.Value(os.ReadFile(path))(t)); !strings.Contains(page, `url=http://127.0.0.1:1/#view=context&amp;token=secret"`) {
		t.Errorf("the page is %s", page)
	}
	console.close()
	if _, err := os.Stat(path); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("the file is left: %v", err)
	}
}
