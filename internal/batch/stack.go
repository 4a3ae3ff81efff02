package batch

// growStack gives a new goroutine the stack that a call needs anyway. Doing so
// while it is empty spares the runtime moving it frame by frame, several times.
//
//go:noinline
func growStack(at int) byte {
	var frame [5 << 10]byte
	return frame[at]
}
