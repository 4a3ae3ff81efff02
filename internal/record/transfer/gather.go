package transfer

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/heddle/heddle/internal/scheduler"
	"github.com/heddle/heddle/internal/screen"
	"github.com/heddle/heddle/internal/storage/shortcut"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/schedule"
)

// pluginSpaces starts the name of each space of plugin.Data. All other items but jobs are the runtime's own indexes.
const pluginSpaces = "plugin/"

// member is a session to export, with a header that has what comes with it.
type member struct {
	id     journal.ID
	header Header
}

// gather returns the sessions of an export. Their order depends on nothing but what is stored, so that a download can go on where it broke off.
func gather(ctx context.Context, store journal.Store, id journal.ID, include Include) ([]member, error) {
	family := []journal.Member{{Head: journal.Head{ID: id}}}
	if include.Children || include.PluginData {
		eraser, ok := shortcut.Of[journal.Eraser](store)
		if !ok {
			return nil, invalidf("the store cannot list a session's children or its plugins' data, since it is no journal.Eraser")
		}
		all, err := eraser.Family(ctx, id)
		if err != nil {
			return nil, err
		}
		if family = parentsFirst(all, id); !include.Children {
			family = family[:1]
		}
	}
	members := make([]member, len(family))
	for i, m := range family {
		if members[i].id = m.ID; len(family) > 1 {
			members[i].header.Agent = m.ID.Agent
		}
		if include.PluginData {
			var err error
			if members[i].header.Data, err = pluginData(ctx, store, m); err != nil {
				return nil, err
			}
		}
	}
	if members[0].header.Descendants = len(members) - 1; include.Jobs {
		return members, addJobs(ctx, store, members)
	}
	return members, nil
}

func parentsFirst(family []journal.Member, root journal.ID) (ordered []journal.Member) {
	slices.SortFunc(family, func(a, b journal.Member) int {
		return cmp.Or(a.CreatedAt.Compare(b.CreatedAt), cmp.Compare(a.ID.Agent, b.ID.Agent), cmp.Compare(a.ID.Session, b.ID.Session))
	})
	children := map[journal.ID][]journal.Member{}
	for _, m := range family {
		if m.ID == root {
			ordered = append(ordered, m)
		} else {
			children[m.Parent] = append(children[m.Parent], m)
		}
	}
	for i := 0; i < len(ordered); i++ {
		ordered = append(ordered, children[ordered[i].ID]...)
	}
	return ordered
}

func pluginData(ctx context.Context, store journal.Store, m journal.Member) (data []PluginItem, _ error) {
	for _, item := range m.Items {
		if !strings.HasPrefix(item.Space, pluginSpaces) {
			continue
		}
		found, err := store.Items(ctx, journal.ItemQuery{Agent: m.ID.Agent, Space: item.Space, Key: item.Key})
		if err != nil {
			return nil, err
		}
		if len(found) > 0 {
			data = append(data, PluginItem{item.Space, item.Key, found[0].Value})
		}
	}
	slices.SortFunc(data, func(a, b PluginItem) int { return cmp.Or(cmp.Compare(a.Space, b.Space), cmp.Compare(a.Key, b.Key)) })
	return data, nil
}

// sessionOf names the session that a job prompts, or on which it runs a plugin's action.
func sessionOf(spec schedule.Spec) string {
	return cmp.Or(spec.SessionID, screen.SessionIn(spec.Payload))
}

// addJobs reads all the jobs of the members' agents, since no session owns one that runs an action.
func addJobs(ctx context.Context, store journal.Store, members []member) error {
	byAgent := map[string]map[string]*Header{}
	for i, m := range members {
		if byAgent[m.id.Agent] == nil {
			byAgent[m.id.Agent] = map[string]*Header{}
		}
		byAgent[m.id.Agent][m.id.Session] = &members[i].header
	}
	for agent, headers := range byAgent {
		jobs, err := scheduler.Export(ctx, store, agent, func(spec schedule.Spec) bool { return headers[sessionOf(spec)] != nil })
		if err != nil {
			return err
		}
		for _, job := range jobs {
			header := headers[sessionOf(job.Spec)]
			header.Jobs = append(header.Jobs, job)
		}
	}
	return nil
}
