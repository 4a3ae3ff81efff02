package state

// The keys that the runtime maintains.
const (
	// KeyConversationID holds the session's id.
	KeyConversationID = "conversation-id"
	// KeyCallID holds, in each call's own view, the id of that call.
	KeyCallID = "tool/call-id"
	// KeyToolGuard is the slot that counts failures by tool and arguments.
	KeyToolGuard = "tool-guard/state"
)

// FrameworkKeys lists the keys that the runtime pins for tools to read. They
// are never shown, saved or compared, and writing one is an error.
func FrameworkKeys() []string { return []string{KeyConversationID, KeyCallID} }

func isFrameworkKey(key string) bool { return key == KeyConversationID || key == KeyCallID }

// FrameworkSlots lists the runtime's own slots. [Apply] always includes them,
// unless the caller declares a slot of the same name.
func FrameworkSlots() []Declaration {
	return []Declaration{NewSlot(KeyToolGuard, Reducer[map[string]map[string]int]{op: opMergeTwoLevels})}
}
