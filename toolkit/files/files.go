// Package files gives a model tools to read, search and change the files of one
// folder, its workspace.
//
// No path leads out of the workspace, not even through a symlink. Files of
// secrets, such as .env, and the paths in [Options.Hidden] cannot be read,
// listed or searched. Those, [Options.Protected] and .git cannot be written.
package files

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/heddle/heddle/internal/hostpath"
	"github.com/heddle/heddle/tool"
)

// Options configures a [Workspace]. Relative paths start at the current folder.
type Options struct {
	// Workspace is the folder that the tools work in. The default is the current one.
	Workspace string
	// Hidden lists files and folders that the tools must not show or change,
	// such as the session store. They need not exist yet.
	Hidden []string
	// Protected lists files and folders that may be read but not written, such
	// as the agent's configuration.
	Protected []string
	// WritePolicy decides on writes and edits. Nil asks for confirmation.
	WritePolicy tool.Policy
}

// Workspace makes the file tools for one folder. It holds nothing open.
type Workspace struct {
	dir               string
	hidden, protected []string
	writePolicy       tool.Policy
	changing          sync.Mutex // sessions do not order their calls among each other
}

// New checks the options and returns their workspace.
func New(options Options) (*Workspace, error) {
	hidden, err := hostpath.ResolveAll(options.Hidden)
	if err != nil {
		return nil, err
	}
	protected, err := hostpath.ResolveAll(options.Protected)
	if err != nil {
		return nil, err
	}
	dir, err := hostpath.Workspace(cmp.Or(options.Workspace, "."), hidden)
	if err != nil {
		return nil, err
	}
	w := &Workspace{dir: dir, hidden: hidden, protected: protected, writePolicy: options.WritePolicy}
	if w.writePolicy == nil {
		w.writePolicy = tool.Always(tool.Confirm)
	}
	return w, nil
}

// Tools returns all five tools.
func (w *Workspace) Tools() []tool.Tool {
	return []tool.Tool{w.Read(), w.List(), w.Grep(), w.Write(), w.Edit()}
}

func (w *Workspace) absolute(name string) string {
	if filepath.IsAbs(name) {
		return filepath.Clean(name)
	}
	return filepath.Join(w.dir, name)
}

func pathArgument(arguments json.RawMessage) string {
	var in struct {
		Path string `json:"path"`
	}
	_ = json.Unmarshal(arguments, &in) // the call itself reports bad arguments
	return in.Path
}

// resource gives every spelling of a file the same name.
func (w *Workspace) resource(arguments json.RawMessage) string {
	path, _ := hostpath.Resolve(w.absolute(pathArgument(arguments))) // a path that fails orders nothing
	return strings.ToLower(path)
}

// target is a path that one call may use. Access goes through root, which holds
// even if a link changes after the checks.
type target struct {
	root   *os.Root
	path   string // from root, with slashes and no symlink
	hidden hiddenSet
}

type access int

const (
	reading access = iota
	writing
)

// locate checks name and opens the workspace for it. The caller closes the root.
func (w *Workspace) locate(name string, want access) (*target, error) {
	given := w.absolute(name)
	resolved, err := hostpath.Resolve(given)
	if err != nil {
		return nil, err
	}
	path, err := filepath.Rel(w.dir, resolved)
	if err != nil || !filepath.IsLocal(path) {
		return nil, fmt.Errorf("%s is outside the workspace; give a path relative to it", name)
	}
	// A link's own name counts as much as its target's.
	names := strings.Split(filepath.ToSlash(path), "/")
	if hostpath.Within(given, w.dir) {
		names = append(names, strings.Split(filepath.ToSlash(given[len(w.dir):]), "/")...)
	}
	hidden := w.hiddenNow()
	info, _ := os.Stat(resolved) // nil for a new file
	if slices.ContainsFunc(names, hostpath.IsSecretName) || hidden.has(resolved, info) {
		return nil, fmt.Errorf("%s is off limits: it may hold secrets or the agent's own data", name)
	}
	if want == writing {
		git, _ := hostpath.ResolveAll([]string{filepath.Join(w.dir, ".git")}) // a broken link guards nothing
		if slices.ContainsFunc(names, hostpath.IsGitName) || hostpath.Covered(resolved, append(git, w.protected...)) {
			return nil, fmt.Errorf("%s is protected: the agent's configuration and .git cannot be changed", name)
		}
	}
	root, err := os.OpenRoot(w.dir)
	if err != nil {
		return nil, fmt.Errorf("workspace: %w", err)
	}
	return &target{root: root, path: filepath.ToSlash(path), hidden: hidden}, nil
}

// explain words a file system error for the model, without the host's paths.
func explain(path string, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s does not exist; list_files shows what does", path)
	}
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		err = failure.Err
	}
	return fmt.Errorf("%s: %w", path, err)
}
