package config

import (
	"context"
	"errors"
	"slices"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/plugin"
	"github.com/heddle/heddle/toolkit/memory"
)

// erasingPlugins returns the plugins of an agent that is opened only to erase.
func (f *File) erasingPlugins(p *parts, o OpenOptions) ([]plugin.Plugin, error) {
	earlier := len(p.subagents)
	for _, member := range f.team() {
		if _, err := member.startSubagents(p, o); err != nil { // their own plugin would act on their runs
			return nil, err
		}
	}
	children := slices.Clone(p.subagents[earlier:])
	plugins := []plugin.Plugin{{Name: "subagents", Start: func(ctx context.Context, _ *plugin.Host) (err error) {
		for _, child := range children {
			err = errors.Join(err, heddle.AgentFrom(ctx).Adopt(child))
		}
		return err
	}}}
	owner, _ := f.sharing(hasMemory)
	if owner == nil {
		return plugins, nil
	}
	memories, err := memory.New(owner.memoryOptions(p.index))
	return append(plugins, memories), err
}
