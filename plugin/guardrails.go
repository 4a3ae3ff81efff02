package plugin

import (
	"slices"

	"github.com/heddle/heddle/model"
)

// The points that stand between text and the store. A handler may be called more than
// once for the same text, and with its own output. If one fails, the text is not stored.
var (
	// BeforeStore may rewrite or block text before any of it is stored: all that is
	// sent to the agent, and all that its tools and sources produce.
	BeforeStore = NewPipeline[Content]("store.before")
	// RunReply may rewrite or block a model's reply, or have the model asked again,
	// before the reply is stored or shown. See [Plugin.ReplyWindow] for streaming.
	RunReply = NewPipeline[Reply]("run.reply")
)

// ContentKind says what the texts of a [Content] are. Later versions may add kinds.
type ContentKind string

// The kinds of content.
const (
	// ContentPrompt is a prompt, sent now or scheduled.
	ContentPrompt     ContentKind = "prompt"
	ContentBackground ContentKind = "background"
	// ContentContext was pushed, or comes from a source that does not mark it as trusted.
	ContentContext ContentKind = "context"
	// ContentInstruction is a session's own instruction.
	ContentInstruction ContentKind = "instruction"
	// ContentState is the values that a prompt, an answer or a tool writes to the state.
	ContentState ContentKind = "state"
	// ContentAnswer is the answer to a wait.
	ContentAnswer ContentKind = "answer"
	// ContentArguments is the arguments of a tool call, or the payload of an action.
	ContentArguments ContentKind = "arguments"
	// ContentResult is what a tool returns or asks, with its raw form.
	ContentResult  ContentKind = "result"
	ContentSummary ContentKind = "summary"
	// ContentReply is a reply in an imported session. A live one goes to [RunReply].
	ContentReply ContentKind = "reply"
	// ContentFixed is what would lose its meaning if it were rewritten: ids, keys,
	// meta, schemas and tool definitions. To change one of its texts is to block it.
	ContentFixed ContentKind = "fixed"
)

// Content is the value of [BeforeStore]. Only a change to Texts or Block has an effect.
type Content struct {
	// SessionID and Meta are empty for what belongs to no session, such as a job that runs an action.
	SessionID string            `json:"session_id,omitzero"`
	Meta      map[string]string `json:"meta,omitempty"`
	Kind      ContentKind       `json:"kind"`
	// Texts has each distinct text once. Of JSON it has the strings, names and numbers,
	// decoded. A handler may set its elements, and must keep their number and order.
	Texts  []string      `json:"texts"`
	Images []model.Image `json:"images,omitempty"`
	// Block, if a handler sets it, is the reason for which nothing is stored. The
	// sender reads it, and it may be stored itself, so it should not quote the text.
	Block string `json:"block,omitzero"`
}

// Reply is the value of [RunReply]. A handler passes it by changing nothing.
type Reply struct {
	SessionID string            `json:"session_id"`
	RunID     string            `json:"run_id"`
	Meta      map[string]string `json:"meta,omitempty"`
	// Calls are the reply's tool calls. A change to them has no effect.
	Calls []model.ToolCall `json:"calls,omitempty"`
	// Partial reports that the reply is still streaming, and that this is its start.
	// AskAgain, Block and errors then only stop the stream: the whole reply decides.
	Partial bool `json:"partial,omitzero"`
	// Count is how often the model was asked again since the last reply that passed.
	Count int `json:"count"`

	// Text and Reasoning may be rewritten.
	Text      string `json:"text"`
	Reasoning string `json:"reasoning,omitzero"`
	// AskAgain, if a handler sets it, drops the reply and is sent to the model as a
	// message. After two such messages in a row, a third blocks the reply.
	AskAgain string `json:"ask_again,omitzero"`
	// Block, if a handler sets it, drops the reply and ends the run with this reason.
	Block string `json:"block,omitzero"`
}

// watcher is a value of a pipeline that mends what each handler makes of it.
type watcher[T any] interface{ watch() func(T) T }

var _ watcher[Outcome] = Outcome{}

// watch returns a function that drops the raw form from a handler's output, if the
// handler changed or removed content and left that form as it was. The model could
// otherwise read back what the handler took out.
func (o Outcome) watch() func(Outcome) Outcome {
	content, raw := slices.Clone(o.Result.Content), o.Result.Raw
	return func(next Outcome) Outcome {
		removed := func(part model.Part) bool { return !slices.Contains(next.Result.Content, part) }
		if slices.Equal(next.Result.Raw, raw) && !slices.Equal(next.Result.Content, content) && slices.ContainsFunc(content, removed) {
			next.Result.Raw = nil
		}
		return next
	}
}
