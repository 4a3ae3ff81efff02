package shell

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/heddle/heddle/internal/hostpath"
)

// Status says how well commands are confined, on this machine and with these options.
type Status struct {
	// Sandboxed reports whether commands run in the sandbox.
	Sandboxed bool
	// Warnings are sentences for the operator: why there is no sandbox, or what it does not stop.
	Warnings []string
}

// Status looks at the workspace as it is now.
func (s *Shell) Status() Status {
	if s.unconfined != nil {
		warning := fmt.Sprintf("Commands have no sandbox, because %v. They can do whatever this user can", s.unconfined)
		if !s.options.DisableSandbox {
			warning += ", so each needs approval"
		}
		return Status{Warnings: []string{warning + "."}}
	}
	warnings := slices.Concat(s.pathWarnings(), kernelWarnings())
	if s.options.Network {
		warnings = append(warnings, "Commands can use the network and Unix sockets. A service such as Docker or systemd can act for them outside the sandbox.")
	}
	if os.Geteuid() == 0 {
		warnings = append(warnings, "Commands run as root: they can read all of /etc and change the mode of system files. Run the agent as an ordinary user.")
	} else {
		warnings = append(warnings, "Commands can change the mode and times of this user's files outside the workspace, though not their content.")
	}
	return Status{Sandboxed: true, Warnings: warnings}
}

func (s *Shell) pathWarnings() (warnings []string) {
	writable := s.writable()
	readable := slices.Concat(writable, s.options.ReadPaths, systemPaths())
	warn := func(format string, paths, open []string) {
		for _, path := range slices.Compact(slices.Sorted(slices.Values(paths))) {
			if exists(path) && withinAny(path, open) && !hostpath.Covered(path, s.options.Hidden) {
				warnings = append(warnings, fmt.Sprintf(format, path))
			}
		}
	}
	envFiles := []string{filepath.Join(s.options.Workspace, ".env")}
	for _, config := range s.options.Protected {
		envFiles = append(envFiles, filepath.Join(filepath.Dir(config), ".env"))
	}
	envFiles, _ = hostpath.ResolveAll(envFiles) // a loop of links holds nothing to read
	warn("Commands can read %s, whatever variables are hidden from them.", envFiles, readable)
	warn("Commands can change %s, which configures the agent.", slices.Concat(envFiles, s.options.Protected), writable)
	warn("Commands can change %s, whose hooks run when you use git.", []string{filepath.Join(s.options.Workspace, ".git")}, writable)
	for _, hidden := range s.options.Hidden {
		if withinAny(hidden, writable) {
			warnings = append(warnings, fmt.Sprintf("To keep %s closed, commands cannot create or remove files directly in the folders above it. Move it out of the writable paths.", hidden))
		}
	}
	for _, path := range slices.Concat(s.options.ReadPaths, s.options.WritePaths) {
		if !exists(path) {
			warnings = append(warnings, fmt.Sprintf("%s does not exist, and stays closed to commands until it does.", path))
		}
	}
	if closed := closedOnPath(readable); len(closed) > 0 {
		warnings = append(warnings, fmt.Sprintf("Commands cannot run the programs in these folders on PATH: %s. Add the toolchains that they need to the read paths.", strings.Join(closed, ", ")))
	}
	return warnings
}

// closedOnPath lists the folders in which a shell finds programs that it may not run.
func closedOnPath(readable []string) (closed []string) {
	for _, folder := range filepath.SplitList(os.Getenv("PATH")) {
		resolved, err := filepath.EvalSymlinks(folder)
		if err == nil && filepath.IsAbs(folder) && !withinAny(resolved, readable) && !slices.Contains(closed, folder) {
			closed = append(closed, folder)
		}
	}
	return closed
}

func withinAny(path string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return hostpath.Within(path, dir) })
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
