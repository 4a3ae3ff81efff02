package config_test

import (
	"strings"
	"testing"

	"github.com/heddle/heddle/config"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/schedule"
)

const reportTool = minimal + "tools: {external: [{name: report, parameters: {type: object, properties: {days: {type: integer}}}}]}\n"

func TestMistakesInTheScheduleAreNamed(t *testing.T) {
	project(t, nil)
	const start = `{id: a, session: s, cron: "@daily"`
	for entries, want := range map[string]string{
		`{session: s, cron: "@daily", input: go}`:    "schedule[0].id",
		`{id: a, session: s, input: go}`:             "schedule[0].cron",
		`{id: a, session: s, cron: soon, input: go}`: "soon",
		start + `}`:                                        "needs an input or a tool",
		start + `, input: go, tool: report}`:               "either an input, or a tool",
		start + `, input: go, time_zone: Mars/Base}`:       "Mars/Base",
		start + `, tool: reprot}`:                          `schedule[0].tool: the agent has no tool "reprot"`,
		start + `, tool: report, arguments: [1]}`:          "must be a mapping",
		start + `, tool: report, arguments: {days: many}}`: "do not suit report",
		start + `, input: a}, ` + start + `, input: b}`:    "schedule[1].id: another job",
	} {
		err := problems(t, reportTool+"schedule: ["+entries+"]", config.Overrides{})
		if len(err.Problems) != 1 || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v, want only %q", entries, err, want)
		}
	}
}

func TestDeclaredJobsFollowTheFile(t *testing.T) {
	project(t, nil)
	const kept = "schedule:\n- {id: kept, session: s, input: go, cron: '@yearly'}\n"
	runtime := open(t, load(t, reportTool+kept+`- {id: changed, session: s, tool: report, arguments: {days: 1}, cron: '@yearly'}
- {id: gone, session: t, input: go, cron: '@yearly'}`, config.Overrides{}), config.OpenOptions{})
	expect.NoError(t, runtime.DeclareJobs(t.Context()))
	jobs := runtime.Agent.Schedule()
	expect.Value(jobs.Add(t.Context(), schedule.Spec{ID: "own", SessionID: "t", Text: "go", Cron: "@yearly"}))(t)
	before := expect.Value(jobs.Get(t.Context(), "config:kept"))(t)

	write(t, "agent.yaml", reportTool+kept+"- {id: changed, session: s, tool: report, arguments: {days: 7}, cron: '@yearly'}")
	expect.Value(runtime.Reload(t.Context()))(t)
	expect.NoError(t, runtime.DeclareJobs(t.Context()))
	var stored []string
	for _, job := range expect.Value(jobs.List(t.Context(), schedule.Query{}))(t) {
		stored = append(stored, job.ID+string(job.Arguments))
	}
	expect.Equal(t, strings.Join(stored, " "), `config:changed{"days":7} config:kept own`)
	expect.Equal(t, expect.Value(jobs.Get(t.Context(), "config:kept"))(t).CreatedAt, before.CreatedAt)
}
