package engine

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/heddle/heddle/internal/budget/tokens"
	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/internal/record/fold"
	"github.com/heddle/heddle/internal/text/clip"
	"github.com/heddle/heddle/internal/text/jsonx"
	"github.com/heddle/heddle/internal/tools/toolcall"
	"github.com/heddle/heddle/model"
)

// replyCache is what the sender keeps between steps.
type replyCache struct {
	calls fold.CallIndex
	// warned is set once the log has been told of an implausible token count.
	warned bool
}

// recordUsage adds what the server reported to a step, and judges whether its count can be believed.
func (s *sender) recordUsage(step *event.Step, reply *model.Reply, parts []model.Part) {
	if reply.Model != step.Model {
		step.Answered = reply.Model
	}
	step.Served, step.RequestID = clip.Clean(reply.ServedModel), clip.Clean(reply.RequestID)
	if reply.StopDetails != nil && jsonx.Check(reply.StopDetails) == nil {
		step.StopDetails = slices.Clone(reply.StopDetails)
	}
	estimate, reported := step.Tokens.Total(), reply.Usage.InputTokens
	if reply.UsageSummed {
		reported = 0 // the sum of several requests does not tell the size of one
	}
	step.Usage, step.Trusted = reply.Usage, s.calibration().Plausible(estimate, reported)
	switch {
	case reply.Usage == model.Usage{}:
		step.Usage = model.Usage{InputTokens: step.Size, OutputTokens: tokens.Message(&model.Message{Parts: parts})}
		step.Estimated = true
	case !step.Trusted && reported > 0 && step.Size > 2*minCeiling && !s.cache.warned:
		s.cache.warned = true
		s.engine.Logger.Warn("the provider counted far less input than was sent: it may be truncating prompts",
			"session", s.id.Session, "model", step.Model, "counted", reported, "estimated", step.Size)
	}
}

// acceptReply makes a reply safe to send again: clean text, no blank message,
// call ids that are unique in the window, and arguments that are JSON objects.
func (s *sender) acceptReply(reply *model.Reply) *event.Reply {
	stored := &event.Reply{Message: s.fold.Messages, Parts: clip.CleanParts(reply.Parts), Finish: cmp.Or(reply.Finish, model.FinishStop)}
	var ids []string
	for i, part := range stored.Parts {
		if part.Call == nil {
			continue
		}
		call := &model.ToolCall{ID: clip.Clean(part.Call.ID), Name: cmp.Or(clip.Clean(part.Call.Name), "unnamed")}
		if call.ID == "" || slices.Contains(ids, call.ID) || s.cache.calls.Has(s.fold, call.ID) {
			call.ID = event.NewID("call_")
		}
		written := part.Call.Arguments
		if !s.view.StrictArguments && stored.Finish == model.FinishStop {
			call.Name, written = s.view.tools.mend(call.Name, written)
		}
		var problem string
		if call.Arguments, problem = acceptArguments(written, stored.Finish); problem == "" && !s.view.tools.has(call.Name) {
			problem = s.view.tools.missing(call.Name) // so that no later process takes it for a tool that it lacks
		}
		if problem != "" {
			if stored.Problems == nil {
				stored.Problems = map[int]string{}
			}
			stored.Problems[len(ids)] = problem
		}
		stored.Parts[i].Call, ids = call, append(ids, call.ID)
	}
	if len(ids) > 0 {
		stored.Key = event.NewID("")
	} else if isBlank(stored.Parts) {
		stored.Parts = nil
	}
	return stored
}

// acceptArguments replaces arguments that are broken with {}, and says why the call cannot run.
func acceptArguments(written string, finish model.Finish) (arguments, problem string) {
	const quoted = 300
	arguments = clip.Clean(written)
	if strings.TrimSpace(arguments) == "" {
		arguments = "{}"
	}
	if err := jsonx.Check(json.RawMessage(arguments)); err != nil {
		arguments, problem = "{}", fmt.Sprintf("The arguments are not valid JSON (%v). They began: %s", err, clip.Head(arguments, quoted))
	} else if !jsonx.IsObject(json.RawMessage(arguments)) {
		arguments, problem = "{}", "The arguments must be a JSON object, and were: "+clip.Head(arguments, quoted)
	}
	switch finish {
	case model.FinishLength:
		problem = "The call did not run, because the output limit cut its reply."
	case model.FinishRefused:
		problem = "The call did not run, because its reply was refused."
	}
	return arguments, problem
}

// isBlank reports whether parts have neither an image nor any text but spaces.
func isBlank(parts []model.Part) bool {
	return !slices.ContainsFunc(parts, func(p model.Part) bool {
		return p.Image != nil || p.Kind == model.KindText && strings.TrimSpace(p.Text) != ""
	})
}

// warn logs a warning and adds it to the step, unless the run has had it.
func (s *sender) warn(step *event.Step, warning string) {
	if warning = clip.Clean(warning); !slices.Contains(s.fold.Run.Warnings, warning) && !slices.Contains(step.Warnings, warning) {
		step.Warnings = append(step.Warnings, warning)
		s.engine.Logger.Warn(warning, "session", s.id.Session, "model", step.Model)
	}
}

// findCallInText notices a reply that is only a call written as text. Such a call
// never runs: the model is asked once more, and after that the run has a warning.
func (s *sender) findCallInText(step *event.Step, reply *event.Reply) {
	if reply.Key != "" || reply.Finish != model.FinishStop || step.Schema.Hash != "" || step.ToolChoice == model.ToolChoiceNone {
		return
	}
	name, found := toolcall.InText((&model.Message{Parts: reply.Parts}).Text(), s.view.tools.has)
	switch run := s.fold.Run; {
	case !found:
	case run.Reminded || run.Steps+1 >= s.view.Limits.Steps:
		s.warn(step, "the model wrote a call of "+name+" as text, so it did not run: the server may lack a parser for this model's tool calls")
	default:
		reply.CallInText = name
	}
}
