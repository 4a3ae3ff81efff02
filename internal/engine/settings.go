package engine

import (
	"maps"
	"slices"
	"sync"

	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/internal/text/clip"
)

// The kinds of change, as the journal's actions name them.
const (
	changedInstruction = "instruction"
	changedEnv         = "env"
	changedPlugins     = "plugins"
	changedModel       = "model"
)

// keptChanges bounds the list of changes. A session that is further behind gets one action per kind.
const keptChanges = 1024

// Version is one state of the configuration that can change. It is immutable.
type Version struct {
	Number      int
	Instruction string
	Env         map[string]string
}

// change is how one version differs from the one before.
type change struct {
	version int
	kind    string
	names   []string
}

// Settings is the agent's one list of changes to its configuration. Sessions catch
// up with it when they next work, so a change costs the same however many there are.
type Settings struct {
	// Instance tells this agent in memory from others with the same id.
	Instance string

	mu      sync.Mutex
	current *Version
	changes []change
	// lastChanged gives the latest version of each kind.
	lastChanged map[string]int
}

func newSettings(instruction string, env map[string]string) *Settings {
	return &Settings{
		Instance:    event.NewID(""),
		current:     &Version{Instruction: clip.Clean(instruction), Env: env},
		lastChanged: map[string]int{},
	}
}

// Latest returns the current version.
func (s *Settings) Latest() *Version {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.current
}

// SetInstruction makes a new version, if the text differs.
func (s *Settings) SetInstruction(text string) {
	s.change(changedInstruction, func(next *Version) ([]string, bool) {
		differs := next.Instruction != text
		next.Instruction = text
		return nil, differs
	})
}

// EditEnv makes a new version, if edit changes its copy of the env.
func (s *Settings) EditEnv(edit func(env map[string]string)) {
	s.change(changedEnv, func(next *Version) ([]string, bool) {
		old := next.Env
		next.Env = maps.Clone(old)
		edit(next.Env)
		names := differing(slices.Collect(maps.Keys(old)), slices.Collect(maps.Keys(next.Env)))
		for name, value := range old {
			if now, kept := next.Env[name]; kept && now != value {
				names = append(names, name)
			}
		}
		slices.Sort(names)
		return names, names != nil
	})
}

// PluginChanged makes a new version for a plugin that was registered or removed.
func (s *Settings) PluginChanged(name string) {
	s.change(changedPlugins, func(*Version) ([]string, bool) { return []string{name}, true })
}

func (s *Settings) change(kind string, edit func(next *Version) (names []string, changed bool)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	next := *s.current
	next.Number++
	if names, changed := edit(&next); changed {
		s.current, s.lastChanged[kind] = &next, next.Number
		s.changes = append(s.changes[max(0, len(s.changes)+1-keptChanges):], change{next.Number, kind, names})
	}
}

// since lists the changes between what a session has seen and what it sees now.
func (s *Settings) since(seen, now event.Config) []change {
	s.mu.Lock()
	defer s.mu.Unlock()
	if seen.Instance != s.Instance {
		seen.Version = 0
	} else if oldest := s.current.Number - len(s.changes); seen.Version >= oldest && seen.Version <= s.current.Number {
		return slices.Clone(s.changes[seen.Version-oldest : max(now.Version, seen.Version)-oldest])
	}
	var changes []change
	add := func(kind string, names []string, differs bool) {
		if last := s.lastChanged[kind]; differs || last > seen.Version && last <= now.Version {
			changes = append(changes, change{now.Version, kind, names})
		}
	}
	env, plugins := differing(seen.Env, now.Env), differing(seen.Plugins, now.Plugins)
	add(changedInstruction, nil, seen.Instruction != now.Instruction)
	add(changedEnv, env, env != nil)
	add(changedPlugins, plugins, plugins != nil)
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

// Describe returns what a journal keeps of a version.
func (e *Engine) Describe(v *Version) event.Config {
	config := event.Config{
		Instance: e.Settings.Instance, Version: v.Number,
		Instruction: event.NewBlob(v.Instruction).Hash, Env: slices.Sorted(maps.Keys(v.Env)),
	}
	for _, registered := range e.Registry.Snapshots() {
		config.Plugins = append(config.Plugins, registered.Name)
	}
	return config
}
