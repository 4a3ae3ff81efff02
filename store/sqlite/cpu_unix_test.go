//go:build unix

package sqlite

import (
	"syscall"
	"testing"

	"github.com/heddle/heddle/internal/testkit/expect"
)

// reportCPU reports the process's CPU time from now until the result is called.
func reportCPU(b *testing.B) func() {
	used := func() int64 {
		var usage syscall.Rusage
		expect.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return usage.Utime.Nano() + usage.Stime.Nano()
	}
	start := used()
	return func() { b.ReportMetric(float64(used()-start)/1e3/float64(b.N), "cpu-µs/op") }
}
