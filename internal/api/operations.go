// Package api is the contract between packages server and client: each
// operation with its route and JSON-RPC method, its parameters and its errors.
//
// The JSON form of an operation's parameters is its JSON-RPC params. Over HTTP
// the field tagged body is the body, those tagged path fill the route's
// placeholders, and the others make up the query.
package api

import (
	"encoding/json"
	"net/http"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/plugin"
	"github.com/heddle/heddle/schedule"
	"github.com/heddle/heddle/state"
)

// Route is how the transports name an operation.
type Route struct {
	// Name is the JSON-RPC method and the OpenAPI operation id.
	Name         string
	Method, Path string
	// Status is that of success over HTTP.
	Status  int
	Summary string
}

// Op is an operation with one result.
type Op[In, Out any] Route

// Stream is an operation that yields events.
type Stream[In any] Route

const (
	get, post, put, patch, del       = http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete
	ok, created, accepted, noContent = http.StatusOK, http.StatusCreated, http.StatusAccepted, http.StatusNoContent
)

// The operations on the collection of sessions.
var (
	CreateSession = Op[CreateParams, heddle.SessionInfo]{"sessions.create", post, "/v1/sessions", created, "Create a session"}
	ListSessions  = Op[ListParams, heddle.SessionPage]{"sessions.list", get, "/v1/sessions", ok, "List the sessions that are not archived, the newest first"}
	GetSession    = Op[Session, heddle.SessionInfo]{"sessions.get", get, "/v1/sessions/{id}", ok, "Get a session's phase, state, open waits and totals"}
	DeleteSession = Op[Session, None]{"sessions.delete", del, "/v1/sessions/{id}", noContent, "Erase a session with its children and jobs"}
	Rename        = Op[RenameParams, heddle.SessionInfo]{"sessions.rename", patch, "/v1/sessions/{id}", ok, "Give a session a title"}
	Fork          = Op[ForkParams, heddle.SessionInfo]{"sessions.fork", post, "/v1/sessions/{id}/fork", created, "Copy a session up to a message or the end of a step"}
	Export        = Op[ExportParams, Lines]{"sessions.export", get, "/v1/sessions/{id}/export", ok, "Export a session as JSON Lines"}
	Import        = Op[ImportParams, heddle.SessionInfo]{"sessions.import", post, "/v1/import", created, "Import an exported session"}
	ImportHistory = Op[HistoryParams, Imported]{"sessions.import_history", post, "/v1/import/history", created, "Create a session with a history from another system"}
	Archive       = Op[Session, heddle.SessionInfo]{"sessions.archive", post, "/v1/sessions/{id}/archive", ok, "Archive a session that has no unfinished run"}
	Unarchive     = Op[Session, heddle.SessionInfo]{"sessions.unarchive", post, "/v1/sessions/{id}/unarchive", ok, "Bring a session back from the archive"}
	ListArchive   = Op[ListParams, heddle.SessionPage]{"archive.list", get, "/v1/archive", ok, "List the archived sessions"}
	CleanArchive  = Op[None, Cleaned]{"archive.clean", del, "/v1/archive", ok, "Erase every archived session"}
)

// The operations on one session and its runs.
var (
	SendPrompt = Op[PromptParams, Started]{"session.prompt", post, "/v1/sessions/{id}/prompt", accepted, "Start a run, or steer the one in progress"}
	SendAnswer = Op[AnswerParams, Started]{"session.answer", post, "/v1/sessions/{id}/answers/{pending}", accepted, "Give an approval, a question's answer or an external tool's result"}
	Resume     = Op[ResumeParams, Started]{"session.resume", post, "/v1/sessions/{id}/resume", accepted, "Go on with an interrupted run"}
	Retry      = Op[RetryParams, Started]{"session.retry", post, "/v1/sessions/{id}/retry", accepted, "Go on with a run that has failed, or try a parked one at once"}
	Stop       = Op[Session, None]{"session.stop", post, "/v1/sessions/{id}/stop", noContent, "Stop the current run, if there is one"}
	Compact    = Op[Session, None]{"session.compact", post, "/v1/sessions/{id}/compact", noContent, "Summarise the older history"}
	HandOff    = Op[HandoffParams, None]{"session.handoff", post, "/v1/sessions/{id}/handoff", noContent, "Hand the session to another agent"}
	SetContext = Op[ContextParams, None]{"session.set_context", put, "/v1/sessions/{id}/context", noContent, "Replace the context that is pushed to later steps"}
	GetState   = Op[Session, state.State]{"session.state", get, "/v1/sessions/{id}/state", ok, "Get the state of the latest run"}
	Messages   = Op[RangeParams, Page[heddle.Message]]{"session.messages", get, "/v1/sessions/{id}/messages", ok, "List the history of the current branch"}
	Steps      = Op[RangeParams, Page[heddle.Step]]{"session.steps", get, "/v1/sessions/{id}/steps", ok, "List the steps with their token counts"}
	Explain    = Op[StepParams, heddle.Explanation]{"session.explain", get, "/v1/sessions/{id}/steps/{n}", ok, "Explain what the model saw at a step"}
	Timeline   = Op[TimelineParams, Page[Event]]{"session.timeline", get, "/v1/sessions/{id}/timeline", ok, "List the stored events"}
	Events     = Stream[EventsParams]{"session.events", get, "/v1/sessions/{id}/events", ok, "Follow a session's events without end"}

	GetRun    = Op[RunParams, Result]{"run.get", get, "/v1/sessions/{id}/runs/{run}", ok, "Get how a run stands, or wait for it"}
	StopRun   = Op[Run, None]{"run.stop", post, "/v1/sessions/{id}/runs/{run}/stop", noContent, "Stop one run, even if it has not started"}
	RunEvents = Stream[RunEventsParams]{"run.events", get, "/v1/sessions/{id}/runs/{run}/events", ok, "Follow a run's events until it ends or waits"}
)

// AgentsPrefix, followed by an agent's escaped id, is where a server has that agent's routes.
const AgentsPrefix = "/agents/"

// The operations on the agent.
var (
	GetAgent       = Op[None, Agent]{"agent.get", get, "/v1/agent", ok, "Get the agent's id and models"}
	ListAgents     = Op[None, Page[Agent]]{"agents.list", get, "/v1/agents", ok, "List the server's agents, each of which has these routes under /agents/{name}"}
	GetEnv         = Op[None, Page[string]]{"env.list", get, "/v1/env", ok, "List the names of the agent's variables"}
	SetEnv         = Op[SetEnvParams, None]{"env.set", put, "/v1/env", noContent, "Replace the agent's variables"}
	PatchEnv       = Op[PatchEnvParams, None]{"env.patch", patch, "/v1/env", noContent, "Set some variables, and remove those that are null"}
	GetInstruction = Op[None, Instruction]{"instruction.get", get, "/v1/instruction", ok, "Get the agent's instruction"}
	SetInstruction = Op[InstructionParams, None]{"instruction.set", put, "/v1/instruction", noContent, "Replace the agent's instruction"}
	Reload         = Op[None, None]{"agent.reload", post, "/v1/reload", noContent, "Apply the changed configuration, or keep the old one if it is wrong"}

	Erase = Op[EraseParams, heddle.Erased]{"agent.erase", post, "/v1/erase", ok, "Stop and delete all that is one owner's"}

	ListPlugins = Op[None, Page[plugin.Info]]{"plugins.list", get, "/v1/plugins", ok, "List the plugins with their status and actions"}
	RunAction   = Op[ActionParams, json.RawMessage]{"plugins.run_action", post, "/v1/plugins/{name}/actions/{action}", ok, "Run a plugin's action"}

	AddJob    = Op[AddJobParams, schedule.Job]{"schedule.add", post, "/v1/schedule", created, "Schedule an action, a prompt or a workflow"}
	ListJobs  = Op[JobsParams, Page[schedule.Job]]{"schedule.list", get, "/v1/schedule", ok, "List the scheduled jobs"}
	GetJob    = Op[Job, schedule.Job]{"schedule.get", get, "/v1/schedule/{job}", ok, "Get a job"}
	CancelJob = Op[Job, schedule.Job]{"schedule.cancel", post, "/v1/schedule/{job}/cancel", ok, "Cancel a job, which stays listed"}
	DeleteJob = Op[Job, None]{"schedule.delete", del, "/v1/schedule/{job}", noContent, "Erase a job"}
)
