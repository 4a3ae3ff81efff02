package heddle_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/plugin"
	"github.com/heddle/heddle/schedule"
)

var everything = heddle.ExportOptions{Children: true, Jobs: true, PluginData: true}

// startFamily starts an agent that has adopted "helper", with a plugin that has the action notes.add.
func startFamily(t *testing.T, store journal.Store, plugins ...plugin.Plugin) (h *harness, helper *heddle.Agent) {
	helper = start(t, heddle.Options{ID: "helper", Store: store, Plugins: plugins}).agent
	add := plugin.NewAction("add", "", func(context.Context, map[string]string) (bool, error) { return true, nil })
	h = start(t, heddle.Options{Store: store, Model: heddletest.Always(say("ok")), Plugins: append(plugins, plugin.Plugin{Name: "notes", Actions: []plugin.Action{add}})})
	expect.NoError(t, h.agent.Adopt(helper))
	return h, helper
}

// exportFamily exports "root", which has a child, a grandchild, jobs and items. Each of them holds the secret.
func exportFamily(t *testing.T, store journal.Store, opts heddle.ExportOptions) string {
	h, helper := startFamily(t, store)
	root := expect.Value(h.agent.Sessions().Create(h.ctx, heddle.SessionOptions{ID: "root"}))(t)
	expect.Value(helper.Sessions().Create(h.ctx, heddle.SessionOptions{ID: "child", Instruction: secret, Parent: heddle.SessionRef{AgentID: h.agent.ID(), SessionID: "root"}}))(t)
	expect.Value(helper.Sessions().Create(h.ctx, heddle.SessionOptions{ID: "a grandchild", Parent: heddle.SessionRef{AgentID: "helper", SessionID: "child"}}))(t)
	for _, spec := range []schedule.Spec{
		{ID: "action", Plugin: "notes", Action: "add", Payload: json.RawMessage(`{"session_id":"root","text":"` + secret + `"}`)},
		{ID: "prompt", SessionID: "root", Text: "Remind me of " + secret},
		{ID: "another's", SessionID: "s", Text: "Not this"},
	} {
		spec.Delay = schedule.Duration(time.Hour)
		expect.Value(h.agent.Schedule().Add(h.ctx, spec))(t)
	}
	for _, item := range []journal.Item{
		{Agent: h.agent.ID(), Space: "plugin/notes/all", Key: "root", Owner: "root"},
		{Agent: "helper", Space: "plugin/notes/all", Key: "child", Owner: "child"},
		{Agent: h.agent.ID(), Space: "plugin/notes/all", Key: "shared"},
		{Agent: h.agent.ID(), Space: "milestones", Key: "index", Owner: "root"},
	} {
		item.Value = []byte(`{"note":"` + secret + `"}`)
		expect.Value(store.PutItem(h.ctx, item))(t)
	}
	var lines strings.Builder
	expect.NoError(t, root.ExportWith(h.ctx, &lines, opts))
	return lines.String()
}

func TestAnExportHoldsOnlyWhatIsAskedFor(t *testing.T) {
	marks := []string{`"heddle_format":2`, `"a grandchild"`, `"id":"action"`, `"id":"prompt"`, `"key":"root"`, `"key":"child"`, "another's", "shared", "milestones"}
	for opts, want := range map[heddle.ExportOptions]string{
		{}: "---------", {Children: true}: "++-------", {Jobs: true}: "+-++-----", {PluginData: true}: "+---+----", everything: "++++++---",
	} {
		export, got := exportFamily(t, journal.NewMemory(), opts), ""
		for _, mark := range marks {
			got += map[bool]string{true: "+", false: "-"}[strings.Contains(export, mark)]
		}
		expect.Equal(t, got, want, fmt.Sprintf("%+v", opts))
	}
}

func TestAnImportRestoresChildrenJobsAndPluginData(t *testing.T) {
	export := exportFamily(t, openSQLite(t, t.TempDir()), everything)
	h, _ := startFamily(t, openSQLite(t, t.TempDir()))
	root := expect.Value(h.agent.Sessions().Import(h.ctx, strings.NewReader(export), ""))(t)
	var again strings.Builder
	expect.NoError(t, root.ExportWith(h.ctx, &again, everything))
	expect.Equal(t, again.String(), export)
}

func TestImportedJobsFireAndGuardrailsScreenAllThatIsImported(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		export := exportFamily(t, journal.NewMemory(), everything)
		h, _ := startFamily(t, journal.NewMemory(), masking())
		h.session = expect.Value(h.agent.Sessions().Import(h.ctx, strings.NewReader(export), ""))(t)
		var again strings.Builder
		expect.NoError(t, h.session.ExportWith(h.ctx, &again, everything))
		expect.Equal(t, strings.Count(again.String(), "***"), 5)
		lacksSecret(t, "the family", again.String())

		time.Sleep(time.Hour)
		synctest.Wait()
		h.ctx = t.Context()
		expect.Equal(t, h.messages()[0].Text(), "Remind me of ***")
		expect.Equal(t, expect.Value(h.agent.Schedule().Get(h.ctx, "action"))(t).State, schedule.Succeeded)
	})
}

func TestChildrenFollowAParentThatIsImportedUnderAnotherID(t *testing.T) {
	store := journal.NewMemory()
	h, _ := startFamily(t, store)
	expect.Value(h.agent.Sessions().Import(h.ctx, strings.NewReader(exportFamily(t, journal.NewMemory(), heddle.ExportOptions{Children: true})), "moved"))(t)
	expect.Equal(t, expect.Value(store.Head(h.ctx, journal.ID{Agent: "helper", Session: "child"}))(t).Parent.Session, "moved")
}

// fullStore cannot store the job "prompt", which is the last thing in the family's export.
type fullStore struct {
	journal.Store
	journal.Eraser
}

func (s fullStore) PutItem(ctx context.Context, item journal.Item) (int64, error) {
	if item.Key == "prompt" {
		return 0, errors.New("the disk is full")
	}
	return s.Store.PutItem(ctx, item)
}

func TestAFailedImportLeavesNothingBehind(t *testing.T) {
	export := exportFamily(t, journal.NewMemory(), everything)
	for _, c := range []struct {
		want, export, id string
		prepare          func(h *harness, helper *heddle.Agent)
	}{
		{want: "the disk is full", export: export},
		{want: "it has 2 of 3 sessions", export: export[:strings.LastIndex(export, `{"heddle_format"`)]},
		{want: "cannot be given another id", export: export, id: "other"},
		{want: "is not a plugin's data", export: strings.Replace(export, "plugin/notes/all", "offers", 1)},
		{want: `is not for session "root"`, export: strings.Replace(export, `"session_id":"root","input"`, `"session_id":"s","input"`, 1)},
		{want: "no sub-agent of this one", export: strings.ReplaceAll(export, `"helper"`, `"stranger"`)},
		{want: `session "a grandchild" already exists`, export: export, prepare: func(h *harness, helper *heddle.Agent) {
			expect.Value(helper.Sessions().Open(h.ctx, "a grandchild"))(t)
		}},
		{want: `job "action" already exists`, export: export, prepare: func(h *harness, _ *heddle.Agent) {
			expect.Value(h.agent.Schedule().Add(h.ctx, schedule.Spec{ID: "action", SessionID: "s", Text: "mine", Cron: "@yearly"}))(t)
		}},
	} {
		memory := journal.NewMemory()
		h, helper := startFamily(t, fullStore{memory, memory.(journal.Eraser)})
		if c.prepare != nil {
			c.prepare(h, helper)
		}
		stored := func() (all []string) {
			for _, agent := range []string{h.agent.ID(), "helper"} {
				heads, _, err := memory.List(h.ctx, journal.Query{Agent: agent, Limit: 10})
				expect.NoError(t, err)
				all = append(all, toJSON(t, heads))
				for _, space := range []string{"schedule", "plugin/notes/all"} {
					all = append(all, fmt.Sprint(expect.Value(memory.Items(h.ctx, journal.ItemQuery{Agent: agent, Space: space}))(t)))
				}
			}
			return all
		}
		before := stored()
		_, err := h.agent.Sessions().Import(h.ctx, strings.NewReader(c.export), c.id)
		expect.Contains(t, fmt.Sprint(err), c.want)
		expect.Equal(t, errors.Is(err, heddle.ErrExists), c.prepare != nil, c.want)
		expect.Equal(t, stored(), before, c.want)
	}
}
