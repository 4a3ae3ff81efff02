package shell

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/heddle/heddle/internal/hostpath"
)

const onWindows = runtime.GOOS == "windows"

var (
	// The locale's variables are named in full: people pass secrets through ssh as LC_SOMETHING.
	basicVariables = []string{
		"PATH", "TERM", "COLORTERM", "NO_COLOR", "TZ", "LANG", "LANGUAGE",
		"LC_ALL", "LC_COLLATE", "LC_CTYPE", "LC_MESSAGES", "LC_MONETARY", "LC_NUMERIC", "LC_TIME",
	}
	windowsVariables = []string{"SYSTEMROOT", "SYSTEMDRIVE", "WINDIR", "COMSPEC", "PATHEXT"}
)

// interpreter returns the program and flags that a command follows.
func interpreter() []string {
	if onWindows {
		return []string{"powershell", "-NoProfile", "-NonInteractive", "-Command"}
	}
	if _, err := os.Stat("/bin/bash"); err == nil {
		return []string{"/bin/bash", "-c", "--"}
	}
	return []string{"/bin/sh", "-c", "--"}
}

// environment layers, from weakest to strongest: the private folders, the host's
// variables that may pass, and the agent's. HideEnv beats them all.
func (s *Shell) environment(agent map[string]string, scratch string) []string {
	home, temp := filepath.Join(scratch, "home"), filepath.Join(scratch, "tmp")
	variables := map[string]string{"HOME": home, "TMPDIR": temp}
	passed := slices.Concat(basicVariables, s.options.PassEnv)
	if onWindows {
		variables["USERPROFILE"], variables["LOCALAPPDATA"], variables["TEMP"], variables["TMP"] = home, home, temp, temp
		passed = append(passed, windowsVariables...)
	}
	for _, name := range passed {
		if value, set := os.LookupEnv(name); set {
			variables[name] = value
		}
	}
	maps.Copy(variables, agent)

	env := []string{} // nil would inherit the host's
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		if !slices.ContainsFunc(s.options.HideEnv, func(hidden string) bool { return strings.EqualFold(hidden, name) }) {
			env = append(env, name+"="+variables[name])
		}
	}
	return env
}

// makeScratch makes the folder that holds one command's HOME and TMPDIR.
func makeScratch() (string, error) {
	temp, err := hostpath.Resolve(os.TempDir())
	if err != nil {
		return "", err
	}
	scratch, err := os.MkdirTemp(temp, "heddle-")
	if err != nil {
		return "", err
	}
	for _, name := range []string{"home", "tmp"} {
		if err := os.Mkdir(filepath.Join(scratch, name), 0o700); err != nil {
			removeScratch(scratch)
			return "", err
		}
	}
	return scratch, nil
}

// removeScratch also removes read-only folders, which Go's module cache is made
// of. What still resists is left to the system's cleaner.
func removeScratch(scratch string) {
	if os.RemoveAll(scratch) == nil {
		return
	}
	root, err := os.OpenRoot(scratch)
	if err != nil {
		return
	}
	_ = fs.WalkDir(root.FS(), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = root.Chmod(path, 0o700)
		}
		return nil
	})
	root.Close()
	_ = os.RemoveAll(scratch)
}
