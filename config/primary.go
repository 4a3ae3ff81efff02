package config

import (
	"maps"

	"github.com/heddle/heddle/model"
)

// PrimaryModel returns the agent's model without its fallbacks, for asking it
// outside an agent. Its requests need env, the file's .env, as [model.Request.Env].
func (f *File) PrimaryModel() (m model.Model, env map[string]string) {
	return f.model.open(f.getenv), maps.Clone(f.env)
}
