package wire

import (
	"crypto/sha256"
	"slices"
	"sync"

	"github.com/heddle/heddle/model"
)

// These bound a client's memory. A table that is full is emptied, and fills again.
const (
	maxLearnedTools = 4096
	maxEncoders     = 32
)

// learned holds what a client has learned from its server's refusals.
type learned struct {
	mu sync.RWMutex
	// rules holds those that apply to every request.
	rules Rules
	tools map[toolID]learnedTool
	// encoders lets requests with equal rules share their work.
	encoders map[string]*encoder
}

// toolID tells tools apart by all that is sent of them, since sessions may use
// one name for different tools.
type toolID struct {
	name, description string
	schema            [sha256.Size]byte
}

func idOf(tool model.Tool) toolID {
	return toolID{tool.Name, tool.Description, sha256.Sum256(tool.Parameters)}
}

type learnedTool struct {
	form   toolForm
	reason string
}

// refusedReasoning records, in a session's memo, that a server refused a signature
// in the first count messages. It no longer applies if the last of them changes.
type refusedReasoning struct {
	by    *learned
	count int
	last  *model.Message
}

// recall adds what is known to the rules for a request. It also returns, by name,
// the refusal for which each tool is left out.
func (l *learned) recall(rules Rules, req *model.Request) (Rules, map[string]string) {
	rules.RealNames = slices.ContainsFunc(req.Tools, func(tool model.Tool) bool { return Alias(tool.Name) != tool.Name })
	if r := model.Recall[refusedReasoning](req.Memo); r.by == l && r.count <= len(req.Messages) && req.Messages[r.count-1] == r.last {
		rules.NoReasoningBefore = r.count
	}
	l.mu.RLock()
	defer l.mu.RUnlock()
	rules.include(l.rules)
	reasons := map[string]string{}
	if len(l.tools) == 0 {
		return rules, reasons
	}
	for _, tool := range req.Tools {
		if known, ok := l.tools[idOf(tool)]; ok {
			if rules.Tools == nil {
				rules.Tools = map[string]toolForm{}
			}
			rules.Tools[tool.Name], reasons[tool.Name] = known.form, known.reason
		}
	}
	return rules, reasons
}

// keep records the rules under which a request was answered.
func (l *learned) keep(rules Rules, reasons map[string]string, req *model.Request) {
	if count := rules.NoReasoningBefore; count > 0 {
		*model.Recall[refusedReasoning](req.Memo) = refusedReasoning{l, count, req.Messages[count-1]}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.rules.include(rules)
	if l.tools == nil || len(l.tools) >= maxLearnedTools {
		l.tools = map[toolID]learnedTool{}
	}
	for _, tool := range req.Tools {
		if form := rules.Tools[tool.Name]; form != asDeclared {
			l.tools[idOf(tool)] = learnedTool{form, reasons[tool.Name]}
		}
	}
}

// include adds those of other's rules that apply to every request.
func (r *Rules) include(other Rules) {
	r.Alternate = r.Alternate || other.Alternate
	r.NoSystem = r.NoSystem || other.NoSystem
	if other.NoReasoning || other.ReasoningField != "" { // The server's latest demand replaces an opposite one.
		r.NoReasoning, r.ReasoningField = other.NoReasoning, other.ReasoningField
	}
	if other.MaxImages != nil && (r.MaxImages == nil || *other.MaxImages < *r.MaxImages) {
		r.MaxImages = other.MaxImages
	}
	if other.MaxTools > 0 && (r.MaxTools == 0 || other.MaxTools < r.MaxTools) {
		r.MaxTools = other.MaxTools
	}
}

// encoder is [newEncoder] with a cache.
func (l *learned) encoder(formats Formats, wire model.Wire) (*encoder, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if known := l.encoders[string(wire.Params)]; known != nil {
		return known, nil
	}
	made, err := newEncoder(formats, wire)
	if err != nil {
		return nil, err
	}
	if l.encoders == nil || len(l.encoders) >= maxEncoders {
		l.encoders = map[string]*encoder{}
	}
	l.encoders[string(wire.Params)] = made
	return made, nil
}
