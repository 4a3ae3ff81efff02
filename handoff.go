package heddle

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/heddle/heddle/internal/engine"
	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/internal/text/clip"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/tool"
	"github.com/heddle/heddle/window"
)

// Specialist is an agent that can take over a session from the first agent, which is the one
// that [Options] describes. It goes on with the same history and state. Fields without a comment
// are as in Options, and take the place of those. All other options hold under every agent.
type Specialist struct {
	// Name is its name in hand-offs and events, as [Options.ID] is the first agent's.
	Name     string
	Handoffs []Handoff

	Instruction string
	// Sections is without BeforeInput, since a prompt is rendered when it is sent.
	Sections window.Sections
	// Model also takes the place of a session's own, but not of a [Profile]'s. Nil keeps the session's.
	Model        model.Model
	ToolChoice   model.ToolChoice
	OutputSchema json.RawMessage
	// Budget is nil to keep the session's.
	Budget *window.Budget

	Tools []tool.Tool
	// Policy is asked about its calls, beside [Options.Policy]. The stricter one wins.
	Policy tool.Policy
}

// Handoff gives an agent's model the tool "transfer_to_NAME", which hands the session to another agent.
type Handoff struct {
	// To is the name of a [Specialist], or [Options.ID].
	To string
	// Description tells the model when to hand over.
	Description string
}

// HandedOff describes a change of a session's active agent.
type HandedOff struct {
	From   string `json:"from"`
	To     string `json:"to"`
	Reason string `json:"reason,omitzero"`
	// By is "model", "host", or "runtime" if the configuration no longer had the agent.
	By string `json:"by"`
}

// HandOff makes the agent with the name the session's active one. An idle session has changed when
// HandOff returns. During a run it returns at once, and the change comes before the next step:
// open calls end under the agent that made them. The reason is for the journal, and may be empty.
func (s *Session) HandOff(ctx context.Context, to, reason string) error {
	e := s.agent.engine
	if err := e.CheckMember(e.Config(), to); err != nil {
		return errorf(CodeInvalid, "%w", err)
	}
	if utf8.RuneCountInString(reason) > event.MaxReasonChars {
		return errorf(CodeInvalid, "the reason has more than %d characters", event.MaxReasonChars)
	}
	_, err := s.deliver(ctx, &event.Entry{Format: 2, Handoff: &event.Handoff{To: to, Reason: clip.Clean(reason)}})
	return err
}

// Agents names those that a session can be handed to: the agent itself, and then its specialists.
func (a *Agent) Agents() []string { return a.engine.Team(a.engine.Config()) }

// acceptSpecialists checks the specialists, and returns copies in their final form.
func (o Options) acceptSpecialists() (accepted []Specialist, problems error) {
	names := []string{o.ID}
	for _, s := range o.Specialists {
		if slices.Contains(names, s.Name) {
			problems = errors.Join(problems, fmt.Errorf("two agents are named %q", s.Name))
		}
		var schemaErr, budgetErr error
		s.OutputSchema, schemaErr = outputSchema(s.OutputSchema)
		if s.Budget != nil {
			budgetErr = engine.CheckBudget(*s.Budget)
		}
		_, sectionsErr := s.Sections.Render(s.Instruction)
		if err := errors.Join(checkID("agent", s.Name), schemaErr, budgetErr, sectionsErr); err != nil {
			problems = errors.Join(problems, fmt.Errorf("specialist %q: %w", s.Name, err))
		}
		if s.ToolChoice == "auto" {
			s.ToolChoice = model.ToolChoiceAuto
		}
		names, accepted = append(names, s.Name), append(accepted, s)
	}
	return accepted, problems
}

// over returns the specialist's configuration, given the first agent's.
func (s Specialist) over(config engine.Config) *engine.Config {
	config.Specialist = engine.Specialist{Name: s.Name, Instruction: clip.Clean(s.Instruction), HasModel: s.Model != nil, HasBudget: s.Budget != nil}
	config.Specialists, config.Handoffs = nil, engineHandoffs(s.Handoffs)
	config.Sections, config.ToolChoice, config.OutputSchema = s.Sections, s.ToolChoice, s.OutputSchema
	config.Model, config.Budget = cmp.Or(s.Model, config.Model), *cmp.Or(s.Budget, &config.Budget)
	config.Tools, config.Policy = slices.Clone(s.Tools), tool.Strictest(config.Policy, s.Policy)
	return &config
}

func engineHandoffs(handoffs []Handoff) (converted []engine.Handoff) {
	for _, h := range handoffs {
		converted = append(converted, engine.Handoff(h))
	}
	return converted
}
