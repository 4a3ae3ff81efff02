// Package config turns agent.yaml, with its context.yaml and templates, into an agent.
//
// [Load] reads and checks a file, and reports all its problems at once.
// [File.Open] then opens the store and starts the agent. A program that wants
// to do that itself takes [File.Options].
//
// An agent.yaml is code: it can name programs to run. Load only files that you trust.
// A program whose agents use exec_command must call shell.Init first in main.
package config

import (
	"cmp"
	"os"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/plugin"
	"github.com/heddle/heddle/schedule"
	"github.com/heddle/heddle/state"
	"github.com/heddle/heddle/toolkit/mcp"
)

// Overrides replaces values of the file, as command-line flags do.
type Overrides struct {
	// Model is "provider/name". With another provider than the file's, only
	// max_tokens, tool_choice, response_format and fallbacks stay of the file's model.
	Model   string
	BaseURL string
	// Workspace, if relative, starts at the current folder.
	Workspace string
	// Allow and Deny name "writes", "execute" or a tool. No rule of the file
	// makes an exception to Deny.
	Allow, Deny []string
	// AppVersion is the agent's [heddle.Options.AppVersion]. A sub-agent has none, since it runs where its parent does.
	AppVersion string
	// IgnoreDotEnv leaves the .env beside the file, and those of its sub-agents,
	// unread. The agent then has no [heddle.Options.Path].
	IgnoreDotEnv bool
}

// File is a checked configuration. It is safe for concurrent use.
type File struct {
	// path is absolute. After [Default], there need be no file at it.
	path string
	keys agentKeys
	// jobs are those of the key schedule.
	jobs []schedule.Spec
	// env is the .env beside the file, over that of the parent.
	env map[string]string
	// base holds the options that need neither a secret nor a store.
	base heddle.Options

	model        endpoint
	fallbacks    []endpoint
	summaryModel *endpoint
	// listedModels are those of the key models.
	listedModels map[string]endpoint
	permissions  permissions
	servers      []mcp.Server
	// guardrails are the plugins that even a read-only agent has, since it may import.
	guardrails []plugin.Plugin
	// parent is set in a sub-agent's File.
	parent    *File
	subagents []subagentFile
	// group holds the files that were loaded together, this one among them. It is nil for one alone, and in a sub-agent's File.
	group []*File
	// first is set in the File of an agent that sessions are handed to. It is the one that they
	// start with, whose specialists lists all such agents, whichever file's handoffs names them.
	first       *File
	specialists []*File
	handoffs    []handoffFile
	// keepsBudget is set in a specialist's File that has no budget of its own.
	keepsBudget bool
	// sources lists the files that the configuration is made of.
	sources  []string
	warnings []string
	// reread makes the File again from what is on disk. It is nil in a sub-agent's.
	reread func() (*File, error)
	// maxBytes limits each file, and initial holds the slots' initial values.
	maxBytes int64
	initial  state.State

	// tenantsName is the tenants' folder as the user would type it.
	tenantsName string
	// isTenant is set in a tenant's File, whose variables come from env alone.
	isTenant bool
	// tenantSecrets names the variables with a tenant's keys, in a File that opens tools for it.
	tenantSecrets []string
}

// Load reads the agent.yaml at path and the files that it names. It changes
// nothing, starts nothing and needs no key. Its error is an [*Error].
//
// Each file may have 4 MiB, or as many bytes as HEDDLE_MAX_CONFIG_BYTES says.
func Load(path string, o Overrides) (*File, error) {
	l, err := newLoader(path, o)
	if err != nil {
		return nil, err
	}
	path = l.path
	l.reread = func() (*File, error) { return Load(path, o) }
	return l.load()
}

// Default returns the configuration that an agent.yaml in dir would give if it
// had only [Overrides.Model]: an agent with the read-only file tools. Its error is an [*Error].
func Default(dir string, o Overrides) (*File, error) {
	l, err := newLoader(resolve(dir, "agent.yaml"), o)
	if err != nil {
		return nil, err
	}
	dir = l.dir
	l.reread = func() (*File, error) { return Default(dir, o) }
	return l.loadDefaults()
}

// Name returns the agent's id.
func (f *File) Name() string { return f.keys.Name }

// SubagentIDs returns the ids under which the sub-agents, at any depth, keep their sessions.
func (f *File) SubagentIDs() (ids []string) {
	for _, member := range f.family()[1:] {
		if member.first == nil { // a specialist has no sessions of its own
			ids = append(ids, member.base.ID)
		}
	}
	return ids
}

// ModelName returns "provider/name".
func (f *File) ModelName() string { return f.model.Provider + "/" + f.model.Name }

// Workspace returns the absolute path of the folder that the tools work in.
func (f *File) Workspace() string { return f.base.Workspace }

// getenv looks in .env and then in the process's environment.
func (f *File) getenv(name string) string {
	if f.isTenant {
		return f.env[name]
	}
	return cmp.Or(f.env[name], os.Getenv(name))
}
