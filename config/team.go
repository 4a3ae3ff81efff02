package config

import (
	"context"
	"slices"
	"strings"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/tools/transfer"
	"github.com/heddle/heddle/plugin"
	"github.com/heddle/heddle/state"
	"github.com/heddle/heddle/tool"
)

// addSpecialists adds the agents that the file's sessions can be handed to.
func (f *File) addSpecialists(options *heddle.Options) error {
	options.Handoffs = f.openHandoffs()
	for _, member := range f.specialists {
		tools, err := member.openTools()
		if err != nil {
			return err
		}
		base := member.base
		specialist := heddle.Specialist{
			Name: member.teamName(), Handoffs: member.openHandoffs(), Instruction: base.Instruction, Sections: base.Sections,
			Model: member.openModel(), ToolChoice: base.ToolChoice, OutputSchema: base.OutputSchema, Tools: tools, Policy: member.permissions.policy,
		}
		if !member.keepsBudget {
			specialist.Budget = new(member.openBudget())
		}
		options.Specialists = append(options.Specialists, specialist)
		for _, slot := range base.Slots {
			if !slices.ContainsFunc(options.Slots, func(known state.Declaration) bool { return known.Name() == slot.Name() }) {
				options.Slots = append(options.Slots, slot)
			}
		}
	}
	return nil
}

func (f *File) openHandoffs() (handoffs []heddle.Handoff) {
	for _, h := range f.handoffs {
		handoffs = append(handoffs, heddle.Handoff{To: h.file.teamName(), Description: h.description})
	}
	return handoffs
}

// firstPolicy is the file's permissions, for all calls but those of its specialists, which have their own.
func (f *File) firstPolicy(ctx context.Context, call *tool.Call) (tool.Permission, error) {
	if slices.ContainsFunc(f.specialists, func(member *File) bool { return member.teamName() == call.Agent }) {
		return tool.Allow, nil
	}
	return f.permissions.policy(ctx, call)
}

// pluginName returns the name of one of the plugins of which each agent in a team has its own.
func (f *File) pluginName(kind string) string {
	if f.first == nil {
		return kind
	}
	return kind + "." + strings.TrimPrefix(transfer.ToolName(f.teamName()), transfer.ToolName(""))
}

// forItself offers a plugin to this agent alone, and not to the rest of its team.
func (f *File) forItself(p plugin.Plugin) plugin.Plugin {
	if f.first != nil || len(f.specialists) > 0 {
		p.Name, p.Agents = f.pluginName(p.Name), []string{f.teamName()}
	}
	return p
}

// sharing returns the first agent of the team that has a feature, if any has, and what [plugin.Plugin.Agents] is to be.
func (f *File) sharing(has func(*File) bool) (first *File, agents []string) {
	for _, member := range f.team() {
		if !has(member) {
			continue
		}
		if first == nil {
			first = member
		}
		if len(f.specialists) > 0 {
			agents = append(agents, member.teamName())
		}
	}
	return first, agents
}

func hasMemory(f *File) bool { return f.keys.Memory.Enabled }

func hasTodo(f *File) bool { return f.keys.Todo.Enabled }
