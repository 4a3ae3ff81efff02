package config

import (
	"cmp"

	"github.com/heddle/heddle/model/catalog"
)

// factKeys override what the catalog says of a model.
type factKeys struct {
	BaseModel           string `key:"base_model" doc:"The published model behind a name of your own, such as an Azure deployment or a gateway's alias."`
	ContextWindowTokens int    `key:"context_window_tokens" min:"1" doc:"The most that the model takes in a request. The default is the catalog's."`
}

// facts returns the catalog's facts for a model, with the overrides.
func (k factKeys) facts(provider, name string) catalog.Facts {
	facts := catalog.Lookup(provider, cmp.Or(k.BaseModel, name))
	facts.Window = cmp.Or(k.ContextWindowTokens, facts.Window)
	return facts
}
