package apitest

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"strings"
)

// binding is what a Messages request says about its thinking blocks.
type binding struct {
	// prefix identifies the whole request, which the next thinking block is bound to.
	prefix string
	// mismatched lists the messages with a block that was issued after another prefix.
	mismatched []int
	dropBlocks bool
}

// EnforceBinding makes the server act like Anthropic's newer models: a thinking
// block is valid only after exactly the tools, system text and messages that it
// was issued after. Other blocks are refused, or dropped if the request says so.
func (s *Server) EnforceBinding() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.binding = true
}

// DroppedThinking counts the blocks dropped under [Server.EnforceBinding], over all requests.
func (s *Server) DroppedThinking() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.dropped
}

// UnboundThinking counts the request's thinking blocks that were issued after another prefix.
func (r *Request) UnboundThinking() int {
	if r.binding == nil {
		return 0
	}
	return len(r.binding.mismatched)
}

// AcceptAnySignature lets requests hold reasoning that a real provider signed.
func (s *Server) AcceptAnySignature() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.trusting = true
}

func (s *Server) checkBinding(request *Request) error {
	b := request.binding
	if b == nil || len(b.mismatched) == 0 {
		return nil
	}
	if !b.dropBlocks {
		return fmt.Errorf("messages.%d: the thinking block is bound to a different conversation", b.mismatched[0])
	}
	s.dropped += len(b.mismatched)
	return nil
}

// sign returns a signature, in base64, that any server of this package can verify.
func sign(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return base64.StdEncoding.EncodeToString(sum[:18])
}
