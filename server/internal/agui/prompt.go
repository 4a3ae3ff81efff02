package agui

import (
	"context"
	"crypto/sha256"
	"encoding/base32"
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

// promptKeyPrefix starts the idempotency key of a prompt that came by this protocol.
const promptKeyPrefix = "ag-ui:"

// promptKey returns the idempotency key of a prompt that ends with the message. It ends in the digest of that one's id.
func (in *Input) promptKey(last message, before heddle.SessionInfo) string {
	attempt := in.RunID
	if event.IsWorkflow(before.RunID) && before.Phase != heddle.PhaseTerminal {
		attempt = before.RunID // a message that is queued behind it comes again with the answers to its interrupts
	}
	return promptKeyPrefix + idDigest(attempt) + ":" + idDigest(last.ID)
}

func idDigest(id string) string {
	sum := sha256.Sum256([]byte(id))
	return base32.StdEncoding.EncodeToString(sum[:20])
}

// prompt joins the turn's messages into one prompt.
func (r *request) prompt(ctx context.Context, t turn) (prompt heddle.Prompt, err error) {
	prompt = heddle.Prompt{State: t.state.Shown(), ExternalTools: r.Tools, IdempotencyKey: r.promptKey(t.fresh[len(t.fresh)-1], r.before)}
	if r.before.Messages == 0 || r.replaced != nil && r.replaced.isFirst && len(r.replaced.fresh) == len(t.fresh) {
		prompt.Background = transcript(t.earlier)
	}
	known := ""
	if r.replaced != nil {
		t.fresh, prompt.State = r.replaced.fresh, r.replaced.stateFor(prompt.State, r.access.ShowInfo(r.before).State)
	} else if known, err = unanswered(ctx, r.session, r.before.Messages, len(t.fresh)-1); err != nil {
		return prompt, err
	}
	last := len(t.fresh) - 1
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

// unanswered returns the text of up to limit prompts with which the history ends. After a run that
// failed with no reply, the client's list still ends with those. Indexes have gaps, so it searches back
// from the next one in ever longer stretches.
func unanswered(ctx context.Context, session *heddle.Session, next, limit int) (string, error) {
	if limit == 0 || next == 0 {
		return "", nil
	}
	for span := 2 * limit; ; span *= 4 {
		var texts []string
		answered := false
		for m, err := range session.Messages(ctx, next-span) {
			switch {
			case err != nil:
				return "", err
			case m.Role != model.RoleUser:
				texts, answered = nil, true
			case m.Origin == heddle.OriginPrompt:
				texts = append(texts, m.Text()+"\n\n")
			}
		}
		if answered || len(texts) >= limit || span >= next {
			return strings.Join(texts[max(len(texts)-limit, 0):], ""), nil
		}
	}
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
