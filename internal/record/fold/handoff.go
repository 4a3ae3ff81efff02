package fold

import (
	"slices"

	"github.com/heddle/heddle/internal/record/event"
)

// handOff changes the active agent. No batch is open, so each call belongs to one agent.
func (s *Session) handOff(h *event.HandedOff) {
	s.Specialist = h.Specialist()
	s.Run.forgetCollected()
}

// Transfer returns the call by which the batch hands the session off, or nil.
func (b Batch) Transfer() *Call {
	if i := slices.IndexFunc(b, func(c *Call) bool { return c.triesTransfer() && !c.Ended.Result.IsError }); i >= 0 {
		return b[i]
	}
	return nil
}

func (c *Call) triesTransfer() bool { return c.Ended != nil && c.Ended.Transfer != "" }

// ApprovalKey is what an approval for the whole session covers. Another agent's tool of the same name is another tool.
func (c *Call) ApprovalKey() string {
	if c.Specialist == "" {
		return c.Fingerprint()
	}
	return c.Fingerprint() + " " + c.Specialist
}
