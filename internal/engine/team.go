package engine

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/heddle/heddle/internal/text/clip"
	"github.com/heddle/heddle/internal/tools/transfer"
	"github.com/heddle/heddle/tool"
	"github.com/heddle/heddle/window"
)

// Handoff converts from heddle.Handoff.
type Handoff struct{ To, Description string }

// Specialist is what sets the [Config] of a specialist apart from that of the first agent.
type Specialist struct {
	Name, Instruction string
	// HasModel and HasBudget report that those of the configuration are its own.
	HasModel, HasBudget bool
}

// compileMember gives the configuration of one agent its transfer tools and its catalog.
func (e *Engine) compileMember(config Config, team []string) (_ *Config, err error) {
	self := cmp.Or(config.Specialist.Name, e.AgentID)
	var problems []error
	config.Tools, config.transfers = slices.Clip(config.Tools), map[string]string{}
	for _, handoff := range config.Handoffs {
		switch {
		case handoff.To == self:
			problems = append(problems, fmt.Errorf("agent %q cannot hand off to itself", self))
		case !slices.Contains(team, handoff.To):
			problems = append(problems, unknownAgent(handoff.To, team))
		default:
			t := transfer.Tool(handoff.To, handoff.Description)
			config.Tools, config.transfers[t.Name] = append(config.Tools, t), handoff.To
		}
	}
	config.Catalog, err = newCatalog(e, config.Tools)
	return &config, errors.Join(append(problems, err)...)
}

func unknownAgent(name string, team []string) error {
	return fmt.Errorf("there is no agent %q: the agents are %s", clip.Head(name, 128), strings.Join(team, ", "))
}

// Team names the first agent, and then its specialists.
func (e *Engine) Team(first *Config) []string {
	names := []string{e.AgentID}
	for _, member := range first.Specialists {
		names = append(names, member.Specialist.Name)
	}
	return names
}

// CheckMember reports a name that is neither the first agent's nor a specialist's.
func (e *Engine) CheckMember(first *Config, name string) error {
	if team := e.Team(first); !slices.Contains(team, name) {
		return unknownAgent(name, team)
	}
	return nil
}

// Speaker returns the name that events and calls give for a specialist or, if that is
// empty, for the first agent. An agent that has no specialists goes unnamed.
func (e *Engine) Speaker(first *Config, specialist string) string {
	if specialist == "" && len(first.Specialists) > 0 {
		return e.AgentID
	}
	return specialist
}

// members returns the first agent's configuration, and then those of its specialists.
func (c *Config) members() []*Config { return append([]*Config{c}, c.Specialists...) }

// member returns the configuration of a specialist, or nil. The empty name is the first agent's.
func (c *Config) member(specialist string) *Config {
	if specialist == "" {
		return c
	}
	if i := slices.IndexFunc(c.Specialists, func(m *Config) bool { return m.Specialist.Name == specialist }); i >= 0 {
		return c.Specialists[i]
	}
	return nil
}

// CheckPluginTools reports plugins' tools that cannot be offered to an agent or, if none is named, to each.
func (e *Engine) CheckPluginTools(first *Config, agent string, tools []tool.Tool) error {
	set, err := compileTools(tools)
	if err == nil && agent != "" {
		err = e.CheckMember(first, agent)
	}
	for _, member := range first.members() {
		if err == nil && (agent == "" || agent == cmp.Or(member.Specialist.Name, e.AgentID)) {
			err = member.Catalog.base.Clash(set)
		}
	}
	return err
}

// Under returns the session's setup as a specialist has it, or nil if there is no such
// specialist. The empty name is the first agent's. The session's sources stay, and so
// does the lack of a tool that the SetupSession hook took away.
func (s *Setup) Under(specialist string) *Setup {
	first := cmp.Or(s.first, s)
	if specialist == "" {
		return first
	}
	if known, found := first.derived.Load(specialist); found {
		return known.(*Setup)
	}
	config := first.Config.member(specialist)
	if config == nil {
		return nil
	}
	own := &Setup{
		SessionSetup: SessionSetup{
			Tools:   slices.DeleteFunc(slices.Clone(config.Tools), func(t tool.Tool) bool { return s.TookAway(t.Name) }),
			Sources: first.Sources, Budget: config.budgetOver(first.Budget),
		},
		Config: config, compiled: maps.Clone(config.Catalog.base), first: first,
	}
	for name := range own.compiled {
		if s.TookAway(name) {
			delete(own.compiled, name)
		}
	}
	known, _ := first.derived.LoadOrStore(specialist, own)
	return known.(*Setup)
}

// TookAway reports whether the SetupSession hook has removed the first agent's tool of that name.
func (s *Setup) TookAway(name string) bool {
	first := cmp.Or(s.first, s)
	return first.Config.Catalog.Has(name) && first.compiled[name] == nil
}

// budgetOver returns a specialist's budget, given the session's. What that keeps out of the journal stays out.
func (c *Config) budgetOver(sessions window.Budget) window.Budget {
	if !c.Specialist.HasBudget {
		return sessions
	}
	own := budgetWithDefaults(c.Budget)
	own.ForgetSnapshots = own.ForgetSnapshots || sessions.ForgetSnapshots
	return own
}
