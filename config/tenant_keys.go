package config

// tenantsKeys is the key tenants of agent.yaml.
type tenantsKeys struct {
	Path    string  `key:"path,required,short" doc:"The folder with NAME.yaml for each tenant. Tools cannot see into it."`
	Default string  `key:"default" doc:"The tenant whose file serves the sessions that have no tenant. Without one, they get the agent as it is."`
	Idle    seconds `key:"idle_seconds" default:"300" above:"0" max:"1e9" doc:"How long a tenant's MCP servers stay connected after its last run."`
}

// tenantKeys defines a tenant's file. A key that agent.yaml also has is at the same place.
type tenantKeys struct {
	Model       *tenantModelKeys     `key:"model" doc:"The tenant's model, as in agent.yaml but without tool_choice and response_format. It also serves summaries and sub-agents."`
	System      string               `key:"system" format:"text" doc:"Takes the place of the agent's instruction."`
	Permissions tenantPermissionKeys `key:"permissions" doc:"Where the tenant's tools work."`
	Tools       tenantToolKeys       `key:"tools" doc:"How the tenant's tools differ from the agent's."`
	MCP         *tenantMCPKeys       `key:"mcp" doc:"MCP servers beside the agent's."`
	Skills      tenantSkillKeys      `key:"skills" doc:"Skills beside the agent's."`
	Plugins     tenantPluginKeys     `key:"plugins" doc:"How the tenant's plugins differ from the agent's."`
	Limits      tenantLimitKeys      `key:"limits" doc:"Limits in place of the agent's."`
}

type tenantModelKeys struct {
	endpointKeys
	Fallbacks []endpointKeys `key:"fallbacks" doc:"Models to try in order when a request fails. The agent's are not tried."`
}

type tenantPermissionKeys struct {
	Workspace string `key:"workspace" doc:"The folder for the file tools and exec_command. The default is the agent's, which all tenants then share."`
}

type tenantToolKeys struct {
	Command  []commandToolKeys `key:"command" doc:"Programs as tools, as in agent.yaml."`
	External []declaredKeys    `key:"external" doc:"Tools that the client runs, as in agent.yaml."`
	Without  []string          `key:"without" doc:"Tools that the tenant does not have, whoever offers them: each a name, or its start followed by *."`
}

type tenantMCPKeys struct {
	mcpKeys
	Allow []string `key:"allow" doc:"What runs without approval, unless a rule of the agent forbids it: each a server, or server/tool, where * matches any text."`
}

type tenantSkillKeys struct {
	Paths []string `key:"paths" doc:"Folders that hold a SKILL.md, or hold folders that do."`
}

type tenantPluginKeys struct {
	Without []string `key:"without" enum:"mcp memory todo goal skills subagents" doc:"Plugins of the agent that the tenant does not have."`
}

type tenantLimitKeys struct {
	MaxSteps         int     `key:"max_steps" min:"1" doc:"The most steps in a run."`
	MaxRunTokens     int     `key:"max_run_tokens" min:"1" doc:"Ends a run that has used this many tokens."`
	RunTimeout       seconds `key:"run_timeout_seconds" above:"0" max:"1e9" doc:"Ends a run that has worked this long."`
	ToolTimeout      seconds `key:"tool_timeout_seconds" above:"0" max:"1e9" doc:"The time for a call."`
	WaitTimeout      seconds `key:"wait_timeout_seconds" above:"0" max:"1e9" doc:"The time for an approval or an answer."`
	OutageWait       seconds `key:"outage_wait_seconds" above:"0" max:"1e9" doc:"How long a run outlasts an outage."`
	MaxParallelCalls int     `key:"max_parallel_calls" min:"1" doc:"How many calls run at once."`
	MaxResultBytes   int     `key:"max_result_bytes" min:"1" doc:"Where a tool's result is cut."`
}
