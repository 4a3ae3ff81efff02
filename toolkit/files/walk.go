package files

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/heddle/heddle/internal/hostpath"
)

// walk visits what a model may see under a target, in name order. It follows no symlink.
type walk struct {
	*target
	// recursive enters folders, but not .git.
	recursive bool
	// includeIgnored keeps what .gitignore names, which a recursive walk leaves out.
	includeIgnored bool
	// glob matches a name or, if it has a slash, a path from the target or the workspace.
	glob string
	// visit may end the walk with [fs.SkipAll].
	visit func(path string, info fs.FileInfo) error

	ignored, unreadable int
}

func (w *walk) run(ctx context.Context) error {
	if w.glob = strings.TrimPrefix(w.glob, "./"); !doublestar.ValidatePattern(w.glob) {
		return fmt.Errorf("%q is not a valid glob", w.glob)
	}
	info, err := w.root.Stat(w.path)
	switch {
	case err != nil:
	case info.IsDir():
		err = w.folder(ctx, w.path, w.rulesAbove(w.path))
	default:
		err = w.visit(w.path, info)
	}
	if err != nil && !errors.Is(err, fs.SkipAll) {
		return explain(w.path, err)
	}
	return nil
}

func (w *walk) folder(ctx context.Context, dir string, rules ignoreRules) error {
	entries, err := fs.ReadDir(w.root.FS(), dir)
	if err != nil {
		if dir == w.path {
			return err
		}
		w.unreadable++
	}
	rules = w.withRulesOf(dir, rules)
	for _, entry := range entries {
		if err := ctx.Err(); err != nil {
			return err
		}
		name := path.Join(dir, entry.Name())
		info, err := entry.Info()
		if err != nil || hostpath.IsSecretName(entry.Name()) || hostpath.IsGitName(entry.Name()) || w.hidden.has(filepath.Join(w.root.Name(), name), info) {
			continue
		}
		if rules.ignore(name, entry.IsDir()) {
			w.ignored++
			continue
		}
		if w.matches(name) {
			err = w.visit(name, info)
		}
		if err == nil && w.recursive && entry.IsDir() {
			err = w.folder(ctx, name, rules)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *walk) matches(name string) bool {
	if !strings.Contains(w.glob, "/") {
		return w.glob == "" || doublestar.MatchUnvalidated(w.glob, path.Base(name))
	}
	return doublestar.MatchUnvalidated(w.glob, name) || doublestar.MatchUnvalidated(w.glob, strings.TrimPrefix(name, w.path+"/"))
}

// report returns a page of the walk's findings, and says what the walk left out.
func (w *walk) report(found *page, nothing string) string {
	text := found.text.String()
	switch {
	case found.full:
		text += fmt.Sprintf("[There is more. Narrow the request, or continue with offset=%d.]\n", found.seen)
	case text == "" && found.seen > 0:
		text = fmt.Sprintf("[The offset is past the end: there are %d results.]\n", found.seen)
	case text == "":
		text = nothing + "\n"
	}
	if w.ignored > 0 {
		text += "[Paths in .gitignore were left out. Set include_ignored to see them.]\n"
	}
	if w.unreadable > 0 {
		text += fmt.Sprintf("[Files or folders that could not be read: %d.]\n", w.unreadable)
	}
	return text
}

// page collects up to limit results after the first offset.
type page struct {
	offset, limit int

	text strings.Builder
	seen int
	full bool
}

// add returns [fs.SkipAll] for the first result that does not fit.
func (p *page) add(result string) error {
	if p.seen >= p.offset {
		if p.seen-max(p.offset, 0) == p.limit || p.text.Len()+len(result) > maxResultBytes {
			p.full = true
			return fs.SkipAll
		}
		p.text.WriteString(result + "\n")
	}
	p.seen++
	return nil
}
