//go:build unix

package descriptors

import (
	"math"
	"syscall"
)

// Limit returns the most descriptors that the process may have.
func Limit() int {
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) != nil {
		return math.MaxInt32
	}
	return int(min(limit.Cur, math.MaxInt32))
}
