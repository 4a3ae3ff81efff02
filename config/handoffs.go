package config

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/heddle/heddle/config/internal/yamlfile"
	"github.com/heddle/heddle/internal/text/dotenv"
	"github.com/heddle/heddle/internal/tools/transfer"
)

// maxSpecialistName keeps the names of its transfer tool and of its plugins within 64 characters.
const maxSpecialistName = 50

type handoffKeys struct {
	Path        string `key:"path,required,short" doc:"Its agent file. The tool is transfer_to_ and the name in that file, or else the file's."`
	Description string `key:"description" format:"text" doc:"Tells the model when to hand over."`
}

// handoffFile is an entry of handoffs, with its file loaded.
type handoffFile struct {
	key, description string
	file             *File
}

// team returns f and then its specialists.
func (f *File) team() []*File { return append([]*File{f}, f.specialists...) }

// teamName is the name by which hand-offs know the agent.
func (f *File) teamName() string {
	if f.first != nil {
		return f.keys.Name
	}
	return f.base.ID
}

// role says what the agent is to its root, in a message.
func (f *File) role() string {
	if f.first != nil {
		return "hand-off agent " + f.keys.Name
	}
	return "sub-agent " + f.base.ID
}

func (l *loader) loadHandoffs() {
	if l.first != nil && !l.yaml.Has("handoffs") {
		l.handoffs = []handoffFile{{"handoffs", "For when your part is done and the user asks for something else.", l.first}}
	}
	for i, keys := range l.keys.Handoffs {
		if keys.Path == "" {
			continue
		}
		key := yamlfile.Index("handoffs", i)
		switch target := l.loadTarget(key, keys.Path); {
		case target == nil:
		case target == l.File:
			l.yaml.Report(key, "an agent cannot hand off to itself")
		case slices.ContainsFunc(l.handoffs, func(h handoffFile) bool { return h.file == target }):
			l.yaml.Report(key, "%s is listed twice", l.display(keys.Path))
		default:
			l.handoffs = append(l.handoffs, handoffFile{key, keys.Description, target})
		}
	}
}

// loadTarget returns the member of the team that a path leads to. Each file is loaded once, so files may name each other.
func (l *loader) loadTarget(key, given string) *File {
	name, path, first := l.display(given), resolve(l.dir, given), cmp.Or(l.first, l.File)
	info, err := os.Stat(path)
	if err != nil {
		l.reportUnreadable(key, name, err)
		return nil
	}
	for _, member := range first.team() {
		if member.isAt(info) {
			return member
		}
	}
	if *l.subagentCount++; *l.subagentCount > maxSubagents {
		l.yaml.Report("handoffs", "there are more than %d sub-agents and agents to hand off to", maxSubagents)
		return nil
	}
	overrides := l.overrides
	overrides.Model, overrides.BaseURL, overrides.Workspace = "", "", ""
	target := &loader{
		File: &File{path: path, first: first, parent: l.parent, maxBytes: l.maxBytes}, overrides: overrides,
		name: name, dir: filepath.Dir(path), subagentCount: l.subagentCount,
	}
	first.specialists = append(first.specialists, target.File)
	if !l.loadOther(target) {
		return nil
	}
	return target.File
}

// joinTeam names a specialist, and gives it what holds for the whole session from the first agent's file.
func (l *loader) joinTeam() {
	if !l.yaml.Has("name") {
		l.keys.Name = strings.TrimSuffix(filepath.Base(l.path), filepath.Ext(l.path))
	}
	if len(l.keys.Name) > maxSpecialistName {
		l.yaml.Report("name", "must have at most %d bytes in an agent that is handed to", maxSpecialistName)
	}
	for _, other := range l.first.team() {
		if other != l.File && transfer.ToolName(other.teamName()) == transfer.ToolName(l.keys.Name) {
			l.yaml.Report("name", "%s has the name %q too: give each agent its own", filepath.Base(other.path), other.teamName())
		}
	}
	own, firsts, firstFile := &l.keys, &l.first.keys, filepath.Base(l.first.path)
	shared := func(key string, own, firsts any) {
		if l.yaml.Has(key) && !reflect.DeepEqual(own, firsts) {
			l.warnings = append(l.warnings, fmt.Sprintf("%s has no effect after a hand-off: that of %s holds.", key, firstFile))
		}
	}
	shared("session", own.Session, firsts.Session)
	shared("retention", own.Retention, firsts.Retention)
	shared("auth", own.Auth, firsts.Auth)
	shared("tenants", own.Tenants, firsts.Tenants)
	shared("webhooks", own.Webhooks, firsts.Webhooks)
	shared("schedule", own.Schedule, firsts.Schedule)
	shared("models", own.Models, firsts.Models)
	shared("goal", own.Goal, firsts.Goal)
	shared("limits", own.Limits, firsts.Limits)
	shared("guard", own.Guard, firsts.Guard)
	shared("tools.strict_arguments", own.Tools.StrictArguments, firsts.Tools.StrictArguments)
	if own.Redact != nil && !reflect.DeepEqual(own.Redact, firsts.Redact) { // which must not seem to hold
		l.yaml.Report("redact", "must be the same in %s, since the history is shared", firstFile)
	}
	own.Session, own.Retention, own.Auth, own.Tenants, own.Webhooks = sessionKeys{}, retentionKeys{}, authKeys{}, nil, nil
	own.Schedule, own.Models, own.Redact, own.Goal, own.Limits = nil, nil, nil, firsts.Goal, firsts.Limits
	if !l.yaml.Has("permissions.workspace") {
		own.Permissions.Workspace = l.first.Workspace()
	}
	if l.keepsBudget = !l.yaml.Has("compaction") && !l.yaml.Has("context_policy"); l.keepsBudget {
		own.ContextPolicy = firsts.ContextPolicy
	}
}

// warnOfUnreadEnv tells of a .env beside a specialist's file, whose keys its model would seem to use.
func (l *loader) warnOfUnreadEnv() {
	if l.overrides.IgnoreDotEnv || samePath(l.dir, filepath.Dir(l.first.path)) {
		return
	}
	if own, err := dotenv.Load(filepath.Join(l.dir, ".env")); err != nil || len(own) > 0 {
		l.warnings = append(l.warnings, fmt.Sprintf("%s is not read after a hand-off: keys and other variables are those of %s.", l.display(".env"), filepath.Base(l.first.path)))
	}
}

// warnOfSpecialistsRules tells of the first agent's rules that name only a specialist's tools, which they do not judge.
func (l *loader) warnOfSpecialistsRules() {
	for _, pattern := range sortedKeys(l.permissions.tools) {
		has := func(f *File) bool {
			return f.mayMatchMCP(pattern) || slices.ContainsFunc(f.toolNames(), func(name string) bool { return matches(pattern, name) })
		}
		if has(l.File) || slices.ContainsFunc(l.subagents, func(child subagentFile) bool { return slices.ContainsFunc(child.file.family(), has) }) {
			continue
		}
		for _, member := range l.specialists {
			if _, ruled := member.permissions.tools[pattern]; !ruled && has(member) {
				l.warnings = append(l.warnings, fmt.Sprintf("The rule for %q does not judge the calls of %s: put it in %s.", pattern, member.role(), filepath.Base(member.path)))
			}
		}
	}
}

// checkTeam reports what a specialist declares otherwise than an earlier agent, although a session has only one of it.
func (l *loader) checkTeam() {
	if l.first == nil {
		return
	}
	if len(l.base.Sections.BeforeInput.Slots) > 0 {
		l.warnings = append(l.warnings, fmt.Sprintf("before_current_input has no effect after a hand-off: that of %s holds.", filepath.Base(l.first.path)))
	}
	team := l.first.team()
	for _, other := range team[:slices.Index(team, l.File)] {
		differs := func(key string) {
			l.yaml.Report(key, "must be the same as in %s, since the agents share it", filepath.Base(other.path))
		}
		if l.keys.Memory.Enabled && other.keys.Memory.Enabled && l.keys.Memory != other.keys.Memory {
			differs("memory")
		}
		for name, own := range l.keys.State.Slots {
			theirs, found := other.keys.State.Slots[name]
			first, _ := l.initial.Lookup(name)
			second, _ := other.initial.Lookup(name)
			if found && (own.Reduce != theirs.Reduce || own.Scope != theirs.Scope || string(first) != string(second)) {
				differs("state.slots." + name)
			}
		}
	}
}
