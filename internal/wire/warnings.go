package wire

import (
	"fmt"
	"strings"

	"github.com/heddle/heddle/model"
)

// warnings says what a request loses under the rules. The words stay the same
// from step to step, so that a consumer can show each once.
func (r *Rules) warnings(req *model.Request, reasons map[string]string) (warnings []string) {
	if r.cutImages(req.Messages) != (imageCut{}) {
		warnings = append(warnings, fmt.Sprintf("the oldest images are left out, as the server takes at most %d in a request", *r.MaxImages))
	}
	if r.NoReasoningBefore > 0 {
		warnings = append(warnings, "the model's earlier reasoning is left out, as the server refused a signature in it")
	}
	if len(r.Tools) == 0 && r.MaxTools == 0 {
		return warnings
	}
	var surplus, simplified []string
	offered := r.offered(req)
	for _, tool := range req.Tools {
		switch form := r.formOf(tool.Name, req); {
		case form == leftOut:
			warnings = append(warnings, fmt.Sprintf("the tool %s is left out, as the server refuses it: %s", tool.Name, reasons[tool.Name]))
		case len(offered) == 0 || offered[0].Name != tool.Name:
			surplus = append(surplus, tool.Name)
		default:
			if offered = offered[1:]; form == basicSchema {
				simplified = append(simplified, tool.Name)
			}
		}
	}
	if len(surplus) > 0 {
		warnings = append(warnings, fmt.Sprintf("the server takes at most %d tools, so these are left out: %s", r.MaxTools, strings.Join(surplus, ", ")))
	}
	if len(simplified) > 0 {
		warnings = append(warnings, "the server refused a schema, so these tools are sent with simpler ones: "+strings.Join(simplified, ", "))
	}
	return warnings
}
