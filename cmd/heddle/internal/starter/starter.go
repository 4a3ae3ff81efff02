// Package starter holds the agent.yaml that heddle init writes.
package starter

import _ "embed"

// AgentFile is a commented agent.yaml to start from.
//
//go:embed agent.yaml
var AgentFile string
