package files

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"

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
