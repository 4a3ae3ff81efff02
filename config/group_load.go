package config

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"reflect"
	"slices"

	"github.com/heddle/heddle/internal/hostpath"
)

// LoadGroup is [Load] for agents that are to share a store and a server. The store is
// the first file's, and another may leave out the key session or say the same. All must
// let in the same callers, though each says what is open to users. The overrides apply to all.
func LoadGroup(paths []string, o Overrides) ([]*File, error) {
	if len(paths) == 0 {
		return nil, &Error{Problems: []Problem{{Message: "a group needs at least one file"}}}
	}
	var (
		loaders []*loader
		failure Error
	)
	for _, path := range paths {
		l, err := newLoader(path, o)
		if err == nil {
			l.unknownTools = map[string]Problem{}
			_, err = l.load()
		}
		if own, ok := errors.AsType[*Error](err); ok {
			failure.add(own.Problems...)
			failure.cause = errors.Join(failure.cause, own.cause)
		}
		loaders = append(loaders, l)
	}
	if failure.Problems == nil {
		failure.add(checkGroup(loaders)...)
	}
	if failure.Problems != nil {
		return nil, &failure
	}
	return joinGroup(loaders, o), nil
}

// add leaves out the problems that e has, such as those of an override.
func (e *Error) add(problems ...Problem) {
	for _, problem := range problems {
		if !slices.Contains(e.Problems, problem) {
			e.Problems = append(e.Problems, problem)
		}
	}
}

func joinGroup(loaders []*loader, o Overrides) []*File {
	files, paths := make([]*File, len(loaders)), make([]string, len(loaders))
	for i, l := range loaders {
		files[i], paths[i], l.group = l.File, l.path, files
		l.reread = func() (*File, error) {
			again, err := LoadGroup(paths, o)
			if err != nil {
				return nil, err
			}
			return again[i], nil
		}
	}
	return slices.Clone(files)
}

// members returns the files of f's group, or f alone.
func (f *File) members() []*File {
	if f.group == nil {
		return []*File{f}
	}
	return f.group
}

// relatives returns the files of all agents that run beside f's, and its own.
func (f *File) relatives() []*File {
	root := f.root() // which for a tenant's tools is a changed copy
	all := root.family()
	for _, member := range root.group {
		if member.path != root.path {
			all = append(all, member.family()...)
		}
	}
	return all
}

// checkGroup returns what keeps files, each of which is right, from being served together.
func checkGroup(loaders []*loader) (problems []Problem) {
	first, unknown := loaders[0], maps.Clone(loaders[0].unknownTools)
	fileOf := map[string]string{}
	for _, l := range loaders {
		for _, member := range l.family() {
			if other, taken := fileOf[member.base.ID]; taken {
				l.yaml.Report("name", "%s already has an agent named %q: give each file a name of its own", other, member.base.ID)
				break
			}
		}
		for _, member := range l.family() {
			fileOf[member.base.ID] = l.name
		}
		if l != first {
			l.checkSameStore(first)
			l.checkSameCallers(first)
		}
		maps.DeleteFunc(unknown, func(override string, _ Problem) bool { return l.unknownTools[override] == Problem{} })
		problems = append(problems, problemsOf(l.yaml)...)
	}
	for _, override := range sortedKeys(unknown) {
		problems = append(problems, unknown[override])
	}
	return problems
}

func (l *loader) checkSameStore(first *loader) {
	own, shared := l.keys.Session, first.keys.Session
	differs := func(key string, differs bool) {
		if differs {
			l.yaml.Report(key, "differs from that of %s, whose store all agents share: write the same in both, or leave session out here", first.name)
		}
	}
	if differs("session.backend", l.yaml.Has("session.backend") && own.Backend != shared.Backend); own.Backend == shared.Backend {
		differs("session.path", l.yaml.Has("session.path") && !samePath(own.Path, shared.Path))
		differs("session.url_env", l.getenv(own.URLEnv) != first.getenv(shared.URLEnv))
		differs("session.lease_seconds", l.yaml.Has("session.lease_seconds") && own.Lease != shared.Lease)
	} else {
		differs("session.path", l.yaml.Has("session.path"))
	}
	if _, err := os.Stat(own.Path); err == nil && !samePath(own.Path, shared.Path) {
		l.warnings = append(l.warnings, fmt.Sprintf("The sessions in %s are not served, since the store is that of %s.", own.Path, first.name))
	}
}

func samePath(a, b string) bool {
	paths, err := hostpath.ResolveAll([]string{a, b})
	return err == nil && len(paths) == 2 && paths[0] == paths[1]
}

// checkSameCallers lets no file take over another's callers unasked, since that would open its agent to their users.
func (l *loader) checkSameCallers(first *loader) {
	own, shared := l.callers(), first.callers()
	for _, key := range sortedKeys(own) {
		if !reflect.DeepEqual(own[key], shared[key]) {
			l.yaml.Report(key, "differs from that of %s, and one server has one set of callers: write the same in both, with the same secrets", first.name)
		}
	}
}

// callers holds the settings under auth that are a server's and not an agent's, by their keys.
func (f *File) callers() map[string]any {
	keys := f.keys.Auth
	tokens := map[string][2]string{}
	for _, key := range keys.Keys {
		tokens[key.Name] = [2]string{key.Role, f.secret(key.TokenEnv)}
	}
	var jwt jwtKeys
	if keys.JWT != nil {
		jwt = *keys.JWT
		jwt.SecretEnv = f.secret(jwt.SecretEnv)
	}
	return map[string]any{
		"auth.jwt": jwt, "auth.keys": tokens, "auth.cors": slices.Sorted(slices.Values(keys.CORS)),
		"auth.users.prompts_per_minute": keys.Users.PromptsPerMinute, "auth.users.streams": keys.Users.Streams,
	}
}
