package config

import (
	"cmp"

	"github.com/heddle/heddle/model/catalog"
)

// factKeys override what the catalog says of a model.
type factKeys struct {
	BaseModel           string `key:"base_model" doc:"The published model behind a name of your own, such as an Azure deployment or a gateway's alias. With none, the catalog is not used and every setting is sent as written."`
	ContextWindowTokens int    `key:"context_window_tokens" min:"1" doc:"The most that the model takes in a request. A larger budget gets a warning. The default is the catalog's."`
}

// noBaseModel is the base_model that turns the catalog off.
const noBaseModel = "none"

// facts returns the catalog's facts for a model, with the overrides.
func (k factKeys) facts(provider, name string) catalog.Facts {
	var facts catalog.Facts
	if k.BaseModel != noBaseModel {
		facts = catalog.Lookup(provider, cmp.Or(k.BaseModel, name))
	}
	facts.Window = cmp.Or(k.ContextWindowTokens, facts.Window)
	return facts
}
