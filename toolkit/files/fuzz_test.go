package files

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

// A last line that names a file, with every special character escaped, has the last word on it.
func FuzzIgnoreRules(f *testing.F) {
	f.Add("# logs\n*.log\n!keep.log\n/build/\r\ndocs/**\n[a-\n", "keep.log")
	f.Add("**/a/**/b\n{x,y}\n\\#z", "[x]*.go")
	f.Add("", "{x}")
	f.Add("", "space ")
	root, err := os.OpenRoot(f.TempDir())
	if err != nil {
		f.Fatal(err)
	}
	defer root.Close()
	w := &walk{target: &target{root: root}, recursive: true}
	printable, special := regexp.MustCompile(`^[ -.0-~]+$`), regexp.MustCompile(`\W`)
	f.Fuzz(func(t *testing.T, text, name string) {
		if _, _, err := decode([]byte(text)); err != nil || !printable.MatchString(name) || strings.Contains(text, "\x00") {
			t.Skip()
		}
		ignores := func(lines string) bool {
			if err := root.WriteFile(".gitignore", []byte(lines), 0o600); err != nil {
				t.Fatal(err)
			}
			return w.withRulesOf(".", nil).ignore(name, false)
		}
		pattern, before := special.ReplaceAllString(name, `\$0`), ignores(text)
		if !ignores(text+"\n"+pattern) || ignores("*\n"+text+"\n!/"+pattern) {
			t.Fatalf("%q does not decide on %q", pattern, name)
		}
		if ignores(text+"\n"+pattern+"/\n#"+pattern) != before {
			t.Fatalf("a comment or a rule for folders decides on the file %q", name)
		}
	})
}
