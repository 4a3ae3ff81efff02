package textfile

import (
	"bytes"
	"errors"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
)

func TestEverySavedFormReadsTheSame(t *testing.T) {
	encodings := []encoding.Encoding{
		unicode.UTF8, unicode.UTF8BOM,
		unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM),
		unicode.UTF16(unicode.BigEndian, unicode.UseBOM), unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM),
	}
	for _, want := range []string{"", "A=1", "a: café 🙂 \ufffd\n\nb: 2\n", "# 一开始一言一语都是中文的\n"} {
		for _, enc := range encodings {
			for _, lineEnd := range []string{"\n", "\r\n", "\r"} {
				data, err := enc.NewEncoder().Bytes([]byte(strings.ReplaceAll(want, "\n", lineEnd)))
				if err != nil {
					t.Fatal(err)
				}
				if got, err := Decode(data); got != want || err != nil {
					t.Errorf("%v, %q: got %q, %v; want %q", enc, lineEnd, got, err, want)
				}
			}
		}
	}
}

func TestOtherEncodingsAreRefusedWithTheLine(t *testing.T) {
	for name, test := range map[string]struct {
		data string
		line int
	}{
		"Latin-1":         {"a\r\nb\rcaf\xe9\n", 3},
		"GBK":             {"a\n\xd6\xd0\xce\xc4", 2},
		"UTF-32":          {"\xff\xfe\x00\x00a\x00\x00\x00", 1},
		"stray NUL":       {"A=12345\nB=6\x00789\n", 2},
		"appended UTF-16": {"AB=12\nK\x00E\x00Y\x00=\x00s\x00k\x00\r\x00\n\x00", 2}, // by ">>" in PowerShell
		"cut UTF-16":      {"\xff\xfea\x00\n\x00b", 2},
		"half of a pair":  {"\xff\xfea\x00\n\x00\x3d\xd8b\x00", 2},
	} {
		_, err := Decode([]byte(test.data))
		if bad, ok := errors.AsType[*Error](err); !ok || bad.Line != test.line {
			t.Errorf("%s: got %v, want an error on line %d", name, err, test.line)
		}
	}
}

func TestRead(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "a.txt")
	if _, err := Read(path, 4); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("missing file: %v", err)
	}
	if err := os.WriteFile(path, []byte("ab\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, limit := range []int64{4, math.MaxInt64} {
		if got, err := Read(path, limit); got != "ab\n" || err != nil {
			t.Errorf("limit %d: %q, %v", limit, got, err)
		}
	}
	if _, err := Read(path, 3); !errors.Is(err, ErrTooLarge) {
		t.Errorf("over the limit: %v", err)
	}
	if _, err := Read(dir, 4); err == nil || !strings.Contains(err.Error(), "is a folder") {
		t.Errorf("folder: %v", err)
	}
}

func FuzzEncodeUndoesDecode(f *testing.F) {
	for _, seed := range []string{"a\r\n", "\xef\xbb\xbfa", "\xff\xfe\x3d\xd8\x42\xde", "\x00a\x00\n"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		enc := Detect(data)
		if text, err := enc.Decode(data); err == nil && (!utf8.ValidString(text) || !bytes.Equal(enc.Encode(text), data)) {
			t.Errorf("%q became %q, then %q", data, text, enc.Encode(text))
		}
	})
}
