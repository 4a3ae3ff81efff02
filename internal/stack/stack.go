// Package stack sizes a new goroutine's stack. Growing it at once, while it is
// empty, spares the runtime moving it frame by frame several times later.
package stack

// ForCall makes room for a call of a simple tool.
func ForCall() { reserve[[5 << 10]byte](0) }

// ForWriter makes room for a session's loop.
func ForWriter() { reserve[[12 << 10]byte](0) }

// reserve reads its frame at an index that is not constant, so that the compiler keeps it.
//
//go:noinline
func reserve[Frame [5 << 10]byte | [12 << 10]byte](at int) byte {
	var frame Frame
	return frame[at]
}
