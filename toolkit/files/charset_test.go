package files

import (
	"strings"
	"testing"

	"github.com/heddle/heddle/internal/testkit/tooltest"
)

var legacyFiles = map[string]struct{ stored, text string }{
	"cp1252":       {"caf\xe9 \x80", "café €"},
	"windows-1251": {"\xec\xe8\xf0", "мир"},
	"Shift_JIS":    {"\x95\x5c\x8e\xa6", "表示"},
	"gbk":          {"\xd6\xd0\xce\xc4", "中文"},
}

func TestAFileThatIsNotUTF8IsNamedAndReadOnRequest(t *testing.T) {
	for encoding, file := range legacyFiles {
		w := workspace(t, map[string]string{"f": strings.Repeat("ascii\r\n", 2000) + file.stored, "marked": "\ufeffé"})
		if got := tooltest.Run(t, w.Read(), args{"path": "f", "start_line": 2001}.Call()); !strings.HasPrefix(got, "[The file is not UTF-8") || got != printable(got) {
			t.Errorf("%s: read %q", encoding, got)
		}
		for _, path := range []string{"f", "."} {
			if got := tooltest.Run(t, w.Grep(), args{"pattern": file.text, "path": path}.Call()); !strings.Contains(got, "[Not UTF-8, so matches may be missing: f. ") {
				t.Errorf("%s: found %q", encoding, got)
			}
		}
		wantOutput(t, w.Read(), args{"path": "f", "start_line": 2000, "encoding": encoding}, "ascii\n"+file.text)
		wantOutput(t, w.Grep(), args{"pattern": file.text, "encoding": encoding}, "f:2001:"+file.text+"\n")
		wantOutput(t, w.Read(), args{"path": "marked", "encoding": encoding}, "é")
	}

	w := workspace(t, map[string]string{"wide": "\x2d\x4e\n\x00", "latin": "caf\xe9", "sound": "a \ufffd"})
	tooltest.Fails(t, w.Read(), args{"path": "wide"}.Call(), "utf-16le")
	wantOutput(t, w.Read(), args{"path": "wide", "encoding": "utf-16le"}, "中\n")
	wantOutput(t, w.Read(), args{"path": "sound", "encoding": "utf-8"}, "a \ufffd")
	if got := tooltest.Run(t, w.Read(), args{"path": "latin", "encoding": "shift_jis"}.Call()); !strings.HasPrefix(got, "[The file is not shift_jis") {
		t.Errorf("with the wrong encoding: %q", got)
	}
	tooltest.Fails(t, w.Read(), args{"path": "latin", "encoding": "ansi"}.Call(), `"ansi" is unknown`)
	tooltest.Fails(t, w.Grep(), args{"pattern": "a", "encoding": "ansi"}.Call(), `"ansi" is unknown`)
}

func TestAChangeKeepsANamedEncoding(t *testing.T) {
	for encoding, file := range legacyFiles {
		w := workspace(t, map[string]string{"f": "a\r\n" + file.stored + "\r\n"})
		call := args{"path": "f", "old_text": file.text, "new_text": file.text + "\n" + file.text, "encoding": encoding}.Call()
		if got := w.Edit().Preview(t.Context(), call); !strings.Contains(got, "saved as "+encoding) || !strings.Contains(got, "\n+"+file.text) {
			t.Errorf("%s: the preview is %q", encoding, got)
		}
		tooltest.Run(t, w.Edit(), call)
		tooltest.Run(t, w.Write(), args{"path": "new", "content": file.text, "encoding": encoding}.Call())
		edited, written := tooltest.Content(w.dir, "f"), tooltest.Content(w.dir, "new")
		if edited != "a\r\n"+file.stored+"\r\n"+file.stored+"\r\n" || written != file.stored {
			t.Errorf("%s: the edit gave %q, and the write %q", encoding, edited, written)
		}
	}
}

func TestAChangeThatWouldDamageAFileIsRefused(t *testing.T) {
	content := map[string]string{"latin": "tea caf\xe9", "japanese": "\x95\x5c", "modern": "tea café"}
	w := workspace(t, content)
	for _, test := range []struct{ path, oldText, newText, encoding, want string }{
		{"latin", "tea", "thé", "", "not UTF-8"},
		{"latin", "caf\ufffd", "x", "", "not UTF-8"},
		{"japanese", `\`, "/", "", "not UTF-8"},
		{"latin", "tea", "茶", "cp1252", "no character '茶'"},
		{"latin", "tea", "x", "shift_jis", "would not keep"},
		{"modern", "tea", "thé", "cp1252", "the file is UTF-8"},
	} {
		tooltest.Fails(t, w.Edit(), args{"path": test.path, "old_text": test.oldText, "new_text": test.newText, "encoding": test.encoding}.Call(), test.want)
	}
	tooltest.Fails(t, w.Write(), args{"path": "latin", "content": "milk caf\ufffd"}.Call(), "not UTF-8")
	for name, want := range content {
		if got := tooltest.Content(w.dir, name); got != want {
			t.Errorf("%s became %q", name, got)
		}
	}
	if got := tooltest.Run(t, w.Write(), args{"path": "latin", "content": "café"}.Call()); !strings.Contains(got, "was not UTF-8, and now is") {
		t.Errorf("a write that changes the encoding says %q", got)
	}
}
