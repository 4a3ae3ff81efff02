package fold

// CallIndex looks up call ids without scanning the window at each step. It serves
// one session, and its zero value is ready to use.
type CallIndex struct {
	ids map[string]struct{}
	// entries counts the window entries indexed so far. Within an epoch, the window only grows.
	entries, epoch int
}

// Has reports whether a call in the session's window has the id.
func (x *CallIndex) Has(s *Session, id string) bool {
	if x.ids == nil || x.epoch != s.Epoch() {
		*x = CallIndex{ids: map[string]struct{}{}, epoch: s.Epoch()}
	}
	for ; x.entries < len(s.Window.Entries); x.entries++ {
		for call := range s.Window.Entries[x.entries].Message.Calls() {
			x.ids[call.ID] = struct{}{}
		}
	}
	_, found := x.ids[id]
	return found
}
