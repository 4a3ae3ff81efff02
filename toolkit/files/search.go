package files

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"strings"

	"github.com/heddle/heddle/tool"
)

const (
	maxEntries      = 1000
	maxMatches      = 200
	maxExcerptBytes = 400
	maxMisreadNames = 10
)

type listArguments struct {
	Path           string `json:"path,omitzero" jsonschema:"a folder; the default is the workspace"`
	Recursive      bool   `json:"recursive,omitzero"`
	Glob           string `json:"glob,omitzero" jsonschema:"find at any depth, such as *.go or src/**/*.ts"`
	IncludeIgnored bool   `json:"include_ignored,omitzero"`
	Offset         int    `json:"offset,omitzero"`
}

// List returns list_files, which lists a folder or finds files by glob.
func (w *Workspace) List() tool.Tool {
	t := tool.New("list_files", "List a folder, or find files by name. Folders end in /.", w.list)
	t.Idempotent, t.Serial = true, true // any write of the batch may be in the folder
	return t
}

func (w *Workspace) list(ctx context.Context, _ *tool.Call, in listArguments) (string, error) {
	at, err := w.locate(in.Path, reading)
	if err != nil {
		return "", err
	}
	defer at.root.Close()
	found := &page{offset: in.Offset, limit: maxEntries}
	tree := walk{target: at, recursive: in.Recursive || in.Glob != "", includeIgnored: in.IncludeIgnored, glob: in.Glob}
	tree.visit = func(path string, info fs.FileInfo) error {
		if info.IsDir() {
			path += "/"
		} else if info.Mode()&fs.ModeSymlink != 0 && !w.reaches(path) {
			return nil
		}
		return found.add(path)
	}
	if err := tree.run(ctx); err != nil {
		return "", err
	}
	return tree.report(found, "[No files.]"), nil
}

func (w *Workspace) reaches(link string) bool {
	at, err := w.locate(link, reading)
	if err == nil {
		at.root.Close()
	}
	return err == nil
}

type grepArguments struct {
	Pattern        string `json:"pattern" jsonschema:"a regular expression (RE2), matched against each line"`
	Path           string `json:"path,omitzero" jsonschema:"a file or folder; the default is the workspace"`
	Glob           string `json:"glob,omitzero" jsonschema:"search only these files, such as *.go"`
	Encoding       string `json:"encoding,omitzero" jsonschema:"if not UTF-8, such as windows-1252"`
	IgnoreCase     bool   `json:"ignore_case,omitzero"`
	IncludeIgnored bool   `json:"include_ignored,omitzero"`
	Offset         int    `json:"offset,omitzero"`
}

// Grep returns grep_search, which finds the lines that match a regular expression.
func (w *Workspace) Grep() tool.Tool {
	t := tool.New("grep_search", "Search the text of files. Each match is path:line:text.", w.grep)
	t.Idempotent, t.Serial = true, true // as for list_files
	return t
}

func (w *Workspace) grep(ctx context.Context, _ *tool.Call, in grepArguments) (string, error) {
	if in.IgnoreCase {
		in.Pattern = "(?i)" + in.Pattern
	}
	pattern, err := regexp.Compile(in.Pattern)
	if err != nil {
		return "", fmt.Errorf(`%w; put \ before a character that should match itself`, err)
	}
	named, err := charsetNamed(in.Encoding)
	if err != nil {
		return "", err
	}
	at, err := w.locate(in.Path, reading)
	if err != nil {
		return "", err
	}
	defer at.root.Close()
	found := &page{offset: in.Offset, limit: maxMatches}
	s := search{root: at.root, pattern: pattern, charset: named, found: found}
	tree := walk{target: at, recursive: true, includeIgnored: in.IncludeIgnored, glob: in.Glob}
	tree.visit = func(path string, info fs.FileInfo) error {
		alone := path == at.path
		if !alone && !info.Mode().IsRegular() {
			return nil
		}
		err := s.file(ctx, path)
		if alone || found.full || ctx.Err() != nil {
			return err
		}
		if err != nil && !errors.Is(err, errBinary) {
			tree.unreadable++
		}
		return nil
	}
	if err := tree.run(ctx); err != nil {
		return "", err
	}
	return tree.report(found, "[No matches.]") + s.misreadNotice(), nil
}

// search is one call of grep_search.
type search struct {
	root    *os.Root
	pattern *regexp.Regexp
	charset charset
	found   *page
	// misread lists the files that are not in the charset.
	misread []string
}

func (s *search) file(ctx context.Context, path string) error {
	file, err := openRegular(s.root, path)
	if err != nil {
		return err
	}
	defer file.Close()
	lines, err := scanLines(bufio.NewReaderSize(file, sniffBytes), s.charset)
	if err != nil {
		return err
	}
	defer func() {
		if lines.misread {
			s.misread = append(s.misread, path)
		}
	}()
	for number := 1; lines.Scan(); number++ {
		if err := ctx.Err(); err != nil {
			return err
		}
		line := bytes.TrimRight(lines.Bytes(), "\r\n")
		if match := s.pattern.FindIndex(line); match != nil {
			if err := s.found.add(fmt.Sprintf("%s:%d:%s", path, number, excerpt(line, match[0]))); err != nil {
				return err
			}
		}
	}
	return lines.Err()
}

func (s *search) misreadNotice() string {
	if len(s.misread) == 0 {
		return ""
	}
	names := strings.Join(s.misread[:min(len(s.misread), maxMisreadNames)], ", ")
	if more := len(s.misread) - maxMisreadNames; more > 0 {
		names += fmt.Sprintf(" and %d more", more)
	}
	return fmt.Sprintf("[Not %s, so matches may be missing: %s. Set encoding to the right one, such as %s.]\n", s.charset, names, encodingExamples)
}

// excerpt shortens a long line to the part around a match.
func excerpt(line []byte, match int) string {
	start := runeStart(line, max(0, min(match-maxExcerptBytes/4, len(line)-maxExcerptBytes)))
	end := runeStart(line, start+maxExcerptBytes)
	text := printable(string(line[start:end]))
	if start > 0 {
		text = "…" + text
	}
	if end < len(line) {
		text += "…"
	}
	return text
}
