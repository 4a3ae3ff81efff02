// Package history reads a conversation that another system has saved, and mends it
// so that every provider accepts it. It stores nothing, and fetches nothing.
package history

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/heddle/heddle/model"
)

// The names of the formats.
const (
	OpenAI    = "openai"
	Anthropic = "anthropic"
	AISDK     = "ai-sdk"
)

// parsers turn one saved message into as many as it stands for.
var parsers = map[string]func(*source) ([]message, error){OpenAI: parseOpenAI, Anthropic: parseAnthropic, AISDK: parseAISDK}

// History is a conversation that has been mended.
type History struct {
	// System is the text of the system messages that came before all others, if that was to be kept.
	System string
	// Turns begin in the user's role, and no two replies lack a prompt or results between them.
	Turns   []Turn
	Repairs []Repair
}

// Turn is a message in the user's role, or a reply with a result for each of its calls.
type Turn struct {
	Role model.Role
	// Background marks a message in the user's role that the user did not write.
	Background bool
	Parts      []model.Part
	Results    []Result
	// At is zero only if no message has a date.
	At time.Time

	// number is the position in the file.
	number int
}

// Result is what became of a call.
type Result struct {
	model.ToolResult
	At time.Time
	// Denied reports that the call did not run, and Unknown that the history has no result for it.
	Denied, Unknown bool
}

// Repair is one way in which a history differs from its file. Its fields are those of heddle.Repair.
type Repair struct {
	Message      int
	Kind, Detail string
}

// The kinds of repair.
const (
	unansweredCall = "unanswered_call"
	orphanResult   = "orphan_result"
	movedResult    = "moved_result"
	blankMessage   = "blank_message"
	invalidCall    = "invalid_call"
	joinedReplies  = "joined_replies"
	missingPrompt  = "missing_prompt"
	systemMessage  = "system_message"
	omittedContent = "omitted_content"
	missingZone    = "missing_zone"
)

// roleSystem is a role that only saved messages have.
const roleSystem model.Role = "system"

// message is a saved message in no particular format. Any role may hold results.
type message struct {
	role  model.Role
	parts []part
}

// part is a result, if that is set, and otherwise a part of a prompt or a reply.
type part struct {
	model.Part
	result *Result
}

// CheckFormat refuses a name that is no format's.
func CheckFormat(format string) error {
	if parsers[format] == nil {
		return fmt.Errorf("the format %.40q is not one of %s", format, strings.Join(slices.Sorted(maps.Keys(parsers)), ", "))
	}
	return nil
}

// Parse reads a file's bytes. An error names the message that is at fault.
func Parse(format string, data []byte, keepSystem bool) (*History, error) {
	if err := CheckFormat(format); err != nil {
		return nil, err
	}
	file, err := split(data)
	if err != nil {
		return nil, err
	}
	m := newMender(keepSystem)
	if system, err := (&source{mender: m, format: format}).systemText(file.system); err != nil {
		return nil, fmt.Errorf("system: %w", err)
	} else if system != nil {
		m.add(message{roleSystem, system})
	}
	for i, raw := range file.messages {
		m.number = i + 1
		if err := (&source{mender: m, format: format, raw: raw}).read(); err != nil {
			return nil, fmt.Errorf("message %d: %w", m.number, err)
		}
	}
	return m.finish(), nil
}
