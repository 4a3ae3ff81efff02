package service

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/api"
	"github.com/heddle/heddle/plugin"
	"github.com/heddle/heddle/schedule"
)

func (s service) describe(context.Context, api.None) (api.Agent, error) {
	return describe(s.agent), nil
}

func describe(agent *heddle.Agent) api.Agent {
	return api.Agent{ID: agent.ID(), Models: agent.Models()}
}

// ListAgents returns the operation that describes all of a server's agents.
func ListAgents(agents []*heddle.Agent) Operation {
	return call(api.ListAgents, func(context.Context, api.None) (page api.Page[api.Agent], _ error) {
		for _, agent := range agents {
			page.Items = append(page.Items, describe(agent))
		}
		return page, nil
	})
}

func (s service) envNames(context.Context, api.None) (api.Page[string], error) {
	return api.Page[string]{Items: slices.Sorted(maps.Keys(s.agent.Env()))}, nil
}

func (s service) setEnv(_ context.Context, in api.SetEnvParams) (api.None, error) {
	return api.None{}, s.agent.SetEnv(in.Env)
}

func (s service) patchEnv(_ context.Context, in api.PatchEnvParams) (api.None, error) {
	return api.None{}, s.agent.PatchEnv(in.Env)
}

func (s service) instruction(context.Context, api.None) (api.Instruction, error) {
	return api.Instruction{Text: s.agent.Instruction()}, nil
}

func (s service) setInstruction(_ context.Context, in api.InstructionParams) (api.None, error) {
	return api.None{}, s.agent.SetInstruction(in.Text)
}

func (s service) plugins(context.Context, api.None) (api.Page[plugin.Info], error) {
	return api.Page[plugin.Info]{Items: s.agent.Plugins().List()}, nil
}

func (s service) runAction(ctx context.Context, in api.ActionParams) (json.RawMessage, error) {
	out, err := s.agent.Plugins().RunAction(ctx, in.Plugin, in.Action, in.Payload)
	if err != nil && ctx.Err() == nil && api.ProblemOf(err).Code == api.CodeInternal {
		return nil, api.Errorf(api.CodeActionFailed, "%v", err)
	}
	if len(out) == 0 {
		out = nil // which encodes as null
	}
	return out, err
}

func (s service) addJob(ctx context.Context, in api.AddJobParams) (schedule.Job, error) {
	return s.agent.Schedule().Add(ctx, in.Spec)
}

func (s service) jobs(ctx context.Context, in api.JobsParams) (api.Page[schedule.Job], error) {
	size := pageSize(in.Paging)
	jobs, err := s.agent.Schedule().List(ctx, schedule.Query{State: in.State, SessionID: in.SessionID, After: in.Cursor, Limit: size + 1})
	if len(jobs) > size {
		return api.Page[schedule.Job]{Items: jobs[:size], NextCursor: jobs[size-1].ID}, err
	}
	return api.Page[schedule.Job]{Items: jobs}, err
}

func (s service) job(ctx context.Context, in api.Job) (schedule.Job, error) {
	return s.agent.Schedule().Get(ctx, in.JobID)
}

func (s service) cancelJob(ctx context.Context, in api.Job) (schedule.Job, error) {
	return s.agent.Schedule().Cancel(ctx, in.JobID)
}

func (s service) deleteJob(ctx context.Context, in api.Job) (api.None, error) {
	return api.None{}, s.agent.Schedule().Delete(ctx, in.JobID)
}

func (s service) erase(ctx context.Context, in api.EraseParams) (heddle.Erased, error) {
	return s.agent.Erase(ctx, heddle.EraseOptions(in.EraseOptions))
}
