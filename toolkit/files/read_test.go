package files

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/internal/testkit/tooltest"
	"github.com/heddle/heddle/tool"
)

type args = tooltest.Args

func workspace(t *testing.T, content map[string]string) *Workspace {
	t.Helper()
	w, err := New(Options{Workspace: tooltest.Folder(t, content)})
	expect.NoError(t, err)
	return w
}

func wantOutput(t *testing.T, under tool.Tool, in args, want string) {
	t.Helper()
	if got := tooltest.Run(t, under, in.Call()); got != want {
		t.Errorf("%s %v: got %.300q, want %.300q", under.Name, in, got, want)
	}
}

func TestRead(t *testing.T) {
	w := workspace(t, map[string]string{
		"a.txt": "one\ntwo\nthree", "empty": "", "dos": "\ufeffa\r\nb\r\n", "wide": "\xff\xfea\x00\r\x00\n\x00",
		"dir/binary": "\x7fELF\x02\x01\x00\x00\x00\x00", "huge.png": "\x89PNG\r\n\x1a\n" + strings.Repeat("x", maxImageBytes),
	})
	for path, want := range map[string]string{
		"a.txt": "one\ntwo\nthree", filepath.Join(w.dir, "a.txt"): "one\ntwo\nthree",
		"empty": "[The file is empty.]", "dos": "a\nb\n", "wide": "a\n",
	} {
		wantOutput(t, w.Read(), args{"path": path}, want)
	}
	wantOutput(t, w.Read(), args{"path": "a.txt", "start_line": 2, "end_line": 2}, "two\n")
	wantOutput(t, w.Read(), args{"path": "a.txt", "start_line": 3, "end_line": 9}, "three")
	for want, in := range map[string]args{
		"does not exist": {"path": "b.txt"}, "is a folder": {"path": "dir"}, "binary file": {"path": "dir/binary"},
		"past the last line, 3": {"path": "a.txt", "start_line": 4}, "negative": {"path": "a.txt", "end_line": -1},
		"before start_line": {"path": "a.txt", "start_line": 2, "end_line": 1}, "image is over": {"path": "huge.png"},
	} {
		tooltest.Fails(t, w.Read(), in.Call(), want)
	}
}

func TestReadKnowsAnImageByItsContent(t *testing.T) {
	const png = "\x89PNG\r\n\x1a\n\x00\x00\x00\rIHDR"
	result, err := workspace(t, map[string]string{"photo.jpg": png}).Read().Run(t.Context(), args{"path": "photo.jpg"}.Call())
	expect.NoError(t, err)
	if image := result.Content[0].Image; image == nil || image.MediaType != "image/png" || string(image.Data) != png {
		t.Errorf("got %+v", result.Content[0])
	}
}

func TestFollowingTheNoticesReadsTheWholeFile(t *testing.T) {
	want := strings.Repeat("short\n", 4500) + strings.Repeat("长", 60000) + "\n" + strings.Repeat(strings.Repeat("w", 999)+"\n", 100)
	read := workspace(t, map[string]string{"big": want}).Read()
	var got strings.Builder
	for line, skip := 1, 0; ; {
		text, notice, more := strings.Cut(tooltest.Run(t, read, args{"path": "big", "start_line": line, "skip_bytes": skip}.Call()), "[Line")
		_, notice, _ = strings.Cut(notice, "Continue with ")
		skip = 0
		if found, _ := fmt.Sscanf(notice, "start_line=%d and skip_bytes=%d", &line, &skip); found == 2 {
			text = strings.TrimSuffix(text, "\n")
		}
		if len(text) > maxResultBytes || strings.Count(text, "\n") > maxReadLines || got.Len() > len(want) {
			t.Fatalf("a part of %d bytes, after %d", len(text), got.Len())
		}
		if got.WriteString(text); !more {
			break
		}
	}
	if got.String() != want {
		t.Errorf("got %d bytes, want %d", got.Len(), len(want))
	}
}

func TestListAndGrep(t *testing.T) {
	w := workspace(t, map[string]string{
		"a.go": "x\r\nNeedle\r\n", "src/b.go": "needle", "src/deep/c.ts": "needle", "blob": "needle\x00\x00\x00",
		".git/config": "needle", "min.js": strings.Repeat("é", 5000) + "pin" + strings.Repeat("é", 5000),
	})
	wantOutput(t, w.List(), args{}, "a.go\nblob\nmin.js\nsrc/\n")
	wantOutput(t, w.List(), args{"path": "src", "recursive": true}, "src/b.go\nsrc/deep/\nsrc/deep/c.ts\n")
	wantOutput(t, w.List(), args{"glob": "*.go"}, "a.go\nsrc/b.go\n")
	wantOutput(t, w.List(), args{"path": "src", "glob": "deep/*.{ts,js}"}, "src/deep/c.ts\n")
	wantOutput(t, w.List(), args{"glob": "*.rs"}, "[No files.]\n")
	wantOutput(t, w.Grep(), args{"pattern": "needle"}, "src/b.go:1:needle\nsrc/deep/c.ts:1:needle\n")
	wantOutput(t, w.Grep(), args{"pattern": "^needle$", "ignore_case": true, "glob": "*.go"}, "a.go:2:Needle\nsrc/b.go:1:needle\n")
	wantOutput(t, w.Grep(), args{"pattern": "needle", "path": "a.go"}, "[No matches.]\n")
	wantOutput(t, w.Grep(), args{"pattern": "pin"}, "min.js:1:…"+strings.Repeat("é", 50)+"pin"+strings.Repeat("é", 148)+"…\n")
	tooltest.Fails(t, w.Grep(), args{"pattern": "f("}.Call(), "missing closing )")
	tooltest.Fails(t, w.Grep(), args{"pattern": "n", "path": "blob"}.Call(), "binary file")
	tooltest.Fails(t, w.List(), args{"glob": "["}.Call(), "not a valid glob")
	tooltest.Fails(t, w.List(), args{"path": "nowhere"}.Call(), "does not exist")
}

func TestResultsComeInPages(t *testing.T) {
	grep := workspace(t, map[string]string{"a": strings.Repeat("x\n", maxMatches), "b": "x"}).Grep()
	if got := tooltest.Run(t, grep, args{"pattern": "x"}.Call()); !strings.HasSuffix(got, "a:200:x\n[There is more. Narrow the request, or continue with offset=200.]\n") {
		t.Errorf("got %q", got)
	}
	wantOutput(t, grep, args{"pattern": "x", "offset": 200}, "b:1:x\n")
	wantOutput(t, grep, args{"pattern": "x", "offset": 300}, "[The offset is past the end: there are 201 results.]\n")
}

func TestGitignore(t *testing.T) {
	w := workspace(t, map[string]string{
		".gitignore": "# built\r\nbuild/\r\n*.log\r\n!keep.log\r\n/top\r\nout/**\r\n!out/kept\r\n", "src/.gitignore": "/local\n",
		"build/a": "hit", "a.log": "hit", "keep.log": "hit", "top": "hit", "local": "hit", "out/a": "hit", "out/kept": "hit",
		"src/top": "hit", "src/local": "hit", "src/build": "hit", "src/b.log": "hit",
	})
	const notice = "[Paths in .gitignore were left out. Set include_ignored to see them.]\n"
	wantOutput(t, w.Grep(), args{"pattern": "hit"}, "keep.log:1:hit\nlocal:1:hit\nout/kept:1:hit\nsrc/build:1:hit\nsrc/top:1:hit\n"+notice)
	wantOutput(t, w.Grep(), args{"pattern": "hit", "path": "src"}, "src/build:1:hit\nsrc/top:1:hit\n"+notice)
	wantOutput(t, w.Grep(), args{"pattern": "hit", "path": "build"}, "build/a:1:hit\n")
	wantOutput(t, w.List(), args{"glob": "*.log", "include_ignored": true}, "a.log\nkeep.log\nsrc/b.log\n")
}
