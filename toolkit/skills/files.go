package skills

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/heddle/heddle/internal/hostpath"
	"github.com/heddle/heddle/internal/text/textfile"
)

const (
	maxFileBytes   = 1 << 20
	maxListedFiles = 100
)

// readInside returns the text of a file that is inside the folder, and neither hidden nor secret.
func readInside(folder, name string) (string, error) {
	name = path.Clean(filepath.ToSlash(name))
	if !filepath.IsLocal(name) {
		return "", errors.New("the path must be relative and stay inside the skill's folder")
	}
	if slices.ContainsFunc(strings.Split(name, "/"), hidden) {
		return "", errors.New("hidden files cannot be read")
	}
	if secret(folder, name) {
		return "", errors.New("the file may hold secrets, so it cannot be read")
	}
	root, err := os.OpenRoot(folder)
	if err != nil {
		return "", withoutPath(err)
	}
	defer root.Close()
	switch info, err := root.Stat(name); {
	case err != nil:
		return "", withoutPath(err)
	case !info.Mode().IsRegular():
		return "", errors.New("it is not a regular file")
	case info.Size() > maxFileBytes:
		return "", fmt.Errorf("the file is larger than %d bytes", maxFileBytes)
	}
	data, err := root.ReadFile(name)
	if err != nil {
		return "", withoutPath(err)
	}
	return textfile.Decode(data)
}

// otherFiles lists what can be listed of a skill's folder.
func otherFiles(folder string) (names []string) {
	_ = fs.WalkDir(os.DirFS(folder), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || name == "." || strings.EqualFold(name, skillFile):
		case entry.IsDir() && (hidden(entry.Name()) || entry.Name() == "node_modules"):
			return fs.SkipDir
		case entry.IsDir() || hidden(entry.Name()) || secret(folder, name):
		case len(names) == maxListedFiles:
			names = append(names, "(and more)")
			return fs.SkipAll
		default:
			names = append(names, name)
		}
		return nil
	})
	return names
}

func hidden(name string) bool { return name != "." && strings.HasPrefix(name, ".") }

// secret goes by a file's own name and, if it is a link, by its target's.
func secret(folder, name string) bool {
	target, _ := filepath.EvalSymlinks(filepath.Join(folder, name)) // a broken link holds nothing
	return hostpath.IsSecretName(path.Base(name)) || hostpath.IsSecretName(filepath.Base(target))
}

// withoutPath is for errors whose reader is told the path anyway.
func withoutPath(err error) error {
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return failure.Err
	}
	return err
}
