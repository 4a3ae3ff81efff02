package config

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/config/internal/yamlfile"
	"github.com/heddle/heddle/internal/scheduler"
	"github.com/heddle/heddle/internal/text/jsonx"
	"github.com/heddle/heddle/internal/tools/builtin"
	"github.com/heddle/heddle/internal/tools/schema"
	"github.com/heddle/heddle/schedule"
	"github.com/heddle/heddle/tool"
)

// declaredPrefix starts the id of each job that comes from the file.
const declaredPrefix = "config:"

type jobKeys struct {
	ID           string          `key:"id,required" doc:"The job's name. It is stored with config: before it."`
	Session      string          `key:"session,required" doc:"The session that it runs in, which is created if it is new."`
	SessionModel string          `key:"session_model" doc:"The name, under models, of the model that the session gets if it is new."`
	Input        string          `key:"input" format:"text" doc:"A prompt to send. Not with tool."`
	Tool         string          `key:"tool" doc:"A tool to run as a workflow, with no model. Not with input."`
	Arguments    *yamlfile.Value `key:"arguments" doc:"The tool's arguments, a mapping."`
	Cron         string          `key:"cron,required" doc:"Five fields, from minute to day of week, or a name such as @daily."`
	TimeZone     string          `key:"time_zone" doc:"The IANA name of the zone in which cron is read. The default is UTC."`
}

func (l *loader) loadSchedule() {
	seen := map[string]bool{}
	for i, keys := range l.keys.Schedule {
		key := yamlfile.Index("schedule", i)
		spec := schedule.Spec{
			ID: declaredPrefix + keys.ID, SessionID: keys.Session, Text: keys.Input, Tool: builtin.ToolName(keys.Tool),
			Arguments: l.yaml.JSON(key+".arguments", keys.Arguments, false), Cron: keys.Cron, TimeZone: keys.TimeZone,
		}
		switch err := scheduler.Check(spec); {
		case l.yaml.Failed(key):
		case seen[keys.ID]:
			l.yaml.Report(key+".id", "another job is named %q", keys.ID)
		case keys.SessionModel != "" && !slices.Contains(sortedKeys(l.keys.Models), keys.SessionModel):
			l.yaml.Report(key+".session_model", "%q is not among the names under models", keys.SessionModel)
		case keys.Input == "" && keys.Tool == "":
			l.yaml.Report(key, "needs an input or a tool")
		case err != nil:
			l.yaml.Report(key, "%v", err)
		case spec.Tool != "":
			l.checkWorkflow(key, spec)
		}
		seen[keys.ID], l.jobs = true, append(l.jobs, spec)
	}
}

// checkWorkflow checks what the file shows of a job's tool. The agent checks the rest.
func (l *loader) checkWorkflow(key string, spec schedule.Spec) {
	arguments := spec.Arguments
	if arguments == nil {
		arguments = []byte("{}")
	}
	declared := slices.IndexFunc(l.base.Tools, func(t tool.Tool) bool { return t.Name == spec.Tool })
	switch known := l.toolNames(); {
	case !slices.Contains(known, spec.Tool) && !l.mayMatchMCP(spec.Tool) && l.keys.Tenants == nil:
		l.yaml.Report(key+".tool", "the agent has no tool %q: it has %s", spec.Tool, strings.Join(known, ", "))
	case !jsonx.IsObject(arguments):
		l.yaml.Report(key+".arguments", "must be a mapping")
	case declared >= 0:
		if compiled, err := schema.Compile(l.base.Tools[declared].Parameters); err == nil { // or else that is reported
			if err := compiled.Validate(arguments); err != nil {
				l.yaml.Report(key+".arguments", "do not suit %s: %v", spec.Tool, err)
			}
		}
	}
}

// DeclareJobs makes the stored jobs whose ids start with "config:" match the key schedule of the
// file in force. It creates their sessions, and replaces or deletes those that the file no longer has.
func (r *Runtime) DeclareJobs(ctx context.Context) error {
	r.parts.mu.Lock()
	defer r.parts.mu.Unlock()
	specs := r.source.file.jobs
	problems := r.deleteJobsExcept(ctx, specs)
	for i, spec := range specs {
		if err := r.declareJob(ctx, spec, r.source.file.keys.Schedule[i].SessionModel); err != nil {
			problems = errors.Join(problems, fmt.Errorf("job %q: %w", spec.ID, err))
		}
	}
	return problems
}

func (r *Runtime) declareJob(ctx context.Context, spec schedule.Spec, sessionModel string) error {
	sessions := r.Agent.Sessions()
	_, err := sessions.Get(ctx, spec.SessionID)
	if errors.Is(err, heddle.ErrNotFound) {
		_, err = sessions.Create(ctx, heddle.SessionOptions{ID: spec.SessionID, Model: sessionModel})
	}
	if err != nil && !errors.Is(err, heddle.ErrExists) { // another server may be first
		return err
	}
	jobs := r.Agent.Schedule()
	_, err = jobs.Add(ctx, spec)
	if errors.Is(err, heddle.ErrExists) { // with another spec
		if err = r.deleteJob(ctx, spec.ID); err == nil {
			_, err = jobs.Add(ctx, spec)
		}
	}
	return err
}

func (r *Runtime) deleteJobsExcept(ctx context.Context, kept []schedule.Spec) error {
	for query := (schedule.Query{After: declaredPrefix, Limit: 100}); ; {
		page, err := r.Agent.Schedule().List(ctx, query)
		if err != nil || len(page) == 0 {
			return err
		}
		for _, job := range page {
			if query.After = job.ID; !strings.HasPrefix(job.ID, declaredPrefix) {
				return nil
			}
			if !slices.ContainsFunc(kept, func(spec schedule.Spec) bool { return spec.ID == job.ID }) {
				if err := r.deleteJob(ctx, job.ID); err != nil {
					return err
				}
			}
		}
	}
}

// deleteJob does not mind that another server was first.
func (r *Runtime) deleteJob(ctx context.Context, id string) error {
	if err := r.Agent.Schedule().Delete(ctx, id); !errors.Is(err, heddle.ErrNotFound) {
		return err
	}
	return nil
}
