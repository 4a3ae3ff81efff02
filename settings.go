package heddle

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/heddle/heddle/internal/clip"
	"github.com/heddle/heddle/internal/event"
)

// Env returns a copy of the agent's environment.
func (a *Agent) Env() map[string]string { return maps.Clone(a.config.latest().env) }

// SetEnv replaces the environment. Like every change of configuration, it
// reaches a session at its next step, and the step in flight keeps the old one.
func (a *Agent) SetEnv(env map[string]string) error {
	if err := checkEnv(env); err != nil {
		return errorf(CodeInvalid, "%w", err)
	}
	a.config.changeEnv(func(next map[string]string) {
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
	a.config.changeEnv(func(next map[string]string) {
		for name := range patch {
			delete(next, name)
		}
		maps.Copy(next, set)
	})
	return nil
}

// Instruction returns the agent's instruction.
func (a *Agent) Instruction() string { return a.config.latest().instruction }

// SetInstruction replaces the instruction of the sessions that have none of their own.
func (a *Agent) SetInstruction(text string) error {
	text = clip.Clean(text)
	if _, err := a.opts.Sections.Render(text); err != nil {
		return errorf(CodeInvalid, "%w", err)
	}
	a.config.change(ActionInstruction, func(next *settings) []string {
		if next.instruction == text {
			return nil
		}
		next.instruction = text
		return []string{}
	})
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

// settings is one version of the configuration that can change. It is immutable.
type settings struct {
	version     int
	instruction string
	env         map[string]string
}

// change is how one version differs from the one before.
type change struct {
	version int
	kind    ActionKind
	names   []string
}

// keptChanges bounds the list. A session that is further behind gets one action per kind.
const keptChanges = 1024

// liveConfig is the agent's one list of changes. Sessions catch up with it when
// they next work, so a change costs the same however many there are.
type liveConfig struct {
	instance string

	mu      sync.Mutex
	current *settings
	changes []change
	// lastChanged gives the latest version of each kind.
	lastChanged map[ActionKind]int
}

func newLiveConfig(instruction string, env map[string]string) *liveConfig {
	return &liveConfig{
		instance:    newID(""),
		current:     &settings{instruction: clip.Clean(instruction), env: env},
		lastChanged: map[ActionKind]int{},
	}
}

func (c *liveConfig) latest() *settings {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.current
}

// change publishes the next version, unless edit returns nil for no change.
func (c *liveConfig) change(kind ActionKind, edit func(next *settings) (names []string)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	next := *c.current
	next.version++
	if names := edit(&next); names != nil {
		c.current, c.lastChanged[kind] = &next, next.version
		c.changes = append(c.changes[max(0, len(c.changes)+1-keptChanges):], change{next.version, kind, names})
	}
}

func (c *liveConfig) changeEnv(edit func(next map[string]string)) {
	c.change(ActionEnv, func(next *settings) (names []string) {
		old := next.env
		next.env = maps.Clone(old)
		edit(next.env)
		names = differing(slices.Collect(maps.Keys(old)), slices.Collect(maps.Keys(next.env)))
		for name, value := range old {
			if now, kept := next.env[name]; kept && now != value {
				names = append(names, name)
			}
		}
		slices.Sort(names)
		return names
	})
}

// since lists the changes between what a session has seen and what it sees now.
func (c *liveConfig) since(seen, now event.Config) []change {
	c.mu.Lock()
	defer c.mu.Unlock()
	if seen.Instance != c.instance {
		seen.Version = 0
	} else if oldest := c.current.version - len(c.changes); seen.Version >= oldest && seen.Version <= c.current.version {
		return slices.Clone(c.changes[seen.Version-oldest : max(now.Version, seen.Version)-oldest])
	}
	var changes []change
	add := func(kind ActionKind, names []string, differs bool) {
		if last := c.lastChanged[kind]; differs || last > seen.Version && last <= now.Version {
			changes = append(changes, change{now.Version, kind, names})
		}
	}
	env, plugins := differing(seen.Env, now.Env), differing(seen.Plugins, now.Plugins)
	add(ActionInstruction, nil, seen.Instruction != now.Instruction)
	add(ActionEnv, env, env != nil)
	add(ActionPlugins, plugins, plugins != nil)
	return changes
}

// differing returns the names that are in one list only.
func differing(a, b []string) (names []string) {
	for _, name := range slices.Concat(a, b) {
		if !slices.Contains(a, name) || !slices.Contains(b, name) {
			names = append(names, name)
		}
	}
	return names
}

// describe returns what a journal keeps of a version.
func (a *Agent) describe(s *settings) event.Config {
	config := event.Config{
		Instance: a.config.instance, Version: s.version,
		Instruction: event.NewBlob(s.instruction).Hash, Env: slices.Sorted(maps.Keys(s.env)),
	}
	for _, snapshot := range a.registry.Snapshots() {
		config.Plugins = append(config.Plugins, snapshot.Name)
	}
	return config
}
