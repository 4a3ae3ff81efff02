// Package hostpath finds where paths lead, so that tools can compare them.
package hostpath

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

const maxLinks = 40

// sidecars end the names of the files that the SQLite store keeps beside its own.
var sidecars = []string{"-wal", "-shm", "-journal", "-lock"}

// Resolve returns the absolute path that name leads to, with no symlink in it.
// The file need not exist: a dangling link gives the path that it would create.
func Resolve(name string) (string, error) {
	path, err := filepath.Abs(name)
	if err != nil {
		return "", err
	}
	missing := ""
	for links := 0; links < maxLinks; {
		switch existing, err := filepath.EvalSymlinks(path); {
		case err == nil:
			return filepath.Join(existing, missing), nil
		case errors.Is(err, syscall.ENAMETOOLONG): // it may exist all the same, and be a link
			return "", syscall.ENAMETOOLONG
		}
		dir := filepath.Dir(path)
		target, err := os.Readlink(path)
		switch {
		case dir == path:
			return filepath.Join(path, missing), nil
		case err != nil:
			path, missing = dir, filepath.Join(filepath.Base(path), missing)
			continue
		case !filepath.IsAbs(target):
			if dir, err = filepath.EvalSymlinks(dir); err != nil {
				return "", err
			}
			target = filepath.Join(dir, target)
		}
		path = filepath.Clean(target)
		links++
	}
	return "", fmt.Errorf("%s: too many levels of symbolic links", name)
}

// ResolveAll resolves each name but the empty one.
func ResolveAll(names []string) ([]string, error) {
	var paths []string
	for _, name := range names {
		if name == "" {
			continue
		}
		path, err := Resolve(name)
		if err != nil {
			return nil, err
		}
		paths = append(paths, path)
	}
	return paths, nil
}

// Workspace resolves a folder that must exist and must not lie in a hidden one.
func Workspace(name string, hidden []string) (string, error) {
	path, err := Resolve(name)
	if err != nil {
		return "", fmt.Errorf("workspace: %w", err)
	}
	switch info, err := os.Stat(path); {
	case err != nil:
		return "", fmt.Errorf("workspace: %w", err)
	case !info.IsDir():
		return "", fmt.Errorf("the workspace %s is not a folder", path)
	case Covered(path, hidden):
		return "", fmt.Errorf("the workspace %s lies in a hidden folder, such as the session store's", path)
	}
	return path, nil
}

// Within reports whether path is dir or lies under it. Both must be resolved.
func Within(path, dir string) bool {
	const separator = string(filepath.Separator)
	return path == dir || strings.HasPrefix(path, strings.TrimSuffix(dir, separator)+separator)
}

// Covered reports whether path is within one of the guarded paths, or is a
// sidecar of one. It ignores letter case, as some file systems do.
func Covered(path string, guarded []string) bool {
	path = strings.ToLower(path)
	for _, guard := range guarded {
		guard = strings.ToLower(guard)
		suffix, beside := strings.CutPrefix(path, guard)
		if Within(path, guard) || beside && slices.Contains(sidecars, suffix) {
			return true
		}
	}
	return false
}
