package config

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
)

// Home returns the folder for Heddle's own state, and does not create it. That
// is HEDDLE_HOME, or else "heddle" in the user's state folder: XDG_STATE_HOME,
// ~/.local/state, ~/Library/Application Support or %LocalAppData%.
func Home() (string, error) {
	if home := os.Getenv("HEDDLE_HOME"); home != "" {
		return filepath.Abs(expandTilde(home))
	}
	state, err := userStateDir()
	if err != nil {
		return "", fmt.Errorf("there is no folder for sessions (%w): set HEDDLE_HOME", err)
	}
	return filepath.Join(state, "heddle"), nil
}

func userStateDir() (string, error) {
	switch state := os.Getenv("XDG_STATE_HOME"); {
	case filepath.IsAbs(state):
		return state, nil
	case runtime.GOOS == "windows":
		return os.UserCacheDir()
	case runtime.GOOS == "darwin":
		return os.UserConfigDir()
	default:
		home, err := os.UserHomeDir()
		return filepath.Join(home, ".local", "state"), err
	}
}

// expandTilde replaces a leading "~" with the user's home, if there is one.
func expandTilde(path string) string {
	if path == "~" || len(path) > 1 && path[0] == '~' && os.IsPathSeparator(path[1]) {
		if home, err := os.UserHomeDir(); err == nil {
			return filepath.Join(home, path[1:])
		}
	}
	return path
}

// resolve returns path as seen from dir.
func resolve(dir, path string) string {
	if path = expandTilde(path); filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}
