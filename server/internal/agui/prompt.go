package agui

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/state"
)

// turn is what a request adds to the conversation.
type turn struct {
	// earlier is the conversation up to the last reply, and fresh the user's messages after it.
	earlier, fresh []message
	state          state.State
}

// turn splits the messages and checks the newest.
func (in *Input) turn() (t turn, err error) {
	for i, m := range in.Messages {
		switch m.Role {
		case roleAssistant, roleTool:
			t.earlier, t.fresh = in.Messages[:i+1], nil
		case roleUser:
			t.fresh = append(t.fresh, m)
		}
	}
	// A client keeps a message that was refused, so only the last one can fail the request.
	if len(t.fresh) > 0 {
		if _, _, err := t.fresh[len(t.fresh)-1].read(); err != nil {
			return t, err
		}
	}
	if in.State != nil && string(in.State) != "null" && json.Unmarshal(in.State, &t.state) != nil {
		return t, invalid("state must be a JSON object")
	}
	return t, nil
}

// prompt joins the turn's messages into one prompt, for a session that stands as before says.
func (in *Input) prompt(ctx context.Context, t turn, session *heddle.Session, before heddle.SessionInfo) (heddle.Prompt, error) {
	last, stored, attempt := len(t.fresh)-1, before.Messages, in.RunID
	if event.IsWorkflow(before.RunID) && before.Phase != heddle.PhaseTerminal {
		attempt = before.RunID // a message that is queued behind it comes again with the answers to its interrupts
	}
	prompt := heddle.Prompt{
		State: t.state.Shown(), ExternalTools: in.Tools,
		IdempotencyKey: fmt.Sprintf("ag-ui:%x", sha256.Sum256(fmt.Appendf(nil, "%q %q", attempt, t.fresh[last].ID))),
	}
	if stored == 0 {
		prompt.Background = transcript(t.earlier)
	}
	// After a run that failed with no reply, the client's list still ends with that run's messages.
	known, err := unanswered(ctx, session, stored, last)
	if err != nil {
		return prompt, err
	}
	var texts []string
	for i, m := range t.fresh {
		text, images, _ := m.read()
		if rest, found := strings.CutPrefix(known, text+"\n\n"); found && i < last {
			known = rest
			continue
		}
		texts, prompt.Images = append(texts, text), append(prompt.Images, images...)
	}
	prompt.Text = strings.Join(texts, "\n\n")
	return prompt, nil
}

// unanswered returns the text of up to limit prompts with which the history ends.
func unanswered(ctx context.Context, session *heddle.Session, stored, limit int) (string, error) {
	var text strings.Builder
	if limit == 0 || stored == 0 {
		return "", nil
	}
	for m, err := range session.Messages(ctx, max(stored-2*limit, 0)) { // each may have a background
		switch {
		case err != nil:
			return "", err
		case m.Role != model.RoleUser:
			text.Reset()
		case m.Origin == heddle.OriginPrompt:
			text.WriteString(m.Text() + "\n\n")
		}
	}
	return text.String(), nil
}

// transcript renders, as text, a conversation that began before the session did.
func transcript(messages []message) string {
	var lines []string
	for _, m := range messages {
		if m.Role != roleUser && m.Role != roleAssistant && m.Role != roleTool {
			continue
		}
		if text, _, _ := m.read(); text != "" {
			lines = append(lines, m.Role+": "+text)
		}
		for _, call := range m.ToolCalls {
			lines = append(lines, fmt.Sprintf("%s called %s(%s)", m.Role, call.Function.Name, call.Function.Arguments))
		}
	}
	if len(lines) == 0 {
		return ""
	}
	return "The conversation so far:\n" + strings.Join(lines, "\n")
}
