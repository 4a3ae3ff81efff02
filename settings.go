package heddle

import (
	"fmt"
	"maps"
	"strings"

	"github.com/heddle/heddle/internal/text/clip"
)

// Env returns a copy of the agent's environment.
func (a *Agent) Env() map[string]string { return maps.Clone(a.engine.Settings.Latest().Env) }

// SetEnv replaces the environment. Like every change of configuration, it
// reaches a session at its next step, and the step in flight keeps the old one.
func (a *Agent) SetEnv(env map[string]string) error {
	if err := checkEnv(env); err != nil {
		return errorf(CodeInvalid, "%w", err)
	}
	a.engine.Settings.EditEnv(func(next map[string]string) {
		clear(next)
		maps.Copy(next, env)
	})
	return nil
}

// PatchEnv sets the given variables, and removes those that are nil.
func (a *Agent) PatchEnv(patch map[string]*string) error {
	set := map[string]string{}
	for name, value := range patch {
		if value != nil {
			set[name] = *value
		}
	}
	if err := checkEnv(set); err != nil {
		return errorf(CodeInvalid, "%w", err)
	}
	a.engine.Settings.EditEnv(func(next map[string]string) {
		for name := range patch {
			delete(next, name)
		}
		maps.Copy(next, set)
	})
	return nil
}

// Instruction returns the agent's instruction.
func (a *Agent) Instruction() string { return a.engine.Settings.Latest().Instruction }

// SetInstruction replaces the instruction of the sessions that have none of their own.
func (a *Agent) SetInstruction(text string) error {
	text = clip.Clean(text)
	if _, err := a.engine.Config().Sections.Render(text); err != nil {
		return errorf(CodeInvalid, "%w", err)
	}
	a.engine.Settings.SetInstruction(text)
	return nil
}

func checkEnv(env map[string]string) error {
	for name, value := range env {
		if before, _, found := strings.Cut(name, "="); found { // the rest may be a secret
			return fmt.Errorf("the env name that starts with %q has an equals sign", before)
		}
		if name == "" || name != clip.Clean(name) {
			return fmt.Errorf("%q is not a usable env name", name)
		}
		if strings.ContainsRune(value, 0) {
			return fmt.Errorf("the value of env %s has a NUL character", name)
		}
	}
	return nil
}
