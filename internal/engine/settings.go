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
	changedConfig      = "config"
	changedModel       = "model"
)

// keptChanges bounds the list of changes. A session that is further behind gets one action per kind.
const keptChanges = 1024

// Version is one state of the configuration that can change. It is immutable.
type Version struct {
	*Config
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

func newSettings(config *Config, instruction string, env map[string]string) *Settings {
	return &Settings{
		Instance:    event.NewID(""),
		current:     &Version{Config: config, Instruction: clip.Clean(instruction), Env: env},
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
	s.mu.Lock()
	defer s.mu.Unlock()
	s.setInstruction(text)
}

// EditEnv makes a new version, if edit changes its copy of the env.
func (s *Settings) EditEnv(edit func(env map[string]string)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.editEnv(edit)
}

// PluginChanged makes a new version for a plugin that was registered or removed.
func (s *Settings) PluginChanged(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.add(*s.current, changedPlugins, []string{name})
}

// Reload is a new configuration, with the changes that come with it.
type Reload struct {
	Config *Config
	// Instruction is nil if it stays.
	Instruction *string
	EditEnv     func(env map[string]string)
	// Plugins names those that were added, replaced or removed.
	Plugins []string
}

// Reload makes a version for each kind of change. No step sees any but the last.
func (s *Settings) Reload(r Reload) {
	s.mu.Lock()
	defer s.mu.Unlock()
	next := *s.current
	next.Config = r.Config
	s.add(next, changedConfig, nil)
	if r.Instruction != nil {
		s.setInstruction(clip.Clean(*r.Instruction))
	}
	s.editEnv(r.EditEnv)
	if len(r.Plugins) > 0 {
		s.add(*s.current, changedPlugins, r.Plugins)
	}
}

// setInstruction needs the lock.
func (s *Settings) setInstruction(text string) {
	if next := *s.current; next.Instruction != text {
		next.Instruction = text
		s.add(next, changedInstruction, nil)
	}
}

// editEnv needs the lock.
func (s *Settings) editEnv(edit func(env map[string]string)) {
	old, next := s.current.Env, *s.current
	next.Env = maps.Clone(old)
	edit(next.Env)
	names := differing(slices.Collect(maps.Keys(old)), slices.Collect(maps.Keys(next.Env)))
	for name, value := range old {
		if now, kept := next.Env[name]; kept && now != value {
			names = append(names, name)
		}
	}
	if slices.Sort(names); names != nil {
		s.add(next, changedEnv, names)
	}
}

// add makes a changed copy of the current version the next one. It needs the lock.
func (s *Settings) add(next Version, kind string, names []string) {
	next.Number++
	s.current, s.lastChanged[kind] = &next, next.Number
	s.changes = append(s.changes[max(0, len(s.changes)+1-keptChanges):], change{next.Number, kind, names})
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
	add(changedConfig, nil, false)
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
