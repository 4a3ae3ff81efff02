package files

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/heddle/heddle/internal/hostpath"
)

// hiddenSet knows hidden files by path and by identity, which a hard link shares.
type hiddenSet struct {
	paths []string
	files []fs.FileInfo
}

// hiddenNow adds whatever the workspace's .env is a link to.
func (w *Workspace) hiddenNow() hiddenSet {
	set := hiddenSet{paths: w.hidden}
	for _, path := range append([]string{filepath.Join(w.dir, ".env")}, w.hidden...) {
		if info, err := os.Stat(path); err == nil {
			set.files = append(set.files, info)
		}
	}
	return set
}

// has takes a resolved path and its file, which may be nil.
func (s hiddenSet) has(path string, info fs.FileInfo) bool {
	return hostpath.Covered(path, s.paths) ||
		slices.ContainsFunc(s.files, func(file fs.FileInfo) bool { return os.SameFile(file, info) })
}

// isSecretName matches .env, .env.local, .env~, .envrc, prod.env and the like,
// but not the templates that projects commit.
func isSecretName(name string) bool {
	name = plainName(name)
	words := strings.FieldsFunc(name, func(r rune) bool { return strings.ContainsRune(".-_~", r) })
	if len(words) == 0 || slices.ContainsFunc(words, isTemplateWord) {
		return false
	}
	return name[0] == '.' && (words[0] == "env" || words[0] == "envrc") || strings.HasSuffix(name, ".env")
}

func isTemplateWord(word string) bool {
	return word == "example" || word == "sample" || word == "template" || word == "dist"
}

func isGitName(name string) bool { return plainName(name) == ".git" }

// plainName drops what some file systems ignore: case, a stream's name, and final dots and spaces.
func plainName(name string) string {
	name, _, _ = strings.Cut(name, ":")
	return strings.ToLower(strings.TrimRight(name, ". "))
}
