//go:build unix

package indextest

import (
	"syscall"
	"time"
)

// cpuTime is how long this process has had a core for, on all of its threads.
func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only on bad arguments
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
