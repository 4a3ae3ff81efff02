package heddle

import (
	"cmp"
	"context"
	"io"

	"github.com/heddle/heddle/internal/history"
)

// HistoryFormat names the form in which another system has saved its messages.
type HistoryFormat string

// The formats of a history.
const (
	// HistoryOpenAI is the messages of Chat Completions.
	HistoryOpenAI HistoryFormat = history.OpenAI
	// HistoryAnthropic is the messages of Anthropic's Messages API.
	HistoryAnthropic HistoryFormat = history.Anthropic
	// HistoryAISDK is the UI messages or the model messages of Vercel's AI SDK.
	HistoryAISDK HistoryFormat = history.AISDK
)

// HistoryOptions says how [Sessions.ImportHistory] reads a history, and what session it makes.
type HistoryOptions struct {
	Format HistoryFormat
	// KeepSystem makes the system text that opens the history the session's instruction, in place of the agent's.
	KeepSystem bool
	Session    SessionOptions
}

// Repair is one way in which an imported history differs from its source.
type Repair struct {
	// Message counts the source's messages from 1. It is 0 for a system text that stands beside them.
	Message int `json:"message"`
	// Kind is unanswered_call, orphan_result, moved_result, blank_message, invalid_call, joined_replies,
	// missing_prompt, system_message, omitted_content or missing_zone. Later versions may add kinds.
	Kind string `json:"kind"`
	// Detail is a sentence for people.
	Detail string `json:"detail"`
}

// ImportHistory is [Sessions.Create] for a session that begins with a conversation from another system: a JSON
// array of messages, an object with "messages", or JSON Lines. The messages keep their dates. What a provider
// would refuse is mended, and reported. No model is called: a history over the budget is compacted by the first run.
func (s *Sessions) ImportHistory(ctx context.Context, from io.Reader, opts HistoryOptions) (*Session, []Repair, error) {
	if err := history.CheckFormat(string(opts.Format)); err != nil {
		return nil, nil, errorf(CodeInvalid, "%w", err)
	}
	if opts.KeepSystem && opts.Session.Instruction != "" {
		return nil, nil, errorf(CodeInvalid, "a session keeps the system text of its history or is given an instruction, and not both")
	}
	data, err := io.ReadAll(from)
	if err != nil {
		return nil, nil, err
	}
	past, err := history.Parse(string(opts.Format), data, opts.KeepSystem)
	if err != nil {
		return nil, nil, errorf(CodeInvalid, "%w", err)
	}
	opts.Session.Instruction = cmp.Or(opts.Session.Instruction, past.System)
	session, err := s.createWith(ctx, opts.Session, past.Turns)
	if err != nil {
		return nil, nil, err
	}
	repairs := make([]Repair, len(past.Repairs))
	for i, repair := range past.Repairs {
		repairs[i] = Repair(repair)
	}
	return session, repairs, nil
}
