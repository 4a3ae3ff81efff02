package config

import (
	"fmt"

	"github.com/heddle/heddle/model"
)

// loadListedModels reads the key models.
func (l *loader) loadListedModels() {
	l.listedModels = map[string]endpoint{}
	for _, name := range sortedKeys(l.keys.Models) {
		key, keys := "models."+name, l.keys.Models[name]
		if name == "" || !fitsID(name) {
			l.yaml.Report(key, "a model's name must have 1 to %d characters, all printable", maxIDLength)
		}
		l.splitShortForm(key, &keys)
		l.listedModels[name] = l.loadEndpoint(key, keys)
	}
}

func (f *File) openListedModels() map[string]model.Model {
	models := map[string]model.Model{}
	for name, e := range f.listedModels {
		models[name] = e.open(f.getenv)
	}
	return models
}

// CheckSessionModel is [File.CheckModel] for a session that has named one of the key
// models, which it checks in place of the agent's. Any other name stands for the agent's model.
func (f *File) CheckSessionModel(name string) error {
	chosen := *f
	if e, listed := f.listedModels[name]; listed {
		chosen.model = e
	}
	return chosen.CheckModel()
}

func (f *File) listedModelWarnings() (warnings []string) {
	for _, name := range sortedKeys(f.listedModels) {
		if err := f.checkEndpoint(f.listedModels[name]); err != nil {
			warnings = append(warnings, fmt.Sprintf("The model %q cannot answer: %v.", name, err))
		}
	}
	return warnings
}
