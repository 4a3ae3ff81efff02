package dotenv

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"github.com/heddle/heddle/internal/text/textfile"
)

const sample = `# a comment
PLAIN=first
export EXPORTED=yes
export=a name
  SPACED  =  two words   # a comment
DOLLAR=pa$SWORD1${HOME}
HASH=#a#b
EMPTY=
COMMENTED= # nothing
BASE64=YQ==
APOSTROPHE=it's
DOUBLE="a \"b\" # c\n\\n \d $X \$Y" # a comment
SINGLE=' a\n"$b" '
FOLDER="C:\new\tools\"
PEM="-----BEGIN KEY-----
MIIB+a/b==

# not a comment
-----END KEY-----"
TEXT=café 中文
PLAIN=last`

var sampleValues = map[string]string{
	"PLAIN": "last", "EXPORTED": "yes", "export": "a name", "SPACED": "two words", "DOLLAR": "pa$SWORD1${HOME}",
	"HASH": "#a#b", "EMPTY": "", "COMMENTED": "", "BASE64": "YQ==", "APOSTROPHE": "it's",
	"DOUBLE": "a \"b\" # c\n\\n \\d $X $Y", "SINGLE": ` a\n"$b" `, "FOLDER": `C:\new\tools\`, "TEXT": "café 中文",
	"PEM": "-----BEGIN KEY-----\nMIIB+a/b==\n\n# not a comment\n-----END KEY-----",
}

func save(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), ".env")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	for _, enc := range []encoding.Encoding{
		unicode.UTF8, unicode.UTF8BOM,
		unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM),
	} {
		for _, lineEnd := range []string{"\n", "\r\n"} {
			content, err := enc.NewEncoder().String(strings.ReplaceAll(sample, "\n", lineEnd))
			if err != nil {
				t.Fatal(err)
			}
			if got, err := Load(save(t, content)); err != nil || !maps.Equal(got, sampleValues) {
				t.Errorf("%v, %q: got %q, %v", enc, lineEnd, got, err)
			}
		}
	}
}

func TestErrorsGiveTheLineAndNoSecret(t *testing.T) {
	for content, line := range map[string]int{
		"A=1\nhunter2\n":                     2,
		"A='1\n2'\n\nB: hunter2\n":           4,
		"A=1\nB=\"hunter2\nC=3\n":            2,
		"A=\"hunter2\nB=\"2\"\n":             1,
		"A='hunter2'hunter2":                 1,
		"A=\"hunter2\\":                      1,
		"A=“hunter2”":                        1,
		"=hunter2":                           1,
		"A=1\nB=hunter2\xe9":                 2,
		"KEY=-----BEGIN\nhunter2+a==\n--END": 2,
	} {
		path := save(t, content)
		got, err := Load(path)
		if got != nil || err == nil {
			t.Errorf("%q: got %q, %v", content, got, err)
			continue
		}
		if message := err.Error(); !strings.HasPrefix(message, fmt.Sprintf("%s: line %d: ", path, line)) || strings.Contains(message, "hunter") {
			t.Errorf("%q: got %q, want line %d", content, message, line)
		}
	}
}

func TestNoFileIsNoVariables(t *testing.T) {
	dir := t.TempDir()
	for _, path := range []string{filepath.Join(dir, ".env"), dir} {
		if got, err := Load(path); got != nil || err != nil {
			t.Errorf("%s: got %v, %v", path, got, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(sample)
	f.Add("A=\"x\\")
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`)
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := parse(text); err != nil {
			if bad, ok := errors.AsType[*textfile.Error](err); !ok || bad.Line > 1+strings.Count(text, "\n") {
				t.Errorf("%q: %v", text, err)
			}
		}
		if got, err := parse(`A="` + quote.Replace(text) + `"`); err != nil || got["A"] != text {
			t.Errorf("%q in quotes gave %q, %v", text, got, err)
		}
	})
}
