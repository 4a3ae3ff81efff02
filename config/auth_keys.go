package config

type authKeys struct {
	JWT   *jwtKeys  `key:"jwt" doc:"Takes the tokens of an identity provider for those of users."`
	Keys  []keyKeys `key:"keys" doc:"Tokens for programs, beside the operator's HEDDLE_TOKEN."`
	Users userKeys  `key:"users" doc:"What is open to users, and their limits. In each list, a name may end in *."`
	CORS  []string  `key:"cors" doc:"Origins, such as https://app.example.com, whose pages may call the server, beside those of --cors."`
}

type jwtKeys struct {
	Issuer      string `key:"issuer" doc:"What a token's iss must be. Without jwks_url and secret_env, the keys are found from it by OpenID Connect discovery."`
	JWKSURL     string `key:"jwks_url" doc:"Where the issuer's public keys are."`
	SecretEnv   string `key:"secret_env" format:"variable" doc:"The variable that holds the secret of tokens that are signed with HMAC."`
	Audience    string `key:"audience" doc:"What must be in a token's aud. Only secret_env can do without it."`
	UserClaim   string `key:"user_claim" default:"sub" doc:"The claim that names the user. A name such as org.id also reaches into an object."`
	TenantClaim string `key:"tenant_claim" doc:"The claim that names the tenant. A token without it is refused."`
}

type keyKeys struct {
	Name     string `key:"name,required" doc:"Is recorded as who answered a wait."`
	TokenEnv string `key:"token_env,required" format:"variable" doc:"The variable that holds the token."`
	Role     string `key:"role,required" enum:"reader worker operator" doc:"A reader reads everything and changes nothing. A worker claims and answers the calls of external tools."`
}

type userKeys struct {
	Approve          []string `key:"approve" doc:"The tools whose calls a user may approve or reject."`
	Tools            []string `key:"tools" doc:"The external tools that a user may declare, and give the results of."`
	Workflows        []string `key:"workflows" doc:"The tools that a user may call as workflows, with no model and with any arguments."`
	Signals          []string `key:"signals" doc:"The signals that a user may send and see."`
	Meta             []string `key:"meta" doc:"The keys of a session's meta that a user may set and see. Never user or tenant."`
	State            []string `key:"state" doc:"The keys of the state that a user may set and see."`
	ReadState        []string `key:"read_state" doc:"The keys of the state that a user may only see."`
	Instruction      bool     `key:"instruction" default:"false" doc:"A user may create a session with an instruction in place of the agent's."`
	Background       bool     `key:"background" default:"false" doc:"A user may send a prompt's background and, over AG-UI, context and system messages."`
	HideResults      []string `key:"hide_results" doc:"The tools whose results a user does not see, beside context_search, context_read and skill_load."`
	PromptsPerMinute int      `key:"prompts_per_minute" default:"60" min:"1" doc:"How many prompts and retries each user may send to one process."`
	Streams          int      `key:"streams" default:"16" min:"1" doc:"How many streams and waits each user may have open on one process."`
}
