package config

import (
	"time"

	"github.com/heddle/heddle/config/internal/yamlfile"
	"github.com/heddle/heddle/state"
	"github.com/heddle/heddle/tool"
)

// The types in this file and in model_keys.go define agent.yaml. The reader, agent.schema.json and
// the tables of docs/configuration.md all come from their tags.

//go:generate go test -run "TestSchemaIsCurrent|TestReferenceIsCurrent" -update

type agentKeys struct {
	Name          string                  `key:"name" default:"assistant" doc:"The agent's id. Sessions are kept under it, so a new name starts with none."`
	Model         modelKeys               `key:"model,required" doc:"The model: provider/name, or a mapping."`
	Models        map[string]endpointKeys `key:"models" doc:"Further models, by the names with which a new session may choose one in place of model. Each is provider/name or a mapping like model, and inherits nothing."`
	System        string                  `key:"system" format:"text" doc:"The system message. Not with context."`
	Context       *contextKeys            `key:"context" doc:"A context.yaml that builds the system message and fixed background. Not with system."`
	Compaction    compactionKeys          `key:"compaction" doc:"The token budget, and how summaries keep to it."`
	ContextPolicy policyKeys              `key:"context_policy" doc:"Trimming, read-back and deferred tools."`
	Limits        limitKeys               `key:"limits" doc:"Bounds on runs, calls and sessions."`
	Guard         guardKeys               `key:"guard" doc:"Stops a model that repeats a failing call."`
	Redact        *redactKeys             `key:"redact" doc:"Keeps card numbers, emails and your own patterns out of the store and from the model."`
	Permissions   permissionKeys          `key:"permissions" doc:"Where tools work, and which calls need approval."`
	Command       shellKeys               `key:"command" doc:"The sandbox of exec_command."`
	Session       sessionKeys             `key:"session" doc:"Where sessions are kept."`
	Retention     retentionKeys           `key:"retention" doc:"When sessions are archived and deleted."`
	State         stateKeys               `key:"state" doc:"The state that tools share."`
	Tools         toolKeys                `key:"tools" doc:"What the model can call."`
	MCP           *mcpKeys                `key:"mcp" doc:"Tools from MCP servers."`
	Memory        memoryKeys              `key:"memory" doc:"Knowledge that is kept across sessions and looked up on demand."`
	Todo          todoKeys                `key:"todo" doc:"A checklist that the model keeps for each session."`
	Goal          goalKeys                `key:"goal" doc:"A standing objective that starts further runs."`
	Skills        skillKeys               `key:"skills" doc:"Instructions that the model loads on demand."`
	Subagents     []subagentKeys          `key:"subagents" doc:"Other agents, each as a tool."`
	Handoffs      []handoffKeys           `key:"handoffs" doc:"Other agents that the model can hand the session to. Without this key, an agent that is handed to can hand back to the first."`
	Schedule      []jobKeys               `key:"schedule" doc:"Prompts and workflows that heddle serve runs at set times."`
	Tenants       *tenantsKeys            `key:"tenants" doc:"A file for each tenant, which the tenant in a session's meta chooses."`
	Webhooks      []webhookKeys           `key:"webhooks" doc:"URLs that are told, at least once, of waits and of the ends of runs."`
	Auth          authKeys                `key:"auth" doc:"Who may call heddle serve, beside the operator."`
}

// seconds keys have a maximum that keeps them within a [time.Duration].
type seconds float64

func (s seconds) duration() time.Duration {
	if s == 0 {
		return 0
	}
	return max(1, time.Duration(float64(s)*float64(time.Second)))
}

type contextKeys struct {
	Path string `key:"path,required,short" doc:"The file."`
}

type compactionKeys struct {
	InputBudgetTokens int           `key:"input_budget_tokens" default:"96000" min:"1" doc:"The most that a request may hold. Leave room for the reply: max_tokens is not subtracted."`
	KeepRecentRatio   float64       `key:"keep_recent_ratio" default:"0.15" min:"0" below:"1" doc:"The share of the budget that a summary leaves verbatim."`
	SummaryRatio      float64       `key:"summary_ratio" default:"0.05" above:"0" below:"1" doc:"The share of the budget that a summary may take."`
	Timeout           seconds       `key:"timeout_seconds" default:"300" above:"0" max:"1e9" doc:"The time for one compaction."`
	Model             *endpointKeys `key:"model" doc:"A model that writes the summaries: provider/name or a mapping like model. The default is the agent's."`
}

type policyKeys struct {
	Enabled            bool `key:"enabled" default:"true" doc:"Gives the model context_search and context_read. Without them nothing is trimmed."`
	Trim               bool `key:"trim" default:"true" doc:"Cuts old results to previews before it comes to a summary."`
	PreserveToolGroups int  `key:"preserve_recent_tool_groups" default:"2" min:"0" doc:"How many of the latest batches of calls are never trimmed."`
	PreviewChars       int  `key:"old_result_preview_chars" default:"512" min:"1" doc:"The size of a trimmed result."`
	DeferredTools      bool `key:"deferred_tools" default:"false" doc:"Hides MCP tools, and tools marked deferred, until tool_search finds them."`
	WithholdRefused    bool `key:"withhold_refused" default:"true" doc:"Leaves out of later requests an image or a text that the provider has been shown to refuse."`
	KeepSnapshots      bool `key:"keep_snapshots" default:"true" doc:"Journals each step's snapshot, which explain needs to rebuild a request exactly."`
}

type limitKeys struct {
	MaxSteps         int     `key:"max_steps" default:"100" min:"1" doc:"The most steps in a run."`
	MaxRunTokens     int     `key:"max_run_tokens" min:"1" doc:"Ends a run that has used this many tokens, in and out. The default is no limit."`
	RunTimeout       seconds `key:"run_timeout_seconds" above:"0" max:"1e9" doc:"Ends a run that has worked this long since it started or resumed. The default is no limit."`
	ToolTimeout      seconds `key:"tool_timeout_seconds" default:"120" above:"0" max:"1e9" doc:"The time for a call of a tool that has no timeout of its own."`
	WaitTimeout      seconds `key:"wait_timeout_seconds" above:"0" max:"1e9" doc:"Rejects an approval or a question that has had no answer for this long. The default is no limit."`
	OutageWait       seconds `key:"outage_wait_seconds" above:"0" max:"1e9" doc:"Parks a run whose retries are spent on an outage or a rate limit, and tries it again for up to this long. By default such a run fails."`
	HandOffWait      seconds `key:"hand_off_wait_seconds" default:"300" above:"0" max:"1e9" doc:"How long a process leaves work to others if it is older than the work, or lacks its tool or action. It applies with --app-version, and in a cluster."`
	MaxHandoffs      int     `key:"max_handoffs" default:"8" min:"1" doc:"How often the models may hand a session from agent to agent after one prompt."`
	MaxParallelCalls int     `key:"max_parallel_calls" default:"8" min:"1" doc:"How many calls of a batch run at once."`
	MaxQueuedPrompts int     `key:"max_queued_prompts" default:"256" min:"1" doc:"How many prompts may wait in one session."`
	MaxResultBytes   int     `key:"max_result_bytes" default:"67108864" min:"1" doc:"Where a tool's result is cut, with a notice."`
	MaxIdleSessions  int     `key:"max_idle_sessions" default:"128" min:"1" doc:"How many sessions stay in memory after their work."`
}

type guardKeys struct {
	Enabled bool `key:"enabled,short" default:"true" doc:"Turn it off to let the model repeat a call without a warning, and a failing one without end."`
}

type permissionKeys struct {
	Workspace string          `key:"workspace" default:"." doc:"The folder that the file tools and exec_command work in. It must exist."`
	Writes    tool.Permission `key:"writes" default:"confirm" enum:"allow confirm deny" doc:"For write_file and edit_file."`
	Execute   tool.Permission `key:"execute" default:"confirm" enum:"allow confirm deny" doc:"For exec_command."`
	Rules     ruleKeys        `key:"rules" doc:"Exceptions for single tools and commands."`
}

type ruleKeys struct {
	Tools    map[string]tool.Permission `key:"tools" enum:"allow confirm deny" doc:"By a tool's name, or its start followed by *. The longest match replaces the tool's usual permission."`
	Commands map[string]tool.Permission `key:"commands" enum:"allow confirm deny" doc:"For exec_command, by a command's first words, such as git status."`
}

type shellKeys struct {
	Sandbox        string   `key:"sandbox" default:"safe" enum:"safe off" doc:"With safe, commands are confined, or else all need approval. With off, the permissions alone decide."`
	Network        bool     `key:"network" default:"false" doc:"Lets commands open sockets."`
	Timeout        seconds  `key:"timeout_seconds" default:"120" above:"0" max:"1e9" doc:"Ends a command and all that it started."`
	ReadPaths      []string `key:"read_paths" doc:"More files and folders that commands may read. They must exist."`
	WritePaths     []string `key:"write_paths" doc:"More files and folders that commands may write. They must exist."`
	PassEnv        []string `key:"pass_env" format:"variable" doc:"Variables of the host that commands get."`
	HideEnv        []string `key:"hide_env" format:"variable" doc:"Variables that commands never get. It replaces the default: those with the models' keys and headers, the secrets of webhooks and auth, and the database's URL."`
	MaxOutputBytes int      `key:"max_output_bytes" default:"1048576" min:"1" doc:"How much output is kept, half from each end."`
}

type sessionKeys struct {
	Backend string  `key:"backend,short" default:"sqlite" enum:"none sqlite postgres" doc:"With none, sessions end with the process."`
	Path    string  `key:"path" doc:"With sqlite, the database file. The default is one for this agent.yaml under HEDDLE_HOME."`
	URLEnv  string  `key:"url_env" format:"variable" doc:"With postgres, the variable that holds the database's URL. Required there."`
	Lease   seconds `key:"lease_seconds" default:"8" min:"0.1" max:"1e9" doc:"With postgres, how long a dead process keeps its sessions from the others."`
}

type stateKeys struct {
	Slots map[string]stateSlotKeys `key:"slots" doc:"Keys of the state that have a reducer, a first value or a longer life, by name."`
}

type stateSlotKeys struct {
	Reduce string          `key:"reduce,short" default:"replace" enum:"replace append sum union merge" doc:"How a written value joins the current one."`
	Init   *yamlfile.Value `key:"init" doc:"The first value: a list for append and union, a number for sum, a mapping for merge."`
	Scope  state.Scope     `key:"scope" default:"run" enum:"run session" doc:"How long the value lasts."`
}

type toolKeys struct {
	Builtin         []string          `key:"builtin" default:"[file.read, file.list, file.grep]" enum:"file.read file.list file.grep file.write file.edit exec.command human.ask" doc:"The built-in tools. An empty list gives none."`
	Command         []commandToolKeys `key:"command" doc:"Your own programs as tools. They run in this file's folder, with no sandbox."`
	External        []declaredKeys    `key:"external" doc:"Tools that a client or a worker runs: a call waits for its answer. Each has the keys of a command tool from name to timeout_seconds."`
	StrictArguments bool              `key:"strict_arguments" default:"false" doc:"Takes each call as the model wrote it, and mends no slip in its name or arguments."`
}

type declaredKeys struct {
	Name         string          `key:"name,required" doc:"The name that the model calls."`
	Description  string          `key:"description" format:"text" doc:"Tells the model what the tool does."`
	Parameters   *yamlfile.Value `key:"parameters" doc:"The JSON Schema of the arguments, an object. Without one, any object does."`
	Permission   tool.Permission `key:"permission" default:"allow" enum:"allow confirm deny" doc:"Whether a call needs approval."`
	Serial       bool            `key:"serial" default:"false" doc:"A call runs alone, after those before it in its batch."`
	ReturnDirect bool            `key:"return_direct" default:"false" doc:"A successful result ends the run, as its text."`
	Deferred     bool            `key:"deferred" default:"false" doc:"Hidden until tool_search finds it, if context_policy.deferred_tools is on."`
	KeepResults  bool            `key:"keep_results" default:"false" doc:"Its old results are never trimmed."`
	Background   bool            `key:"background" default:"false" doc:"The model gets a handle at once, and the result later, as input. Not with serial or return_direct."`
	Idempotent   bool            `key:"idempotent" default:"false" doc:"A call is safe to repeat, so it runs again after a crash, or is offered again when a worker's claim runs out."`
	Timeout      seconds         `key:"timeout_seconds" above:"0" max:"1e9" doc:"The time for a call. The default is limits.tool_timeout_seconds, or limits.wait_timeout_seconds for an external tool."`
}

type commandToolKeys struct {
	declaredKeys
	Run            []string `key:"run,required" format:"text" doc:"The program and its arguments. There is no shell."`
	Output         string   `key:"output" default:"text" enum:"text json" doc:"Whether standard output is the result, or an object with result and writes."`
	TryLaterStatus int      `key:"try_later_status" min:"1" max:"255" doc:"An exit status, such as 75, that parks the run and has the call made again later. It needs idempotent."`
}

type mcpKeys struct {
	Path         string  `key:"path,required,short" doc:"An mcpServers file, as other MCP clients read it."`
	Timeout      seconds `key:"timeout_seconds" above:"0" max:"1e9" doc:"The time for a call. The default is limits.tool_timeout_seconds."`
	ReadyTimeout seconds `key:"ready_timeout_seconds" default:"10" above:"0" max:"1e9" doc:"How long the agent waits for the servers. The tools of a slower one appear later."`
	StartTimeout seconds `key:"start_timeout_seconds" default:"60" above:"0" max:"1e9" doc:"How long a server may take to start before it is tried again."`
}

type memoryKeys struct {
	Enabled       bool   `key:"enabled,short" default:"false" doc:"Gives the model the memory tools. Memories are kept by the session backend."`
	Namespace     string `key:"namespace" doc:"The namespace that all sessions share. The default is project."`
	MetaKey       string `key:"meta_key" doc:"In place of namespace: a key of a session's meta, such as user, whose every value has a namespace."`
	OverviewItems int    `key:"overview_items" default:"10" min:"0" doc:"How many of the latest memories the system message shows."`
	MaxChars      int    `key:"max_chars" default:"4000" min:"1" doc:"The longest memory."`
}

type todoKeys struct {
	Enabled bool `key:"enabled,short" default:"false" doc:"Gives the model todo_write."`
}

type goalKeys struct {
	Enabled   bool `key:"enabled,short" default:"false" doc:"Lets the host set a goal, and gives the model goal_report."`
	MaxRounds int  `key:"max_rounds" default:"20" min:"1" doc:"The most runs that a goal starts, unless it has a limit of its own."`
	MaxTokens int  `key:"max_tokens" min:"1" doc:"No further run starts once a goal has used this many tokens. The default is no limit."`
}

type skillKeys struct {
	Enabled bool     `key:"enabled,short" default:"false" doc:"Lists the skills in the system message, and gives the model skill_load."`
	Paths   []string `key:"paths" default:"[skills]" doc:"Folders that hold a SKILL.md, or hold folders that do."`
}

type subagentKeys struct {
	Path        string          `key:"path,required,short" doc:"Its agent file."`
	Name        string          `key:"name" doc:"The tool's name. The default is the name in its file, or else the file's."`
	Description string          `key:"description" format:"text" doc:"Tells the model what it is good for."`
	Permission  tool.Permission `key:"permission" default:"allow" enum:"allow confirm deny" doc:"Whether handing over a task needs approval."`
	Background  bool            `key:"background" default:"false" doc:"The conversation goes on while it works, and its answer comes as input."`
}
