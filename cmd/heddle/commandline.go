package main

import (
	"os"
	"os/user"
	"regexp"
	"runtime"
	"strings"
)

// commandLine returns a command for the user to paste, which reaches the same agent as this one.
func (a *app) commandLine(args ...string) string {
	words := []string{"heddle"}
	add := func(flag string, values ...string) {
		for _, value := range values {
			if value != "" {
				words = append(words, flag, quote(value))
			}
		}
	}
	add("-c", a.configPath)
	add("-m", a.overrides.Model)
	add("--base-url", a.overrides.BaseURL)
	add("--workspace", a.overrides.Workspace)
	add("--app-version", a.overrides.AppVersion)
	add("--allow", a.overrides.Allow...)
	add("--deny", a.overrides.Deny...)
	for _, arg := range args {
		words = append(words, quote(arg))
	}
	return strings.Join(words, " ")
}

var plainWord = regexp.MustCompile(`^[\w./:-][\w./:=+-]*$`)

// quote makes word one argument for a POSIX shell or, on Windows, PowerShell.
func quote(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	apostrophe := `'\''`
	if runtime.GOOS == "windows" {
		apostrophe = `''`
	}
	return "'" + strings.ReplaceAll(word, "'", apostrophe) + "'"
}

// userName says who answers a wait.
func userName() string {
	if current, err := user.Current(); err == nil {
		return current.Username
	}
	return os.Getenv("USER")
}
