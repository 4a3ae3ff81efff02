package config

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/heddle/heddle/toolkit/skills"
)

// Warnings returns sentences for the operator about what will work otherwise
// than the file suggests, on this machine. If the agent has exec_command, it
// tries the sandbox.
func (f *File) Warnings() []string {
	warnings := f.ownWarnings()
	for _, member := range f.family()[1:] {
		for _, warning := range member.ownWarnings() {
			if !slices.Contains(warnings, warning) {
				role := member.role()
				warnings = append(warnings, strings.ToUpper(role[:1])+role[1:]+": "+warning)
			}
		}
	}
	return append(warnings, f.tenantWarnings()...)
}

func (f *File) ownWarnings() []string {
	warnings := slices.Concat(f.warnings, f.modelWarnings(), f.listedModelWarnings(), f.authWarnings())
	warn := func(format string, args ...any) { warnings = append(warnings, fmt.Sprintf(format, args...)) }
	for _, fallback := range f.fallbacks {
		if err := f.checkEndpoint(fallback); err != nil {
			warn("The fallback %s/%s cannot answer: %v.", fallback.Provider, fallback.Name, err)
		}
	}
	if variable := f.keys.Session.URLEnv; variable != "" && f.parent == nil && f.getenv(variable) == "" {
		warn("The store cannot be opened: set %s to the database's URL.", variable)
	}
	for _, keys := range f.keys.Webhooks {
		if _, err := f.webhook(keys); err != nil {
			warn("The agent cannot start until it can sign its webhooks. %v.", err)
		}
	}
	for _, keys := range f.keys.Tools.Command {
		program := expandTilde(keys.Run[0])
		if filepath.Base(program) != program {
			program = resolve(filepath.Dir(f.path), program)
		}
		if _, err := exec.LookPath(program); err != nil {
			warn("The tool %s cannot run: %q is not a program here.", keys.Name, keys.Run[0])
		}
	}
	if keys := f.keys.Skills; keys.Enabled {
		for _, folder := range keys.Paths {
			if found, problems := skills.Scan(folder); len(found)+len(problems) == 0 {
				warn("There are no skills in %s: each is a folder there with a SKILL.md in it.", folder)
			}
		}
	}
	if !f.hasShell() {
		return warnings
	}
	for _, variable := range f.secretVariables() {
		if f.env[variable] != "" && !slices.Contains(f.hiddenVariables(), variable) {
			warn("Commands get %s, because command.hide_env leaves it out.", variable)
		}
	}
	sh, err := f.openShell()
	if err != nil {
		warn("Commands cannot run: %v.", err)
		return warnings
	}
	return append(warnings, sh.Status().Warnings...)
}
