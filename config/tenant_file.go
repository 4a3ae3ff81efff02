package config

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/config/internal/yamlfile"
	"github.com/heddle/heddle/internal/text/dotenv"
	"github.com/heddle/heddle/internal/tools/builtin"
	"github.com/heddle/heddle/internal/wire/hosting"
	"github.com/heddle/heddle/toolkit/mcp"
	"github.com/heddle/heddle/toolkit/skills"
)

// tenantFile is a tenant's checked file. Its File has the agent's keys with the
// tenant's laid over them, and only the tenant's own env, tools and servers.
type tenantFile struct {
	*File
	own tenantKeys
	// team is the agent's file and those of its specialists.
	team []*File
	// digest changes with the text of the tenant's files.
	digest string
}

// loadTenants checks the key tenants. The tenants' files are read when they are needed.
func (l *loader) loadTenants() {
	keys := l.keys.Tenants
	if keys == nil || keys.Path == "" {
		return
	}
	if l.parent != nil {
		l.yaml.Report("tenants", "a sub-agent has the tenants of its parent")
		return
	}
	l.tenantsName, keys.Path = l.display(keys.Path), resolve(l.dir, keys.Path)
	if _, err := os.ReadDir(keys.Path); err != nil {
		l.yaml.Report("tenants.path", "%s: %s", l.tenantsName, explain(err))
	} else if keys.Default != "" && !slices.Contains(l.tenantNames(), keys.Default) {
		l.yaml.Report("tenants.default", "there is no %s.yaml in %s", keys.Default, l.tenantsName)
	}
}

// tenantNames lists the tenants that have a file now.
func (f *File) tenantNames() (names []string) {
	entries, _ := os.ReadDir(f.keys.Tenants.Path) // without the folder, there are none
	for _, entry := range entries {
		if name, found := strings.CutSuffix(entry.Name(), ".yaml"); found && isFileName(name) {
			names = append(names, name)
		}
	}
	return names
}

// isFileName reports whether a value of a session's meta can name a file in a folder, and no other.
func isFileName(name string) bool {
	const longest = 250 // leaves room for an ending
	return filepath.IsLocal(name) && !strings.ContainsAny(name, `/\`) && name[0] != '.' && len(name) <= longest
}

// loadTenant reads a tenant's files.
func (f *File) loadTenant(name string) (*tenantFile, error) {
	if !isFileName(name) {
		return nil, fmt.Errorf("there is no tenant %q", name)
	}
	dir := f.keys.Tenants.Path
	l := &loader{
		File: &File{
			path: filepath.Join(dir, name+".yaml"), keys: f.keys, base: f.base, permissions: f.permissions,
			maxBytes: f.maxBytes, initial: f.initial, isTenant: true,
		},
		name: filepath.Join(f.tenantsName, name+".yaml"), dir: dir, texts: sha256.New(),
	}
	text, err := l.read(l.path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("there is no tenant %q", name)
	case err != nil:
		return nil, &Error{Problems: []Problem{unreadable(l.name, err)}, cause: err}
	case strings.TrimSpace(text) == "": // as it is for a moment while some editors save it
		return nil, &Error{Problems: []Problem{{File: l.name, Message: "the file is empty; one that changes nothing is {}"}}}
	}
	t := &tenantFile{File: l.File, team: f.team()}
	var parsed bool
	if l.yaml, parsed = yamlfile.Parse(l.name, text, l.maxBytes); parsed {
		l.yaml.Decode(&t.own)
		if l.env, err = dotenv.Load(filepath.Join(dir, name+".env")); err != nil {
			l.elsewhere = append(l.elsewhere, unreadable(l.display(name+".env"), err))
		}
		l.warnings = l.yaml.Warnings()
		l.overlay(&t.own, f)
	}
	if problems := append(problemsOf(l.yaml), l.elsewhere...); len(problems) > 0 {
		return nil, &Error{Problems: problems}
	}
	fmt.Fprintf(l.texts, "%q %q", name, l.env)
	if len(t.own.Skills.Paths) > 0 {
		found, problems := skills.Scan(l.keys.Skills.Paths...)
		fmt.Fprint(l.texts, found, problems)
	}
	t.digest = string(l.texts.Sum(nil))
	return t, nil
}

// overlay lays a tenant's keys over the agent's, and checks them as those are checked.
func (l *loader) overlay(own *tenantKeys, agent *File) {
	if own.Model != nil {
		l.keys.Model, l.keys.Compaction.Model = modelKeys{endpointKeys: own.Model.endpointKeys, Fallbacks: own.Model.Fallbacks}, nil
		l.loadModels()
		l.forbidAmbientCredentials(&l.model)
		for i := range l.fallbacks {
			l.forbidAmbientCredentials(&l.fallbacks[i])
		}
	}
	if l.keys.Permissions.Workspace = own.Permissions.Workspace; own.Permissions.Workspace != "" {
		l.keys.Command.ReadPaths, l.keys.Command.WritePaths = nil, nil // the agent's are resolved
		l.loadWorkspace()
	}
	if l.keys.MCP = nil; own.MCP != nil {
		l.keys.MCP = &own.MCP.mcpKeys
		l.loadMCP()
		l.checkTenantServers(own, agent)
	}
	l.resolvePaths("skills.paths", own.Skills.Paths)
	if !l.keys.Skills.Enabled || slices.Contains(own.Plugins.Without, "skills") {
		l.keys.Skills.Paths = nil
	}
	l.keys.Skills.Paths = slices.Concat(own.Skills.Paths, l.keys.Skills.Paths)

	l.keys.Tools.Command, l.keys.Tools.External, l.base.Tools = own.Tools.Command, own.Tools.External, nil
	l.loadTools()
	l.checkWithheld(own.Tools.Without, agent)
	l.base.Limits = own.Limits.limits()
}

// forbidAmbientCredentials keeps a tenant's model from the identity of the machine, unless its file asks for that.
func (l *loader) forbidAmbientCredentials(e *endpoint) {
	search := hosting.Search{Cloud: e.Provider, Getenv: l.getenv}
	if hosting.IsCloud(e.Provider) && !search.Named() {
		e.CloudCredentials = cmp.Or(e.CloudCredentials, new(false))
	}
}

// checkTenantServers refuses a server that, whenever it is down, would be stood in for by the agent's.
func (l *loader) checkTenantServers(own *tenantKeys, agent *File) {
	if _, err := mcp.New(mcp.Options{Allow: own.MCP.Allow}); err != nil {
		l.yaml.Report("mcp.allow", "%v", err)
	}
	var agents []mcp.Server
	for _, member := range agent.team() {
		agents = append(agents, member.servers...)
	}
	for _, server := range l.servers {
		if !slices.Contains(own.Plugins.Without, "mcp") && slices.ContainsFunc(agents, func(s mcp.Server) bool { return s.Name == server.Name }) {
			l.yaml.Report("mcp.path", "the agent has a server %q too: rename one, or add mcp to plugins.without", server.Name)
		}
	}
}

// checkWithheld gives each tool its real name, and reports a slip that would leave the tenant the tool.
func (l *loader) checkWithheld(names []string, agent *File) {
	known := append(builtin.Names(), l.toolNames()...)
	for _, member := range agent.family() {
		known = append(known, member.toolNames()...)
	}
	for i, name := range names {
		key := yamlfile.Index("tools.without", i)
		names[i] = builtin.ToolName(name)
		switch suggestion := yamlfile.Suggest(name, known); {
		case strings.Contains(strings.TrimSuffix(name, "*"), "*"):
			l.yaml.Report(key, `a "*" can only end a name`)
		case l.matchesTool(names[i], known), agent.matchesTool(names[i], nil):
		case suggestion != "":
			l.yaml.Report(key, "the agent has no such tool%s", suggestion)
		default:
			l.warnings = append(l.warnings, fmt.Sprintf("%q in tools.without matches none of the tools that the files give the agent.", name))
		}
	}
}

func (k tenantLimitKeys) limits() heddle.Limits {
	return limitKeys{
		MaxSteps: k.MaxSteps, MaxRunTokens: k.MaxRunTokens, RunTimeout: k.RunTimeout, ToolTimeout: k.ToolTimeout,
		WaitTimeout: k.WaitTimeout, OutageWait: k.OutageWait, MaxParallelCalls: k.MaxParallelCalls, MaxResultBytes: k.MaxResultBytes,
	}.limits()
}

// envOf returns the tenant's env, with that of one of its users laid over it.
func (t *tenantFile) envOf(user string) (map[string]string, error) {
	env := map[string]string{}
	maps.Copy(env, t.env)
	if !isFileName(user) {
		return env, nil
	}
	own, err := dotenv.Load(filepath.Join(strings.TrimSuffix(t.path, ".yaml"), user+".env"))
	if err != nil {
		return nil, fmt.Errorf("the env file of user %q: %s", user, explain(err))
	}
	maps.Copy(env, own)
	return env, nil
}
