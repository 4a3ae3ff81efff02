package service

import (
	"github.com/heddle/heddle/internal/api"
	"github.com/heddle/heddle/server/auth"
)

// The names of the operations that a single transport has.
const (
	RunAGUI     = "agui.run"
	ReadMetrics = "metrics"
)

// rule says who may use an operation, beside the operator.
type rule struct {
	// A user gets the operation only on a session of their own. What they may send
	// is in [Access.narrow], and what they get back in [Access.show].
	user, reader, worker bool
	// prompts counts a call against a user's prompts.
	prompts bool
}

// rules is the one place that says who may do what. An operation that is not here is for operators only.
var rules = map[string]rule{
	api.GetAgent.Name:   {user: true, reader: true, worker: true},
	api.ListAgents.Name: {user: true, reader: true, worker: true},
	api.MethodCancel:    {user: true, reader: true, worker: true},

	api.CreateSession.Name: {user: true},
	api.DeleteSession.Name: {user: true},
	api.Archive.Name:       {user: true},
	api.Unarchive.Name:     {user: true},
	api.SendPrompt.Name:    {user: true, prompts: true},
	api.Retry.Name:         {user: true, prompts: true},
	api.Resume.Name:        {user: true},
	api.Stop.Name:          {user: true},
	api.StopRun.Name:       {user: true},
	RunAGUI:                {user: true},

	api.Rename.Name:       {user: true, prompts: true},
	api.Rewind.Name:       {user: true, prompts: true},
	api.Edit.Name:         {user: true, prompts: true},
	api.Regenerate.Name:   {user: true, prompts: true},
	api.SwitchBranch.Name: {user: true, prompts: true},
	api.ListBranches.Name: {user: true, reader: true},

	api.SendAnswer.Name: {user: true, worker: true},
	api.Claim.Name:      {worker: true},
	api.Renew.Name:      {worker: true},

	api.CallTool.Name:         {user: true, prompts: true},
	api.SendSignal.Name:       {user: true, prompts: true},
	api.CancelBackground.Name: {user: true},
	api.ListBackground.Name:   {user: true, reader: true},

	api.ListSessions.Name: {user: true, reader: true},
	api.ListArchive.Name:  {user: true, reader: true},
	api.GetSession.Name:   {user: true, reader: true},
	api.GetState.Name:     {user: true, reader: true},
	api.Messages.Name:     {user: true, reader: true},
	api.Timeline.Name:     {user: true, reader: true},
	api.Events.Name:       {user: true, reader: true},
	api.GetRun.Name:       {user: true, reader: true},
	api.RunEvents.Name:    {user: true, reader: true},

	api.Export.Name:         {reader: true},
	api.Steps.Name:          {reader: true},
	api.Explain.Name:        {reader: true},
	api.GetEnv.Name:         {reader: true},
	api.GetInstruction.Name: {reader: true},
	api.ListPlugins.Name:    {reader: true},
	api.ListJobs.Name:       {reader: true},
	api.GetJob.Name:         {reader: true},
	ReadMetrics:             {reader: true},
}

// Roles names those who may use the operation.
func Roles(operation string) (names []string) {
	for _, role := range []auth.Role{auth.Operator, auth.Reader, auth.Worker, auth.User} {
		if rules[operation].allows(role) {
			names = append(names, roleName(role))
		}
	}
	return names
}

func (r rule) allows(role auth.Role) bool {
	return role == auth.Operator || role == auth.User && r.user || role == auth.Reader && r.reader || role == auth.Worker && r.worker
}

// roleName is what messages and documents call a role.
func roleName(role auth.Role) string {
	if role == auth.User {
		return "user"
	}
	return string(role)
}

func forbidden(format string, args ...any) error {
	return api.Errorf(api.CodeForbidden, format, args...)
}
