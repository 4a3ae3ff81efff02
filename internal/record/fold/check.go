package fold

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/internal/text/jsonx"
	"github.com/heddle/heddle/model"
)

var kinds = []model.Kind{model.KindText, model.KindReasoning, model.KindImage, model.KindCall, model.KindResult}

// CheckParts reports a part that no provider could send in a message of the role.
func CheckParts(role model.Role, parts []model.Part) error {
	for i, part := range parts {
		switch {
		case (part.Kind == model.KindImage) != (part.Image != nil),
			(part.Kind == model.KindCall) != (part.Call != nil),
			(part.Kind == model.KindResult) != (part.Result != nil):
			return fmt.Errorf("part %d does not hold what its kind %q says", i, part.Kind)
		case !slices.Contains(kinds, part.Kind):
			return fmt.Errorf("part %d is of the unknown kind %q", i, part.Kind)
		case (part.Call != nil || part.Kind == model.KindReasoning) && role != model.RoleAssistant, (part.Result != nil) != (role == model.RoleTool):
			return fmt.Errorf("part %d is of kind %q, which the role %q cannot have", i, part.Kind, role)
		case part.Result != nil:
			if err := CheckParts(model.RoleUser, part.Result.Content); err != nil {
				return fmt.Errorf("in a result, %w", err)
			}
		}
	}
	return nil
}

// Check reports damage in an imported session that would make providers refuse
// every request.
func (s *Session) Check() error {
	var open []string // the ids of the calls in the message before
	for _, entry := range s.Window.Entries {
		var err error
		if open, err = checkMessage(entry.Message, open); err != nil {
			return fmt.Errorf("message %d is damaged: %w", entry.N, err)
		}
	}
	var batch Batch
	if s.Run != nil && !event.IsWorkflow(s.Run.ID) {
		batch = s.Run.Batch
	}
	if !slices.EqualFunc(batch, open, func(call *Call, id string) bool {
		return call.ID == id && (call.Ended == nil || call.Ended.Result.CallID == id && CheckParts(model.RoleUser, call.Ended.Result.Content) == nil)
	}) {
		return errors.New("the last calls do not match their results")
	}
	return nil
}

func checkMessage(message *model.Message, open []string) (calls []string, err error) {
	if err := CheckParts(message.Role, message.Parts); err != nil {
		return nil, err
	}
	var results []string
	blank := strings.TrimSpace(message.Text()) == ""
	for _, part := range message.Parts {
		blank = blank && part.Image == nil && part.Call == nil && part.Result == nil
		if part.Result != nil {
			results = append(results, part.Result.CallID)
		}
		if call := part.Call; call != nil {
			arguments := []byte(call.Arguments)
			if call.ID == "" || call.Name == "" || slices.Contains(calls, call.ID) || jsonx.Check(arguments) != nil || !jsonx.IsObject(arguments) {
				return nil, errors.New("a call needs an id of its own, a name and a JSON object")
			}
			calls = append(calls, call.ID)
		}
	}
	switch {
	case blank:
		return nil, errors.New("it is blank")
	case !slices.Equal(results, open):
		return nil, errors.New("it does not answer the calls before it")
	}
	return calls, nil
}
