package files

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/internal/testkit/tooltest"
	"github.com/heddle/heddle/tool"
)

func edit(path, oldText, newText string) *tool.Call {
	return args{"path": path, "old_text": oldText, "new_text": newText}.Call()
}

func TestChangesKeepEncodingAndLineEnds(t *testing.T) {
	for name, test := range map[string]struct{ before, edited, written string }{
		"LF":      {"a\nb\nc", "x\ny\nc", "z\n"},
		"CRLF":    {"\ufeff0\r\na\r\nb\r\n", "\ufeff0\r\nx\r\ny\r\n", "\ufeffz\r\n"},
		"mixed":   {"0\r\n1\na\r\nb\n2\n", "0\r\n1\nx\ny\n2\n", "z\n"},
		"Latin-1": {"\xe9 a\nb", "\xe9 x\ny", "z\n"},
		"UTF-16":  {"\xff\xfea\x00\n\x00b\x00", "\xff\xfex\x00\n\x00y\x00", "\xff\xfez\x00\n\x00"},
	} {
		w := workspace(t, map[string]string{"f": test.before})
		tooltest.Run(t, w.Edit(), edit("f", "a\nb", "x\ny"))
		if got := tooltest.Content(w.dir, "f"); got != test.edited {
			t.Errorf("%s: the edit gave %q", name, got)
		}
		wantOutput(t, w.Write(), args{"path": "f", "content": "z\n"}, "Changed f.")
		if got := tooltest.Content(w.dir, "f"); got != test.written {
			t.Errorf("%s: the write gave %q", name, got)
		}
	}
}

func TestWriteMakesFoldersAndLeavesNothingElse(t *testing.T) {
	w := workspace(t, nil)
	wantOutput(t, w.Write(), args{"path": "a/b/c", "content": "x\r\n"}, "Created a/b/c.")
	tooltest.Fails(t, w.Write(), args{"path": "a/b"}.Call(), "is a folder")
	tooltest.Fails(t, w.Write(), args{"path": "new/"}.Call(), "names a folder")
	wantOutput(t, w.List(), args{"recursive": true}, "a/\na/b/\na/b/c\n")
	if got := tooltest.Content(w.dir, "a/b/c"); got != "x\r\n" {
		t.Errorf("got %q", got)
	}
}

func TestAnEditNeedsOneExactMatch(t *testing.T) {
	const text = "one\naaa\none\n"
	w := workspace(t, map[string]string{"f": text, "blob": "one\x00\x00\x00"})
	for oldText, want := range map[string]string{"one": "first on line 1 and last on line 3", "aa": "more than once", "One": "does not occur", "": "is empty"} {
		tooltest.Fails(t, w.Edit(), edit("f", oldText, "x"), want)
	}
	tooltest.Fails(t, w.Edit(), edit("blob", "one", "x"), "binary")
	tooltest.Fails(t, w.Edit(), edit("missing", "one", "x"), "does not exist")
	wantOutput(t, w.Read(), args{"path": "f"}, text)
}

func TestConcurrentEditsLoseNothing(t *testing.T) {
	w := workspace(t, map[string]string{"f": "01234567"})
	var edits sync.WaitGroup
	for digit := range 8 {
		edits.Go(func() {
			if _, err := w.Edit().Run(t.Context(), edit("f", fmt.Sprint(digit), "x")); err != nil {
				t.Error(err)
			}
		})
	}
	edits.Wait()
	wantOutput(t, w.Read(), args{"path": "f"}, "xxxxxxxx")
}

func TestPreviewShowsTheChangeAndMakesNone(t *testing.T) {
	w := workspace(t, map[string]string{"f": "a\r\nb\r\n", "blob": "\x00\x00\x00"})
	if got := w.Edit().Preview(t.Context(), edit("f", "b", "c")); got != "--- a/f\n+++ b/f\n@@ -1,2 +1,2 @@\n a\n-b\n+c\n" {
		t.Errorf("edit: %q", got)
	}
	if got := w.Edit().Preview(t.Context(), edit("f", "x\n", "y\n")); !strings.Contains(got, "does not occur") || !strings.HasSuffix(got, "-x\n+y\n") {
		t.Errorf("edit with no match: %q", got)
	}
	if got := w.Write().Preview(t.Context(), args{"path": "blob", "content": "x"}.Call()); !strings.Contains(got, "replaces 3 bytes") {
		t.Errorf("binary file: %q", got)
	}
	wantOutput(t, w.Read(), args{"path": "f"}, "a\nb\n")
}

func TestReadsRepeatAndWritesAsk(t *testing.T) {
	w := workspace(t, nil)
	for _, reader := range []tool.Tool{w.Read(), w.List(), w.Grep()} {
		if reader.Check() != nil || !reader.Idempotent || reader.Policy != nil {
			t.Errorf("%s: %+v", reader.Name, reader)
		}
	}
	allowed, err := New(Options{Workspace: w.dir, WritePolicy: tool.Always(tool.Allow)})
	expect.NoError(t, err)
	for w, want := range map[*Workspace]tool.Permission{w: tool.Confirm, allowed: tool.Allow} {
		for _, writer := range w.Tools()[3:] {
			if got, err := writer.Policy(t.Context(), args{"path": "f"}.Call()); got != want || err != nil || writer.Idempotent {
				t.Errorf("%s: %s, %v; want %s", writer.Name, got, err, want)
			}
		}
	}
}
