package baseline

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/schedule"
	"github.com/heddle/heddle/toolkit/goal"
	"github.com/heddle/heddle/toolkit/memory"
)

// observed is all that a shop shows through the public API.
type observed struct {
	// Sessions has "agent/session" as its keys.
	Sessions map[string]observedSession
	Jobs     []schedule.Job
	Stock    map[string]int
	Settings order
	Goal     goal.Goal
	Memories []memory.Item
}

type observedSession struct {
	Info     heddle.SessionInfo
	Messages []heddle.Message
	Timeline []heddle.Event
	Results  []heddle.Result
	Steps    []heddle.Explanation
}

func (s *shop) observe() observed {
	t, ctx := s.t, s.t.Context()
	o := observed{
		Sessions: map[string]observedSession{}, Stock: map[string]int{},
		Jobs:     expect.Value(s.agent.Schedule().List(ctx, schedule.Query{}))(t),
		Goal:     expect.Value(goal.Of(s.agent.Plugins(), "goal").Status(ctx))(t),
		Memories: expect.Value(s.index.Find(ctx, memories, memory.Query{}))(t),
	}
	for _, entry := range all(t, s.stock().List(ctx, "")) {
		o.Stock[entry.Key] = entry.Value
	}
	expect.NoError(t, s.agent.PluginHost().LoadSettings(ctx, &o.Settings))
	for _, agent := range []*heddle.Agent{s.agent, s.clerk} {
		for _, id := range s.sessionIDs(agent) {
			o.Sessions[agent.ID()+"/"+id] = s.observeSession(expect.Value(agent.Sessions().Get(ctx, id))(t))
		}
	}
	return o
}

// sessionIDs includes the archived sessions.
func (s *shop) sessionIDs(agent *heddle.Agent) (ids []string) {
	t, ctx := s.t, s.t.Context()
	listed := expect.Value(agent.Sessions().List(ctx, heddle.ListOptions{}))(t)
	archived := expect.Value(agent.Sessions().Archived(ctx, heddle.ListOptions{}))(t)
	for _, session := range slices.Concat(listed.Items, archived.Items) {
		ids = append(ids, session.ID)
	}
	return ids
}

// observeSession also checks that each request is rebuilt byte for byte.
func (s *shop) observeSession(session *heddle.Session) observedSession {
	t, ctx := s.t, s.t.Context()
	o := observedSession{Info: expect.Value(session.Info(ctx))(t), Messages: all(t, session.Messages(ctx, 0)), Timeline: all(t, session.Timeline(ctx, 0))}
	for _, e := range o.Timeline {
		if e.Type == heddle.EventRunStarted {
			o.Results = append(o.Results, expect.Value(expect.Value(session.Run(ctx, e.RunID))(t).Result(ctx))(t))
		}
	}
	var encoders []model.Replayer
	for m := range maps.Values(s.models) {
		encoders = append(encoders, m.(model.Replayer))
	}
	for step := range o.Info.Steps {
		explained := expect.Value(session.Explain(ctx, step, encoders...))(t)
		if !explained.Exact {
			t.Errorf("step %d of %s is not rebuilt exactly: %s", step, session.ID(), explained.Note)
		}
		explained.Body = fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(explained.Body)))
		o.Steps = append(o.Steps, explained)
	}
	return o
}

// expectRecorded fails unless the JSON of got has all of recorded. Later versions may add members to objects.
func expectRecorded[T observed | observedSession](t *testing.T, got T, recorded []byte) {
	t.Helper()
	var have, want any
	expect.NoError(t, json.Unmarshal(expect.Value(json.Marshal(got))(t), &have))
	expect.NoError(t, json.Unmarshal(recorded, &want))
	if differences := compare("", have, want); len(differences) > 0 {
		t.Fatalf("%d values differ from what was recorded, such as\n%s", len(differences), slices.Min(differences))
	}
}

// corrected gives the right value where a release reported a wrong one.
var corrected = map[string]string{
	".Sessions.shop/queued.Info.phase": "active", // 1.0 said terminal, though a prompt was acknowledged
}

func compare(path string, have, want any) (differences []string) {
	if right, ok := corrected[path]; ok {
		want = right
	}
	switch want := want.(type) {
	case map[string]any:
		if have, ok := have.(map[string]any); ok {
			for name := range want {
				differences = append(differences, compare(path+"."+name, have[name], want[name])...)
			}
			return differences
		}
	case []any:
		if have, ok := have.([]any); ok && len(have) == len(want) {
			for i := range want {
				differences = append(differences, compare(fmt.Sprintf("%s[%d]", path, i), have[i], want[i])...)
			}
			return differences
		}
	default:
		if have == want {
			return nil
		}
	}
	return []string{fmt.Sprintf("%s = %.200s, want %.200s", path, fmt.Sprint(have), fmt.Sprint(want))}
}
