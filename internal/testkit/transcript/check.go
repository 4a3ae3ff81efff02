// Package transcript checks histories, and reads recorded ones, for tests and benchmarks.
package transcript

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/heddle/heddle/model"
)

// Check reports the first thing in a request's messages that providers refuse.
func Check(messages []*model.Message) error {
	seen := map[string]bool{}
	var open []string
	for i, message := range messages {
		var called, answered []string
		blank := true
		for _, part := range message.Parts {
			blank = blank && part.Call == nil && part.Result == nil && part.Image == nil &&
				(part.Kind != model.KindText || strings.TrimSpace(part.Text) == "")
			if part.Result != nil {
				answered = append(answered, part.Result.CallID)
			}
			if call := part.Call; call != nil {
				if call.ID == "" || seen[call.ID] {
					return fmt.Errorf("message %d: the call id %q is empty or repeated", i, call.ID)
				}
				if !json.Valid([]byte(call.Arguments)) {
					return fmt.Errorf("message %d: the arguments of %s are not JSON", i, call.ID)
				}
				seen[call.ID], called = true, append(called, call.ID)
			}
		}
		if blank {
			return fmt.Errorf("message %d is blank", i)
		}
		if !slices.Equal(open, answered) {
			return fmt.Errorf("message %d has results for %q, and the calls before it are %q", i, answered, open)
		}
		open = called
	}
	if len(open) > 0 {
		return fmt.Errorf("the calls %q have no results", open)
	}
	return nil
}
