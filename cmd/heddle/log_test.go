package main

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/heddle/heddle/internal/testkit/expect"
)

func TestAWarningStartsALineOfItsOwn(t *testing.T) {
	create := func() *os.File {
		file, err := os.Create(filepath.Join(t.TempDir(), "out"))
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { file.Close() })
		return file
	}
	stdout := create()
	for stderr, want := range map[*os.File]string{stdout: "a reply\nwarning: hm\n", create(): "warning: hm\n"} {
		_ = stdout.Truncate(0)
		_, _ = stdout.Seek(0, 0)
		a := &app{stdout: &output{file: stdout}, stderr: &output{file: stderr}}
		fmt.Fprint(a.stdout, "a reply")
		a.warnf("hm")
		got, _ := os.ReadFile(stderr.Name())
		expect.Equal(t, string(got), want, "stderr")
	}
}
