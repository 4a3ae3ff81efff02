package heddle

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/heddle/heddle/model"
)

// Models returns the names of [Options.Models], sorted.
func (a *Agent) Models() []string { return slices.Sorted(maps.Keys(a.engine.Config().Models)) }

// checkListed refuses the name of a model that a new session cannot have.
func (a *Agent) checkListed(name string) error {
	switch names := a.Models(); {
	case len(names) == 0:
		return errorf(CodeInvalid, "a session cannot name the model %.140q, since the agent lists no models", name)
	case !slices.Contains(names, name):
		return errorf(CodeInvalid, "the model %.140q is not among those that the agent lists: %q", name, names)
	default:
		return nil
	}
}

// listedReplayers returns the listed models that can encode a past request.
func (a *Agent) listedReplayers() (replayers []model.Replayer) {
	models := a.engine.Config().Models
	for _, name := range slices.Sorted(maps.Keys(models)) {
		if replayer, ok := models[name].(model.Replayer); ok {
			replayers = append(replayers, replayer)
		}
	}
	return replayers
}

func checkModels(models map[string]model.Model) (problems error) {
	for _, name := range slices.Sorted(maps.Keys(models)) {
		if models[name] == nil {
			problems = errors.Join(problems, fmt.Errorf("the model %q is nil", name))
		}
		problems = errors.Join(problems, checkID("model", name))
	}
	return problems
}
