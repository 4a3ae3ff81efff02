package event

// MaxReasonChars bounds the reason of a hand-off.
const MaxReasonChars = 2000

// HandedOff gives the session to another agent, from the next step on.
type HandedOff struct {
	From string `json:"from,omitzero"`
	To   string `json:"to"`
	// First reports that To is the agent that owns the session, and none of its specialists.
	First  bool   `json:"first,omitzero"`
	Reason string `json:"reason,omitzero"`
	By     string `json:"by"`
}

// Specialist names the agent that takes over, unless that is the first.
func (h *HandedOff) Specialist() string {
	if h.First {
		return ""
	}
	return h.To
}

// Who can hand a session off.
const (
	ByModel = "model"
	ByHost  = "host"
	// ByRuntime takes a session from a specialist that the configuration no longer has.
	ByRuntime = "runtime"
)

// Handoff is the host's request for one.
type Handoff struct {
	To     string `json:"to"`
	Reason string `json:"reason,omitzero"`
}
